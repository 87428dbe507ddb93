"""Which cells of different views are the same surface."""

from collections.abc import Sequence
from itertools import permutations

import torch
from jaxtyping import Float
from torch import Tensor

from itok_ros.tokenizer.small.cells import SAMPLES, Cells

Links = dict[tuple[int, int], Float[Tensor, "anchor other"]]
"""For views (a, b): the share of each cell of a that b sees in each of its cells."""


def link_views(views: Sequence[Cells], poses: Float[Tensor, "view 4 4"]) -> Links:
    return {
        (a, b): _link(views[a], views[b], torch.linalg.solve(poses[b], poses[a]))
        for a, b in permutations(range(len(views)), 2)
    }


def _link(cells: Cells, other: Cells, other_from_camera: Tensor) -> Tensor:
    points = cells.samples @ other_from_camera[:3, :3].T + other_from_camera[:3, 3]
    depth = points[..., 2]
    pixels = points[..., :2] / depth[..., None].clamp(min=1e-3) * other.intrinsics[:2]
    columns, rows = (pixels + other.intrinsics[2:]).round().long().unbind(-1)
    height, width = other.owner.shape
    at = rows.clamp(0, height - 1), columns.clamp(0, width - 1)
    seen = (at[0] == rows) & (at[1] == columns) & (cells.samples[..., 2] > 0)
    seen &= (other.depth[at] > 0) & ((other.depth[at] - depth).abs() < 0.015 + 0.025 * depth)
    shares = depth.new_zeros(len(cells.area), len(other.area))
    return shares.scatter_add_(1, other.owner[at], seen / SAMPLES)
