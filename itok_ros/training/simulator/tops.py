"""Level surfaces that can carry things."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, UInt8

CELL = 0.02
LEVEL = 0.015
"""Faces within this of one height are one surface."""
LEAST_HEADROOM = 0.15
LEAST_AREA = 0.06


@dataclass(frozen=True, eq=False)
class Top:
    """A rectangle, centred on its furniture."""

    width: float
    depth: float
    height: float
    headroom: float = 1.0
    usable: UInt8[np.ndarray, "y x"] | None = None
    """1 where there is support and room, if that is not everywhere."""

    def scaled(self, scale: np.ndarray) -> "Top":
        x, y, z = scale.tolist()
        return Top(x * self.width, y * self.depth, z * self.height, z * self.headroom, self.usable)


def find_tops(triangles: Float[np.ndarray, "face 3 3"], size: np.ndarray) -> list[Top]:
    """The table top or shelves of a mesh that stands on the origin, highest first."""
    low, high = triangles[..., 2].min(axis=1), triangles[..., 2].max(axis=1)
    sides = triangles[:, 1:, :2] - triangles[:, :1, :2]
    areas = abs(np.linalg.det(sides)) / 2 * (high - low < LEVEL)
    cells = ((triangles[..., :2] + size[:2] / 2) / CELL).astype(np.int32)
    tops: list[Top] = []
    while areas.sum() > LEAST_AREA:
        height = high[areas > 0].max()
        level = (areas > 0) & (high > height - LEVEL)
        area, areas = areas[level].sum(), areas * ~level
        if area < LEAST_AREA or not 0.2 < height < 1.7:
            continue
        headroom = tops[-1].height - height - 0.03 if tops else 1.0
        if headroom < LEAST_HEADROOM:
            continue
        blocked = _plan(cells[(high > height + LEVEL) & (low < height + LEAST_HEADROOM)], size)
        behind_doors = blocked[: len(blocked) // 3].any(axis=0).mean() > 0.8
        usable = _plan(cells[level], size) & ~blocked
        if not behind_doors and usable.sum() * CELL**2 > LEAST_AREA:
            tops.append(Top(size[0], size[1], height, headroom, usable))
    return tops


def _plan(triangles: np.ndarray, size: np.ndarray) -> np.ndarray:
    covered = np.zeros((size[1::-1] / CELL).astype(int) + 1, np.uint8)
    for corners in triangles:
        cv2.fillConvexPoly(covered, corners, 1)
    return covered
