"""What a frame's depth says about points in the world."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from itok_ros.geometry.transforms import Points, invert, move
from itok_ros.sensors.frame import Frame


def depth_tolerance(depth: np.ndarray) -> np.ndarray:
    """Metres by which sensor and pose errors may part two measurements of one surface."""
    return 0.015 + 0.02 * depth


@dataclass(frozen=True, eq=False)
class Sight:
    pixels: tuple[np.ndarray, np.ndarray]
    """Rows and columns, held inside the image."""
    depth: Float[np.ndarray, "point"]
    measured: Bool[np.ndarray, "point"]
    """In the image, at a pixel with depth."""
    on_surface: Bool[np.ndarray, "point"]


def sight(points: Points, frame: Frame) -> Sight:
    assert frame.camera and frame.depth is not None and frame.world_from_camera is not None
    local = move(invert(frame.world_from_camera), points)
    exact = frame.camera.project(local).round()
    held = exact.clip(0, np.array(frame.size) - 1)
    columns, rows = held.astype(np.intp).T
    depth, surface = local[:, 2], frame.depth[rows, columns]
    measured = (held == exact).all(axis=1) & (surface > 0)
    on_surface = measured & (abs(surface - depth) < depth_tolerance(depth))
    return Sight((rows, columns), depth, measured, on_surface)
