"""The twin of gsplat's rasteriser in plain, differentiable PyTorch, for any device.

Each 8x8 tile composites the Gaussians that reach it, a slab at a time, until it is opaque.
"""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional

from itok_ros.geometry.camera import Camera
from itok_ros.geometry.transforms import Pose
from itok_ros.scene.gaussians import Gaussians

MIN_ALPHA = 1 / 255
MAX_ALPHA = 0.999
MIN_TRANSMITTANCE = 1e-4
DEPTH_STEP = 1e-5
"""Metres. A depth camera gives many equal depths, whose order must not hang on rounding."""

TILE = 8
SLAB = 32
STEP_PAIRS = 4096
"""Pairs of a tile and a Gaussian in one step, few enough to stay in a processor's cache."""
GPU_STEP_PAIRS = 1 << 18
"""The same on a GPU, where it is the number of steps that costs."""
LISTED_PAIRS = 1 << 20
"""Pairs listed at once, which bounds memory however large the Gaussians are."""


@dataclass(frozen=True, eq=False)
class Optics:
    camera: Camera
    world_from_camera: Pose | Tensor
    """As a tensor, it can be optimised."""
    near: float = 0.01
    far: float = 100.0
    blur: float = 0.3
    """Square pixels added to each projected variance."""

    def pose_like(self, other: Tensor) -> Float[Tensor, "4 4"]:
        pose = self.world_from_camera
        return pose.to(other) if isinstance(pose, Tensor) else other.new_tensor(pose.tolist())

    def in_camera(self, points: Float[Tensor, "*n 3"]) -> Float[Tensor, "*n 3"]:
        pose = self.pose_like(points)
        return (points - pose[:3, 3]) @ pose[:3, :3]


def rasterize_tiles(
    gaussians: Gaussians, channels: Float[Tensor, "n channel"], optics: Optics
) -> Float[Tensor, "height width channel"]:
    """Composites `channels` of a flat list of Gaussians, nearest first, over zero."""
    width, height = optics.camera.size
    across, down = math.ceil(width / TILE), math.ceil(height / TILE)
    with torch.no_grad():
        depths = optics.in_camera(gaussians.means)[:, 2]
        drawn = (depths >= optics.near) & (depths <= optics.far)
        order = (drawn & (gaussians.opacities >= MIN_ALPHA)).nonzero()[:, 0]
        order = order[(depths[order] / DEPTH_STEP).round().argsort(stable=True)]
    splats, reach = _project(gaussians, order, optics)
    centres, limits = splats[:, :2].detach(), reach.new_tensor([across, down])
    first = ((centres - reach) / TILE).floor().clamp(0 * limits, limits).long()
    spans = (((centres + reach) / TILE).floor() + 1).clamp(0 * limits, limits).long() - first
    spans *= splats.isfinite().all(dim=1, keepdim=True)
    canvas = _Canvas(splats, channels[order], across, down)
    parts = (spans.prod(dim=1).cumsum(0) // LISTED_PAIRS).unique_consecutive(return_counts=True)[1]
    for part in torch.arange(len(order), device=order.device).split(parts.tolist()):
        canvas.draw(*_pairs(part, first, spans, across))
    tiles = canvas.image.view(down, across, TILE, TILE, -1)
    return tiles.transpose(1, 2).reshape(down * TILE, across * TILE, -1)[:height, :width]


def _project(
    gaussians: Gaussians, order: Int[Tensor, "n"], optics: Optics
) -> tuple[Float[Tensor, "n 6"], Float[Tensor, "n 2"]]:
    """Centre, inverse covariance (xx, xy, yy) and log opacity; and how far each one shows."""
    camera, points = optics.camera, optics.in_camera(gaussians.means[order])
    focal, size = points.new_tensor([camera.fx, camera.fy]), points.new_tensor(camera.size)
    principal, depths = points.new_tensor([camera.cx, camera.cy]) + 0.5, points[:, 2:]
    slopes = points[:, :2] / depths
    # Far outside the image, the linearised projection would smear a Gaussian across it.
    bounded = slopes.clamp(-(principal + 0.15 * size) / focal, (1.15 * size - principal) / focal)
    axes = _axes(gaussians.rotations_wxyz[order]) * gaussians.scales[order, :, None]
    axes = axes @ optics.pose_like(points)[:3, :3]
    flat = (axes[..., :2] - axes[..., 2:] * bounded[:, None]) * (focal / depths)[:, None]
    variances = flat.square().sum(dim=1) + optics.blur
    (xx, yy), xy = variances.unbind(1), (flat[..., 0] * flat[..., 1]).sum(dim=1)
    inverse = torch.stack([yy, -xy, xx], dim=1) / (xx * yy - xy * xy).clamp(min=1e-10)[:, None]
    log_opacities = gaussians.opacities[order, None].log()
    reach = (2 * (log_opacities - math.log(MIN_ALPHA)).clamp(min=0) * variances).detach().sqrt()
    return torch.cat([slopes * focal + principal, inverse, log_opacities], dim=1), reach


def _axes(wxyz: Float[Tensor, "n 4"]) -> Float[Tensor, "n axis 3"]:
    w, x, y, z = (math.sqrt(2) * functional.normalize(wxyz)).unbind(1)
    entries = [
        *(1 - y * y - z * z, x * y + w * z, x * z - w * y),
        *(x * y - w * z, 1 - x * x - z * z, y * z + w * x),
        *(x * z + w * y, y * z - w * x, 1 - x * x - y * y),
    ]
    return torch.stack(entries, dim=1).unflatten(1, (3, 3))


def _pairs(
    splats: Int[Tensor, "part"], first: Int[Tensor, "n 2"], spans: Int[Tensor, "n 2"], across: int
) -> tuple[Int[Tensor, "pair"], Int[Tensor, "pair"]]:
    """Every tile in each splat's box, and that splat; by tile, then nearest first."""
    counts = spans[splats].prod(dim=1)
    local = torch.repeat_interleave(counts)
    places = torch.arange(len(local), device=local.device) - (counts.cumsum(0) - counts)[local]
    owners = splats[local]
    columns = spans[:, 0][owners]
    corners = (first[:, 1] * across + first[:, 0])[owners]
    tiles, order = (corners + places // columns * across + places % columns).sort(stable=True)
    return tiles, owners[order]


class _Canvas:
    def __init__(self, splats: Tensor, channels: Tensor, across: int, down: int) -> None:
        self.splats, self.channels = splats, channels
        self.step_pairs = STEP_PAIRS if splats.is_cpu else GPU_STEP_PAIRS
        # The sum over nothing keeps an empty picture attached to the graph.
        nothing = splats[:0].sum() + channels[:0].sum()
        self.image = channels.new_zeros(across * down, TILE**2, channels.shape[1]) + nothing
        self.transmittance = splats.new_ones(across * down, TILE**2, 1)
        self.middles = (_grid(across, down).to(splats) + 0.5) * TILE
        x, y = (_grid(TILE, TILE).to(splats) - (TILE - 1) / 2).unbind(1)
        self.monomials = torch.stack([-x * x / 2, -x * y, -y * y / 2, x, y, torch.ones_like(x)], 1)

    def draw(self, tiles: Int[Tensor, "pair"], owners: Int[Tensor, "pair"]) -> None:
        active, counts = tiles.unique_consecutive(return_counts=True)
        ends = counts.cumsum(0)
        starts = ends - counts
        while True:
            going = (starts < ends) & (self.transmittance.detach()[active].amax(dim=(1, 2)) > 0)
            active, starts, ends = active[going], starts[going], ends[going]
            if not len(active):
                return
            slab = min(max(SLAB, self.step_pairs // len(active)), int((ends - starts).max()))
            places = starts[:, None] + torch.arange(slab, device=starts.device)
            real = places < ends[:, None]
            self._draw_slab(active, owners[places.clamp(max=len(owners) - 1)], real)
            starts = starts + slab

    def _draw_slab(
        self, tiles: Int[Tensor, "tile"], owners: Int[Tensor, "tile slab"], real: Tensor
    ) -> None:
        # Log alpha is a quadratic in a pixel's place in its tile, so it is one matrix product.
        x, y, xx, xy, yy, log_opacities = functional.embedding(owners, self.splats).unbind(2)
        x, y = x - self.middles[tiles, :1], y - self.middles[tiles, 1:]
        along_x, along_y = xx * x + xy * y, xy * x + yy * y
        constant = torch.where(real, log_opacities - (along_x * x + along_y * y) / 2, -torch.inf)
        quadratics = torch.stack([xx, xy, yy, along_x, along_y, constant.clamp(min=-1e30)], dim=1)
        parts = quadratics, functional.embedding(owners, self.channels), self.transmittance[tiles]
        step = self.step_pairs // owners.shape[1]
        steps = zip(*(part.split(step) for part in parts), strict=True)
        added, left = zip(*(self._composite(*values) for values in steps), strict=True)
        self.image.index_add_(0, tiles, torch.cat(added))
        self.transmittance = self.transmittance.index_copy(0, tiles, torch.cat(left))

    def _composite(
        self, quadratics: Tensor, channels: Tensor, transmittance: Tensor
    ) -> tuple[Tensor, Tensor]:
        # The lower bound only keeps `exp` away from slow denormal numbers.
        alphas = (self.monomials @ quadratics).clamp_(-20, math.log(MAX_ALPHA)).exp_()
        alphas = functional.threshold(alphas, MIN_ALPHA, 0)
        clear = 1 - alphas
        after = functional.threshold(clear.cumprod(dim=2) * transmittance, MIN_TRANSMITTANCE, 0)
        return (alphas / clear * after) @ channels, after[..., -1:].clone()


def _grid(across: int, down: int) -> Int[Tensor, "cell 2"]:
    """Column and row of each cell, row by row."""
    return torch.cartesian_prod(torch.arange(down), torch.arange(across)).flip(1)
