"""What new views say about the points of known objects."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial.distance import cdist

from itok_ros.mapping.objects import MapObject
from itok_ros.scene.token_scene import View
from itok_ros.scene.visibility import depth_tolerance, sight

RECOLOURED = 0.45


@dataclass(frozen=True, eq=False)
class Inspection:
    """One object's points. Where views disagree the latest is right, since things change."""

    group: Int[np.ndarray, "point"]
    """The group that was seen at the point, or -1."""
    empty_views: Int[np.ndarray, "point"]
    """Views that looked straight through it."""
    recoloured: Bool[np.ndarray, "point"]
    """A surface is there, but of another colour."""
    pixels: Float[np.ndarray, "point"]
    """The area that the point covers in the image that tested it; 0 if none did."""
    distance: float
    """From the nearest of the cameras."""

    @property
    def empty(self) -> Bool[np.ndarray, "point"]:
        return self.empty_views > 0

    @property
    def tested(self) -> Bool[np.ndarray, "point"]:
        return self.pixels > 0


def inspect(objects: Sequence[MapObject], views: Sequence[View]) -> list[Inspection]:
    if not objects:
        return []
    points = np.concatenate([known.points for known in objects])
    tones = _tones(np.concatenate([known.colors for known in objects]))
    counts = [len(known.points) for known in objects]
    spacing = np.repeat([known.surface.spacing for known in objects], counts)
    group, empty_views = np.full(len(points), -1), np.zeros(len(points), int)
    recoloured, pixels = np.zeros(len(points), bool), np.zeros(len(points))
    for view in views:
        assert view.frame.camera and view.frame.depth is not None
        seen = sight(points, view.frame)
        beyond = seen.depth + depth_tolerance(seen.depth)
        empty = seen.measured & (_nearest_around(view.frame.depth)[seen.pixels] > beyond)
        there = np.flatnonzero(seen.on_surface)
        at = seen.pixels[0][there], seen.pixels[1][there]
        group[there], empty_views[there] = view.ids[at].astype(int) - 1, 0
        group[empty], recoloured[empty] = -1, False
        empty_views += empty
        if len(there):
            change = _tones(view.frame.color[at]) - tones[there]
            exposure = np.median(change[::8], axis=0)
            recoloured[there] = abs(change - exposure).max(axis=1) > RECOLOURED
        tested = empty | seen.on_surface
        pixels[tested] = (spacing[tested] * view.frame.camera.fx / seen.depth[tested]) ** 2
    ends = np.cumsum(counts)[:-1]
    columns = (np.split(column, ends) for column in (group, empty_views, recoloured, pixels))
    eyes = np.array([view.frame.world_from_camera for view in views])[:, :3, 3]
    distances = cdist([known.centroid for known in objects], eyes).min(axis=1)
    return list(map(Inspection, *columns, distances))


def _tones(colors: np.ndarray) -> np.ndarray:
    return np.log(colors + np.float32(25))


def _nearest_around(depth: np.ndarray) -> np.ndarray:
    """The nearest depth within two pixels; 0 beside large holes, which may hide anything."""
    nearest = cv2.erode(np.where(depth > 0, depth, np.inf), np.ones((5, 5), np.uint8))
    return np.where(cv2.blur((depth > 0).astype(np.float32), (5, 5)) > 0.6, nearest, 0)
