"""The grouping loss of both models: Dice plus cross-entropy, after one-to-one matching."""

import torch
from jaxtyping import Bool, Float, Int
from scipy.optimize import linear_sum_assignment
from torch import Tensor

EPSILON = 1e-6


def instance_masks(ids: Int[Tensor, "n"], unlabelled: int = -1) -> Bool[Tensor, "instance n"]:
    present = ids.unique()
    return present[present != unlabelled][:, None] == ids


@torch.autocast("cuda", enabled=False)
def mask_costs(
    masks: Float[Tensor, "group n"],
    truth: Float[Tensor, "instance n"] | Bool[Tensor, "instance n"],
    weights: Float[Tensor, "n"] | None = None,
) -> Float[Tensor, "group instance"]:
    """Dice + BCE of every pair. `masks` are probabilities; `weights` are, say, cells' areas."""
    masks, truth = masks.float(), truth.float()
    weights = masks.new_ones(masks.shape[1]) if weights is None else weights.to(masks.dtype)
    inside, outside = (truth * weights).T, ((1 - truth) * weights).T
    areas = (masks @ weights)[:, None] + inside.sum(dim=0)
    dice = 1 - (2 * masks @ inside + EPSILON) / (areas + EPSILON)
    safe = masks.clamp(EPSILON, 1 - EPSILON)
    entropy = -(safe.log() @ inside + torch.log1p(-safe) @ outside) / weights.sum()
    return dice + entropy


def grouping_loss(
    masks: Float[Tensor, "group n"],
    truth: Float[Tensor, "instance n"] | Bool[Tensor, "instance n"],
    weights: Float[Tensor, "n"] | None = None,
) -> Float[Tensor, ""]:
    """The mean cost of the best matching; 0 if there is nothing to match."""
    costs = mask_costs(masks, truth, weights)
    groups, instances = linear_sum_assignment(costs.detach().cpu().numpy())
    return costs[groups, instances].sum() / max(len(groups), 1)
