"""Routes a batch's patch embeddings onto its groups and anchors."""

from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from itok_ros.geometry.patches import patch_coverage
from itok_ros.language.model import NAME, without_context
from itok_ros.scene.token_scene import Meaning, TokenScene
from itok_ros.scene.visibility import sight
from itok_ros.sensors.frame import Ids, resize_nearest

CODE_SIZE = 8

Patches = Float[Tensor, "row column dim"]
Evidence = Float[Tensor, "group dim"]
"""Each row is an embedding times how well the group was seen, so rows can be summed."""


def group_evidence(ids: Ids, patches: Patches, groups: int) -> Evidence:
    """From the patches of one picture, and its ids."""
    regions = torch.from_numpy(resize_nearest(ids, (252, 252)).astype(np.int64))
    coverage = patch_coverage(regions, groups + 1, patches.shape[:2])[1:]
    # Squaring favours the patches that show little else.
    pooled = coverage.square() @ without_context(patches).flatten(0, 1)
    pooled = functional.normalize(pooled, dim=1)
    return pooled * coverage.sum(dim=1, keepdim=True).sqrt()


def factorise(scene: TokenScene, patches: Sequence[Patches], evidence: Evidence) -> Meaning:
    """One embedding a group, and each anchor's difference from it in eight principal directions."""
    embeddings = functional.normalize(evidence, dim=1)
    labels, local = scene.labels, torch.zeros(len(scene.anchors), embeddings.shape[1])
    for view, grid in zip(scene.views, patches, strict=True):
        seen = sight(scene.anchors.numpy(), view.frame)
        own = np.flatnonzero(seen.on_surface & (view.ids[seen.pixels] == labels.numpy() + 1))
        rows, columns = (
            torch.from_numpy(pixels[own] * cells // side)
            for pixels, cells, side in zip(seen.pixels, grid.shape, view.ids.shape, strict=False)
        )
        local[own] += without_context(grid)[rows, columns]
    known = local.any(dim=1)
    residuals = torch.zeros_like(local)
    residuals[known] = functional.normalize(local[known], dim=1) - embeddings[labels[known]]
    return Meaning(NAME, embeddings, *anchor_codes(residuals))


def anchor_codes(rows: Tensor) -> tuple[Float[Tensor, "anchor 8"], Float[Tensor, "8 dim"]]:
    """Codes, and the basis that turns them back into about `rows`."""
    # torch's own low-rank PCA draws from the global generator, and offline runs must repeat.
    start = torch.Generator().manual_seed(0)
    basis = torch.randn(rows.shape[1], CODE_SIZE, generator=start)
    for _ in range(4):
        basis = torch.linalg.qr(rows.T @ (rows @ basis)).Q
    return rows @ basis, basis.T.contiguous()
