"""Puts small things on a surface: apart, touching, leaning and stacked."""

import cv2
import numpy as np

from itok_ros.training.simulator import small_things
from itok_ros.training.simulator.furniture import Top
from itok_ros.training.simulator.parts import Stock, Thing, corners, placed, pose

CELL = 0.006
_TUMBLING = (small_things.carton, small_things.book, small_things.tin, small_things.scan)


def pile(s: Stock, top: Top, count: int) -> list[Thing]:
    """Up to `count` things on `top`, in its furniture's frame."""
    kinds = small_things.GROCERIES if s.chance(0.45) else small_things.OFFICE
    half = np.array([top.width, top.depth]) / 2
    heights = np.zeros((2 * half[::-1] / CELL).astype(int), np.float32)
    stacking, crowding, yaw = s.between(0, 0.6), s.between(0.3, 1), s.between(0, 360)
    spots, things = [s.rng.uniform(-half, half) / 3], []
    for _ in range(count):
        maker = small_things.choose(s, kinds)
        stacked = s.chance(stacking)
        # Keeping the last yaw lines things up, face to face.
        yaw = yaw + s.between(-4, 4) if s.chance(0.45) else s.between(0, 360)
        roll = 90 * (maker in _TUMBLING and s.chance(0.2))
        lean = s.between(10, 35) * (stacked and maker in _TUMBLING and s.chance(0.25))
        thing = placed(maker(s), pose(turn=(lean, roll, yaw)))
        outline = corners(thing)
        spot = spots[s.rng.integers(len(spots))] + s.rng.normal(0, 0.025, 2)
        if not s.chance(crowding):
            spot = s.rng.uniform(-half, half)
        heading = np.radians(yaw + 90 * s.rng.integers(4) + s.rng.normal(0, 10))
        step = CELL * np.array([np.cos(heading), np.sin(heading)])
        for _ in range(70):
            cover = _cover(heights, outline[:, :2] + spot + half)
            if cover is None:
                break
            window, inside = cover
            below = window[inside]
            rest = below.max()
            if rest == 0 or (stacked and (below > rest - 0.02).mean() > (0.15 if lean else 0.4)):
                height = np.ptp(outline[:, 2])
                rest = max(0, rest - 0.35 * height) if lean else rest
                if rest + height < min(top.headroom, 0.75):
                    window[inside] = np.maximum(below, rest + height)
                    lift = top.height + rest - outline[:, 2].min()
                    things.append(placed(thing, pose((*spot, lift))))
                    spots.append(spot)
                break
            spot = spot + step
    return things


def _cover(heights: np.ndarray, outline: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The window of `heights` around an outline, and its cells inside; None if it overhangs."""
    cells = (outline / CELL).round().astype(np.int32)
    low, high = cells.min(0), cells.max(0) + 1
    if (low < 0).any() or (high > heights.shape[::-1]).any():
        return None
    inside = np.zeros((high - low)[::-1], np.uint8)
    cv2.fillConvexPoly(inside, cv2.convexHull(cells - low), 1)
    return heights[low[1] : high[1], low[0] : high[0]], inside > 0
