"""Farthest-point sampling, which picks the anchors of both models."""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def farthest_points(points: Float[Tensor, "point dim"], count: int) -> Int[Tensor, "count"]:
    """Starts at the first point. Ties go to the earliest, so picks repeat once all are taken."""
    columns = points.T.contiguous()
    nearest = torch.full_like(columns[0], torch.inf)
    picks = [torch.zeros(1, dtype=torch.long, device=points.device)]
    for _ in range(count - 1):
        offsets = columns - columns.index_select(1, picks[-1])
        nearest = torch.minimum(nearest, offsets.square_().sum(dim=0))
        picks.append(nearest.argmax(dim=0, keepdim=True))
    return torch.cat(picks)
