"""A depth image as another camera would have seen it."""

import math

import cv2
import numpy as np

from itok_ros.geometry.camera import Camera
from itok_ros.geometry.transforms import Pose, invert
from itok_ros.sensors.frame import Depth, resize_nearest

_SAME_POSE = 2e-4
_OVERLAP = 1.15
"""Footprints overlap a little, or slanted surfaces would crack."""
_FINEST = 2.5
"""Pixels across for each depth pixel, past which the result is enlarged afterwards."""
_SMOOTH = 0.05
"""Depths that differ by less than this share lie on one surface."""


def coincide(a_from_b: Pose) -> bool:
    return bool(np.abs(a_from_b - np.eye(4)).max() < _SAME_POSE)


def register(depth: Depth, source: Camera, target: Camera, target_from_source: Pose) -> Depth:
    """Has no pin-holes, whatever the two resolutions, and invents no depth across an edge."""
    if source == target and coincide(target_from_source):
        return depth
    rough = _splatted(depth, source, target, target_from_source)
    return _refined(rough, depth, source, target, invert(target_from_source))


def _splatted(depth: Depth, source: Camera, target: Camera, target_from_source: Pose) -> Depth:
    """Each depth pixel covers its whole footprint, and the nearest surface wins."""
    shrink = min(1, _FINEST / max(target.fx / source.fx, target.fy / source.fy))
    grid = target.resized(math.ceil(target.width * shrink), math.ceil(target.height * shrink))

    measured = depth > 0
    pose = target_from_source.astype(np.float32)
    points = (source.rays()[measured] * depth[measured, None]) @ pose[:3, :3].T + pose[:3, 3]
    ahead = points[:, 2] > 1e-3
    x, y, z = points[ahead].T
    growth = np.minimum(depth[measured][ahead] / z, 1.5)
    # Half of the footprint's sides, allowing for any roll between the two cameras.
    reach = np.abs(pose[:2, :2]) @ (1 / source.fx, 1 / source.fy) * (_OVERLAP / 2)
    columns = _covered(x / z * grid.fx + grid.cx, growth * float(reach[0] * grid.fx), grid.width)
    rows = _covered(y / z * grid.fy + grid.cy, growth * float(reach[1] * grid.fy), grid.height)

    # A spare last row and column take whatever misses.
    nearest = np.full((grid.height + 1, grid.width + 1), np.inf, np.float32)
    z = np.ascontiguousarray(z)
    for row in rows:
        for column in columns:
            np.minimum.at(nearest.reshape(-1), row * (grid.width + 1) + column, z)
    return resize_nearest(np.nan_to_num(nearest[:-1, :-1], posinf=0), target.size)


def _refined(
    rough: Depth, depth: Depth, source: Camera, target: Camera, source_from_target: Pose
) -> Depth:
    """Footprints make stairs of a slope, which would ruin its normals: interpolates instead."""
    to_pixels = (source.matrix @ source_from_target[:3]).astype(np.float32)
    u, v, z = cv2.split(cv2.transform(target.rays() * rough[..., None], to_pixels))
    z = np.maximum(z, np.float32(1e-3))
    columns, rows = u / z, v / z
    spread = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    smooth = (spread < _SMOOTH * depth).astype(np.uint8)
    ratio = cv2.remap(depth, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) / z
    usable = (cv2.remap(smooth, columns, rows, cv2.INTER_NEAREST) > 0) & (abs(ratio - 1) < _SMOOTH)
    return np.where(usable, rough * ratio, rough)


def _covered(centres: np.ndarray, reach: np.ndarray, length: int) -> list[np.ndarray]:
    """The first, second, ... pixel under each footprint; `length` where there is none."""
    first = np.ceil((centres - reach).clip(0, length)).astype(np.intp)
    last = np.floor((centres + reach).clip(-1, length - 1)).astype(np.intp)
    widest = int((last - first).max(initial=0)) + 1
    return [np.where(first + step <= last, first + step, length) for step in range(widest)]
