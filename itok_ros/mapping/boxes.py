"""The extents of many surfaces at once, without their outermost hundredth of points."""

from functools import cache
from itertools import pairwise

import cv2
import numpy as np
from jaxtyping import Float

from itok_ros.geometry.transforms import level_axes
from itok_ros.mapping.surface import Surfaces
from itok_ros.settings import Vector

_APART = 2.0**14
"""Metres; more than any object measures."""


@cache
def level_from_world(up: Vector) -> Float[np.ndarray, "3 3"]:
    return level_axes(up).T


def extents(surfaces: Surfaces, up: Vector) -> tuple[np.ndarray, ...]:
    """Centroids, bounds along the world's axes, and the poses and sizes of upright boxes."""
    centroids = surfaces.means(surfaces.xyz)
    offsets = surfaces.xyz - surfaces.spread(centroids)
    x, y, z = level_from_world(up) @ offsets
    plan = np.stack([x, y], axis=1, dtype=np.float32)
    own = (plan[a : b : 1 + (b - a) // 200] for a, b in pairwise(surfaces.edges.tolist()))
    rectangles = [cv2.minAreaRect(points.copy()) for points in own]
    yaw = np.radians([degrees + 90 * (sides[1] > sides[0]) for _, sides, degrees in rectangles])
    turns = np.array([np.cos(yaw), np.sin(yaw)])
    cos, sin = surfaces.spread(turns)
    along = np.vstack([offsets, cos * x + sin * y, cos * y - sin * x, z])
    bounds, box = np.split(_ranges(surfaces, along), 2, axis=2)
    poses = np.tile(np.eye(4), (len(surfaces), 1, 1))
    poses[:, :2, 0], poses[:, :2, 1] = turns.T, turns.T[:, ::-1] * (-1, 1)
    poses[:, :3, :3] = level_from_world(up).T @ poses[:, :3, :3]
    poses[:, :3, 3] = centroids.T + np.einsum("nij,nj->ni", poses[:, :3, :3], box.mean(axis=1))
    return centroids.T, centroids.T[:, None] + bounds, poses, box[:, 1] - box[:, 0]


def _ranges(
    surfaces: Surfaces, offsets: Float[np.ndarray, "axis point"]
) -> Float[np.ndarray, "surface 2 axis"]:
    # Set apart, all the surfaces are put in order by one sort.
    ordered, skipped = np.sort(offsets + _APART * surfaces.owner), surfaces.counts // 100
    ends = np.array([surfaces.edges[:-1] + skipped, surfaces.edges[1:] - 1 - skipped])
    return (ordered[:, ends] - _APART * np.arange(len(surfaces))).T
