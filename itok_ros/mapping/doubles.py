"""Whether two objects of the map are one thing, judged without any view."""

import numpy as np

from itok_ros.geometry.transforms import invert, move
from itok_ros.language.vocabulary import FOOTPRINTS
from itok_ros.mapping.objects import MapObject, upright_box

SLACK = 0.03
"""Metres of pose error."""


def are_one(a: MapObject, b: MapObject) -> bool:
    if a.likeness(b) > 0.8 and is_double(a, b):
        return True
    # A bare floor is named like what stands on it, and must not swallow that.
    return a.structure == b.structure and (_is_fragment(a, b) or _are_parts(a, b))


def is_double(a: MapObject, b: MapObject) -> bool:
    """Whether most of the smaller lies on the larger."""
    if (np.maximum(a.min - b.max, b.min - a.max) > SLACK).any():
        return False
    smaller, larger = sorted((a.surface, b.surface), key=lambda surface: surface.area)
    return smaller.share_near(larger, SLACK) > 0.6


def _is_fragment(a: MapObject, b: MapObject) -> bool:
    """Whether one is named like the other, is much smaller, and is in it or touches it."""
    piece, whole = sorted((a, b), key=lambda known: known.surface.area)
    # The more often it was seen as a thing of its own, the smaller it has to be.
    largest = whole.surface.area * np.interp(piece.sightings, (2, 8), (0.35, 0.1))
    if (likeness := a.likeness(b)) < 0.55 or piece.surface.area > largest:
        return False
    local = move(invert(whole.box.world_from_box), piece.points)
    if (abs(local) < whole.box.size / 2 + SLACK).all(axis=1).mean() > 0.7:
        return True
    return likeness > 0.85 and piece.surface.share_near(whole.surface, SLACK) > 0.1


def _are_parts(a: MapObject, b: MapObject) -> bool:
    """Whether they touch, and together are no larger than one of what both are called."""
    surer, other = sorted((a, b), key=lambda known: -known.confidence)
    if surer.label not in FOOTPRINTS or surer.confidence < 0.5 or a.likeness(b) < 0.5:
        return False
    together = upright_box(np.concatenate([a.points, b.points]), a.up)
    fits = (together.size[:2] <= FOOTPRINTS[surer.label]).all()
    return bool(fits and other.surface.share_near(surer.surface, SLACK) > 0)
