"""Anchors and the surface cells that they own: all that is measured in one frame."""

from dataclasses import dataclass, fields

import cv2
import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional

from itok_ros.geometry.patches import patch_coverage
from itok_ros.geometry.point_maps import close_pinholes, fill_holes, surface_normals
from itok_ros.sensors.frame import Frame
from itok_ros.tokenizer.sampling import farthest_points
from itok_ros.tokenizer.small.backbone import size_with_area

ANCHORS = 448
SAMPLES = 32
PIXELS = 320 * 240
TRAITS = 11
BORDER_TRAITS = 9

# The joint space in which cells are compact, so that their edges are the scene's edges.
POSITION_WEIGHT, NORMAL_WEIGHT, LAB_WEIGHTS = 12.0, 0.6, (2.5, 4.0, 4.0)


@dataclass(frozen=True, eq=False)
class Cells:
    """In the camera's frame. Where depth is missing, `points` are guesses and `normals` short."""

    owner: Int[Tensor, "height width"]
    depth: Float[Tensor, "height width"]
    intrinsics: Float[Tensor, "4"]
    area: Float[Tensor, "anchor"]
    points: Float[Tensor, "anchor 3"]
    normals: Float[Tensor, "anchor 3"]
    lab: Float[Tensor, "anchor 3"]
    traits: Float[Tensor, "anchor trait"]
    features: Float[Tensor, "anchor feature"]
    borders: Int[Tensor, "2 border"]
    """Pairs of cells that touch, in both orders."""
    border_traits: Float[Tensor, "border trait"]
    sample_pixels: Int[Tensor, "anchor sample"]
    """Spread over each cell, and on measured depth if it has any."""
    samples: Float[Tensor, "anchor sample 3"]
    """The points of `sample_pixels`; zero without depth."""
    context_features: Float[Tensor, "token feature"]
    context_points: Float[Tensor, "token 3"]

    def tensors(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def working_frame(frame: Frame) -> Frame:
    return frame.resized(*size_with_area(*frame.size, PIXELS))


def make_cells(frame: Frame, patches: Float[Tensor, "rows columns feature"]) -> Cells:
    """`frame` is a `working_frame` with depth and a camera."""
    assert frame.camera is not None and frame.depth is not None
    device, camera = patches.device, frame.camera
    lab_image = cv2.cvtColor(frame.color.astype("float32") / 255, cv2.COLOR_RGB2Lab) / 100
    arrays = (lab_image, frame.depth, camera.rays())
    lab, depth, rays = (torch.from_numpy(array).to(device) for array in arrays)
    depth = close_pinholes(depth)
    filled = fill_holes(depth)[..., None]
    normals, measured = surface_normals(depth, rays, camera), (depth > 0).float()[..., None]
    position = torch.cat([rays[..., :2], filled.log()], dim=-1)
    colour = lab * lab.new_tensor(LAB_WEIGHTS)
    joint = torch.cat([POSITION_WEIGHT * position, NORMAL_WEIGHT * normals, colour], dim=-1)
    owner = _cluster(joint)
    area = owner.flatten().bincount().float()

    def mean(image: Tensor) -> Tensor:
        return _sums(image.flatten(0, 1), owner.flatten(), len(area)) / area[:, None]

    rim = functional.pad(torch.zeros_like(depth[1:-1, 1:-1]), (1, 1, 1, 1), value=1.0)[..., None]
    spread = mean((joint - mean(joint)[owner]).square()).sqrt()
    borders, border_traits = _borders(owner, len(area), position[..., 2:], normals, lab, measured)
    sample_pixels = _spread_samples(owner, depth > 0, len(area))
    coverage = patch_coverage(owner, len(area), patches.shape[:2])
    context = (patches.shape[0] + 1) // 2, (patches.shape[1] + 1) // 2
    return Cells(
        owner=owner,
        depth=depth,
        intrinsics=depth.new_tensor([camera.fx, camera.fy, camera.cx, camera.cy]),
        area=area,
        points=mean(rays * filled),
        normals=mean(normals),
        lab=mean(lab),
        traits=torch.cat([4 * spread, mean(measured), (mean(rim) > 0).float()], dim=1),
        features=functional.normalize(coverage, p=1, dim=1) @ patches.flatten(0, 1),
        borders=borders,
        border_traits=border_traits,
        sample_pixels=sample_pixels,
        samples=(rays * depth[..., None]).flatten(0, 1)[sample_pixels],
        context_features=_pooled(patches, context),
        context_points=_pooled(rays * filled, context),
    )


def _pooled(image: Tensor, size: tuple[int, int]) -> Tensor:
    return functional.adaptive_avg_pool2d(image.permute(2, 0, 1), size).flatten(1).T


def _sums(values: Tensor, index: Tensor, count: int) -> Tensor:
    rows = values.new_zeros(values.shape[1], count)
    return rows.index_add_(1, index, values.T.contiguous()).T


def _nearest(points: Tensor, centres: Tensor) -> Tensor:
    # In chunks that stay in a CPU's cache.
    lengths, chunk = centres.square().sum(dim=1) / 2, len(points) if points.is_cuda else 1024
    distances = (torch.addmm(lengths, part, centres.T, alpha=-1) for part in points.split(chunk))
    return torch.cat([part.min(dim=1).indices for part in distances])


def _cluster(joint: Float[Tensor, "height width dim"]) -> Int[Tensor, "height width"]:
    """Farthest-point anchors, settled by a few k-means steps."""
    candidates, coarse = joint[1::4, 1::4].flatten(0, 1), joint[1::3, 1::3].flatten(0, 1)
    centres = candidates[farthest_points(candidates, ANCHORS)]
    for _ in range(3):
        nearest = _nearest(coarse, centres)
        counts = nearest.bincount(minlength=ANCHORS)[:, None]
        centres = torch.where(counts > 0, _sums(coarse, nearest, ANCHORS) / counts, centres)
    nearest = _nearest(joint.flatten(0, 1), centres)
    renumbered = (nearest.bincount(minlength=ANCHORS) > 0).cumsum(0) - 1
    return renumbered[nearest].view(joint.shape[:2])


def _borders(
    owner: Tensor, count: int, log_depth: Tensor, normals: Tensor, lab: Tensor, measured: Tensor
) -> tuple[Tensor, Tensor]:
    """What changes where two cells meet."""
    height, width = owner.shape
    index = torch.arange(height * width, device=owner.device).view(height, width)
    left = index[2:-3, 2:-3][owner[2:-3, 2:-3] != owner[2:-3, 3:-2]]
    upper = index[2:-3, 2:-3][owner[2:-3, 2:-3] != owner[3:-2, 2:-3]]
    here = torch.cat([left, upper, left + 1, upper + width])
    there = here.roll(len(here) // 2)
    step = there - here
    heading = torch.stack([step.abs() == 1, step.abs() > 1], dim=1) * step.sign()[:, None]

    def change(image: Tensor, reach: int) -> Tensor:
        return image.flatten(0, 1)[there + reach * step] - image.flatten(0, 1)[here - reach * step]

    jump, turn, tint = change(log_depth, 1), change(normals, 2), change(lab, 1)
    traits = [
        torch.asinh(jump * 50),
        torch.asinh(jump.abs() * 50),
        2 * turn.norm(dim=1, keepdim=True),
        3 * (turn[:, :2] * heading).sum(dim=1, keepdim=True),  # convex or concave
        8 * tint[:, :1].abs(),
        15 * tint[:, 1:].norm(dim=1, keepdim=True),
        15 * change(lab, 0).norm(dim=1, keepdim=True),
        measured.flatten(0, 1)[here] * measured.flatten(0, 1)[there],
    ]
    keys = owner.flatten()[here] * count + owner.flatten()[there]
    pairs, which, length = keys.unique(return_inverse=True, return_counts=True)
    means = _sums(torch.cat(traits, dim=1), which, len(pairs)) / length[:, None]
    borders = torch.stack([pairs // count, pairs % count])
    return borders, torch.cat([means, length[:, None].log() / 2], dim=1)


def _spread_samples(owner: Tensor, measured: Tensor, count: int) -> Tensor:
    keys = (2 * owner + ~measured).flatten()
    sizes = keys.bincount(minlength=2 * count).view(count, 2)
    starts = sizes.sum(dim=1).cumsum(0) - sizes.sum(dim=1)
    usable = torch.where(sizes[:, 0] > 0, sizes[:, 0], sizes[:, 1])
    # An irrational step keeps evenly spaced samples from lining up in one column.
    places = torch.arange(SAMPLES, device=owner.device)
    fractions = (places + places * 0.618034 % 1) / SAMPLES
    return keys.int().argsort(stable=True)[starts[:, None] + (usable[:, None] * fractions).long()]
