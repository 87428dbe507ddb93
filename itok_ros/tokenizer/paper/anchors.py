"""Which patches become anchors, and how many times each."""

import torch
from jaxtyping import Float, Int
from torch import Tensor

from itok_ros.tokenizer.sampling import farthest_points

MAX_LANE_BITS = 10


def sample_patches(candidates: Float[Tensor, "patch 3"], count: int) -> Int[Tensor, "count"]:
    """Farthest-point sampling, with ties broken as by the CUDA kernel used in training."""
    indices = torch.arange(len(candidates), device=candidates.device)
    bits = min(len(candidates).bit_length() - 1, MAX_LANE_BITS)
    reversed_lanes = torch.zeros_like(indices)
    for bit in range(bits):
        reversed_lanes = 2 * reversed_lanes + (indices >> bit & 1)
    order = reversed_lanes.argsort(stable=True)
    return order[farthest_points(candidates[order], count)]


def pick_anchors(
    candidates: Float[Tensor, "patch 3"], count: int
) -> tuple[Int[Tensor, "anchor"], Int[Tensor, "anchor"]]:
    """The distinct patches, in rising order, and how often each is picked.

    Once every patch is taken, sampling repeats the first. The weights were trained that way.
    """
    total = len(candidates)
    if total <= count and len(candidates.unique(dim=0)) == total:
        patches = torch.arange(total, device=candidates.device)
        return patches, torch.where(patches == 0, count - total + 1, 1)
    return sample_patches(candidates, count).unique(return_counts=True)
