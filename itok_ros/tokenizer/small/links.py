"""Which cells of different views are the same surface."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from itok_ros.tokenizer.small.cells import SAMPLES, Cells

Links = Float[Tensor, "view other anchor anchor"]
"""The share of each cell of a view that another view sees in each of its cells; 0 for itself."""


def link_views(views: Sequence[Cells], poses: Float[Tensor, "view 4 4"]) -> Links:
    """The views may differ in size."""
    samples = torch.stack([view.samples for view in views])
    world = samples @ poses[:, None, :3, :3].mT + poses[:, None, None, :3, 3]
    links = torch.stack(
        [
            _landings((world - pose[:3, 3]) @ pose[:3, :3], samples[..., 2] > 0, view)
            for view, pose in zip(views, poses, strict=True)
        ],
        dim=1,
    )
    links.diagonal().zero_()
    return links


def _landings(points: Float[Tensor, "view anchor sample 3"], real: Tensor, cells: Cells) -> Tensor:
    depth, (height, width) = points[..., 2], cells.owner.shape
    pixels = points[..., :2] / depth[..., None].clamp(min=1e-3) * cells.intrinsics[:2]
    columns, rows = (pixels + cells.intrinsics[2:]).round().long().unbind(-1)
    at = rows.clamp(0, height - 1), columns.clamp(0, width - 1)
    measured = cells.depth[at]
    seen = real & (at[0] == rows) & (at[1] == columns) & (measured > 0)
    seen &= (measured - depth).abs() < 0.015 + 0.025 * depth
    shares = depth.new_zeros(*depth.shape[:2], len(cells.area))
    return shares.scatter_add_(2, cells.owner[at], seen / SAMPLES)
