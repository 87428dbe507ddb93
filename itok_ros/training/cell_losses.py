"""The small model's losses. Its masks are unions of cells, so they need no rasteriser."""

from collections.abc import Sequence

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional

from itok_ros.tokenizer.small.network import cell_weights
from itok_ros.training.dataset import Example
from itok_ros.training.mask_losses import grouping_loss

LEAST_PIXELS = 40


def _importance(example: Example) -> Float[Tensor, "anchor"]:
    """Favours the clean cells of small objects, which would else be drowned by walls."""
    weights = cell_weights(example.cells)
    purity, instance = example.shares.max(dim=1)
    return weights * purity**2 / ((weights @ example.shares)[instance] + 1.5) ** 0.75


def proposing_anchors(example: Example, count: int) -> Int[Tensor, "count"]:
    return torch.multinomial(_importance(example), count, replacement=True)


def proposal_loss(logits: Float[Tensor, "row anchor"], rows: Tensor, example: Example) -> Tensor:
    """Dice + BCE between each row's proposal and its anchor's true object."""
    weights = cell_weights(example.cells)
    truth, masks = example.shares.T[example.shares.argmax(dim=1)[rows]], logits.sigmoid()
    dice = 1 - (2 * (masks * truth) @ weights + 0.1) / ((masks + truth) @ weights + 0.1)
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none") @ weights
    # Dividing by the object's size, not the image's, keeps small objects' errors visible.
    return (dice + entropy / (truth @ weights + 20)).mean()


def border_loss(logits: Float[Tensor, "layer border"], example: Example) -> Tensor:
    here, there = example.cells.borders
    instance, importance = example.shares.argmax(dim=1), _importance(example)
    weights = (importance[here] * importance[there]).sqrt()
    same = (instance[here] == instance[there]).float().expand_as(logits)
    entropy = functional.binary_cross_entropy_with_logits(logits, same, reduction="none")
    return (entropy @ weights).mean() / weights.sum()


def assignment_loss(assignment: Tensor, examples: Sequence[Example]) -> Tensor:
    shares = torch.cat([example.shares for example in examples])
    area = torch.cat([example.cells.area for example in examples])
    return grouping_loss(assignment[:, :-1].T, shares.T[area @ shares > LEAST_PIXELS], area)
