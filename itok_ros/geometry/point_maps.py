"""Dense geometry from a depth image, on any torch device."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from itok_ros.geometry.camera import Camera

Plane = Float[Tensor, "height width"]


def close_pinholes(depth: Plane) -> Plane:
    """Fills the gaps of a pixel or two that registration leaves in smooth surfaces."""
    image = depth[None]
    known = (image > 0).float()
    farthest = functional.max_pool2d(image, 3, 1, 1)
    mean = functional.avg_pool2d(image, 3, 1, 1) / functional.avg_pool2d(known, 3, 1, 1).clamp(1e-6)
    enclosed = functional.max_pool2d((farthest == 0).float(), 3, 1, 1) == 0
    return torch.where((image == 0) & enclosed & (farthest < 1.04 * mean), mean, image)[0]


def fill_holes(depth: Plane) -> Plane:
    """A guess for every pixel of 0. Narrow holes are mostly shadows, so they take the far side."""
    filled = depth[None, None]
    for _ in range(2):
        filled = torch.where(filled > 0, filled, functional.max_pool2d(filled, 3, 1, 1))
    return _spread(filled)[0, 0]


def _spread(image: Tensor) -> Tensor:
    if image.numel() == 1:
        return torch.where(image > 0, image, 1.0)
    half = (image.shape[2] + 1) // 2, (image.shape[3] + 1) // 2
    known = functional.adaptive_avg_pool2d((image > 0).float(), half)
    coarse = _spread(functional.adaptive_avg_pool2d(image, half) / known.clamp(min=1e-6))
    guess = functional.interpolate(coarse, image.shape[2:], mode="bilinear")
    return torch.where(image > 0, image, guess)


def surface_normals(depth: Plane, rays: Tensor, camera: Camera) -> Float[Tensor, "height width 3"]:
    """Unit vectors that face the camera, and zero where there is no depth."""
    # Inverse depth is linear across a plane, so its slopes can be averaged.
    inverse = torch.where(depth > 0, 1 / depth, 0.0)
    across, down = camera.fx * _slope(inverse), camera.fy * _slope(inverse.T).T
    along = inverse - across * rays[..., 0] - down * rays[..., 1]
    normals = functional.normalize(torch.stack([across, down, along], dim=-1), dim=-1)
    return -normals * (depth > 0)[..., None]


def _slope(inverse: Plane) -> Plane:
    """The mean step to the right around each pixel, leaving out jumps between surfaces."""
    steps, nearer = inverse.diff(), torch.minimum(inverse[:, 1:], inverse[:, :-1])
    smooth = (nearer > 0) & (steps.abs() < 0.025 * nearer + 0.005)
    sums = functional.pad(torch.stack([steps * smooth, smooth.float()]), (2, 2, 2, 2))
    sums = sums.unfold(1, 5, 1).sum(-1).unfold(2, 4, 1).sum(-1)
    return sums[0] / sums[1].clamp(min=1)
