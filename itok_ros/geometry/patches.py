"""Regions of an image against a vision transformer's grid of patches."""

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional


def patch_coverage(
    regions: Int[Tensor, "height width"], count: int, grid: torch.Size
) -> Float[Tensor, "region patch"]:
    """The share of each patch, with its bilinear skirt, that each region covers."""
    # Counting on a grid three times as fine costs far less than shrinking a mask per region.
    rows, columns = (
        torch.arange(side, device=regions.device) * 3 * patches // side
        for side, patches in zip(regions.shape, grid, strict=True)
    )
    fine = (regions * 3 * grid[0] + rows[:, None]) * 3 * grid[1] + columns
    counts = fine.flatten().bincount(minlength=count * 9 * grid.numel()).float()
    counts = counts.view(1, count, 3 * grid[0], 3 * grid[1])
    shrunk = functional.interpolate(counts, grid, mode="bilinear", antialias=True)[0].flatten(1)
    return shrunk * (9 * grid.numel() / regions.numel())
