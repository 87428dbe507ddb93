"""The backbone's two-dimensional rotary embedding."""

from functools import cache

import torch
from jaxtyping import Float
from torch import Tensor

LEADING_TOKENS = 5
"""One class or camera token and four registers come before the patches."""

Rotary = Float[Tensor, "2 token 1 2 2 quarter"]
"""Cosines and signed sines: for a head's row and column half, and both members of each pair."""


@cache
def rotary_table(rows: int, columns: int, head_size: int, device: torch.device) -> Rotary:
    """For one view: the leading tokens, the patches, then the intrinsics token."""
    patches = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)) + 1
    positions = torch.cat([torch.zeros(LEADING_TOKENS, 2), patches, torch.tensor([[rows + 1, 1]])])
    angles = positions[:, None, :, None] * frequencies(head_size // 4)
    angles = torch.stack([-angles, angles], dim=-2)
    return torch.stack([angles.cos(), angles.sin()]).to(device)


def frequencies(count: int) -> Float[Tensor, "count"]:
    return 100.0 ** -(torch.arange(count) / count)


def rotate(rotary: Rotary, heads: Tensor) -> Tensor:
    pairs, (cos, sin) = heads.unflatten(-1, (2, 2, -1)), rotary
    return torch.addcmul(pairs * cos, pairs.flip(-2), sin).flatten(-3)
