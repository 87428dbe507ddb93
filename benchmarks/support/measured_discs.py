"""Gaussians without learning, as a baseline: equal discs on samples of a cell's measured pixels."""

import torch
from torch import Tensor
from torch.nn import functional

from itok_ros.scene.gaussians import SH_DC, Gaussians
from itok_ros.tokenizer.small.cells import SAMPLES, Cells

OPACITY, UNMEASURED_OPACITY = 0.95, 0.001


def measured_discs(cells: Cells, color: Tensor, world_from_camera: Tensor) -> Gaussians:
    """A cell with no depth at all gets invisible ones, at its guessed place."""
    measured = cells.samples[..., 2] > 0
    points = torch.where(measured[..., None], cells.samples, cells.points[:, None])
    sight = functional.normalize(cells.points, dim=1)
    normals = functional.normalize(cells.normals - 0.05 * sight, dim=1)
    slant = (normals * sight).sum(dim=1).abs().clamp(min=0.25)
    spacing = (cells.area / SAMPLES / slant).sqrt()[:, None] * points[..., 2] / cells.intrinsics[0]
    rotation, translation = world_from_camera[:3, :3], world_from_camera[:3, 3]
    colors = color.flatten(0, 1)[cells.sample_pixels] / 255
    return Gaussians(
        means=points @ rotation.T + translation,
        rotations_wxyz=_facing(normals @ rotation.T)[:, None].repeat(1, SAMPLES, 1),
        scales=spacing[..., None] * points.new_tensor([0.7, 0.7, 0.1]),
        opacities=torch.where(measured, OPACITY, UNMEASURED_OPACITY),
        sh=((colors - 0.5) / SH_DC)[:, :, None],
    )


def _facing(normals: Tensor) -> Tensor:
    """Quaternions that turn z onto each normal, or onto its opposite: a disc has no front."""
    x, y, z = torch.where(normals[:, 2:] < 0, -normals, normals).unbind(dim=1)
    return functional.normalize(torch.stack([1 + z, -y, x, torch.zeros_like(z)], dim=1), dim=1)
