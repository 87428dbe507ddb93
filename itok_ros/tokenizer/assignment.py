"""The softmax that gives each anchor to a group, or to none."""

from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

MAX_SHARPNESS = 100.0


def cosine_logits(
    anchors: Float[Tensor, "anchor dim"], groups: Float[Tensor, "group dim"], log_scale: Tensor
) -> Float[Tensor, "anchor group"]:
    cosines = functional.normalize(anchors, dim=-1) @ functional.normalize(groups, dim=-1).T
    return log_scale.exp().clamp(max=MAX_SHARPNESS) * cosines


def assign(logits: Float[Tensor, "anchor group"]) -> Float[Tensor, "anchor group+1"]:
    """The void channel comes last and has logit 0, so it wins where no group is likely."""
    return functional.pad(logits, (0, 1)).softmax(dim=-1)
