"""Which objects of the map are one thing, judged without any view."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from itok_ros.language.vocabulary import FOOTPRINTS
from itok_ros.mapping.boxes import level_from_world
from itok_ros.mapping.index import overlap
from itok_ros.mapping.objects import MapObject, evenly, likeness

SLACK = 0.03
"""Metres of pose error."""
ALIKE, INSIDE = 0.55, 0.6
FRAGMENT = 0.35
"""Of the whole's area."""


def doubles(changed: Sequence[MapObject], near: Sequence[MapObject]) -> list[list[MapObject]]:
    """Families of objects that are one thing, since two of a kind cannot be in one place."""
    ours, theirs = (np.array([known.bounds for known in side]) for side in (changed, near))
    touch = overlap(ours[:, 0] - SLACK, ours[:, 1] + SLACK, theirs[:, 0], theirs[:, 1])
    alike = likeness(changed, near)
    rows, columns = np.nonzero(touch & (alike > ALIKE))
    wholes: dict[MapObject, MapObject] = {}
    for pair in np.argsort(-alike[rows, columns]):
        piece, whole = sorted((changed[rows[pair]], near[columns[pair]]), key=_rank)
        if piece is whole or piece in wholes or _are_distinct(piece, whole):
            continue
        # Parts join two at a time, or a chain of them could outgrow their footprint.
        free = whole not in wholes and {piece, whole}.isdisjoint(wholes.values())
        if _is_inside(piece, whole) or (free and _are_parts(piece, whole)):
            wholes[piece] = whole
    families = defaultdict(list)
    for piece, whole in wholes.items():
        while whole in wholes:
            whole = wholes[whole]
        families[whole].append(piece)
    return [[whole, *pieces] for whole, pieces in families.items()]


def _rank(known: MapObject) -> tuple[float, int]:
    return known.surface.area, known.id


def _are_distinct(a: MapObject, b: MapObject) -> bool:
    # A bare floor is named like what stands on it, and must not swallow that.
    return a.structure != b.structure or bool(a.name and b.name and a.name != b.name)


def _is_inside(piece: MapObject, whole: MapObject) -> bool:
    # Books in a pile are alike and in each other's boxes, but one view shows them as two.
    side_by_side = piece.last_seen_ns == whole.last_seen_ns
    if side_by_side and piece.surface.area > FRAGMENT * whole.surface.area:
        return False
    return bool(whole.box.holds(piece.points, SLACK).sum() > INSIDE * len(piece.points))


def _are_parts(a: MapObject, b: MapObject) -> bool:
    """Whether they touch, and together are no larger than one of what both are called."""
    surer = max(a, b, key=lambda known: known.confidence)
    if surer.label not in FOOTPRINTS or surer.confidence < 0.5:
        return False
    longest, widest = FOOTPRINTS[surer.label]
    inside = b.box.holds(a.points, SLACK)
    if max(a.box.size[0], b.box.size[0]) > longest or not inside.any():
        return False
    points = np.concatenate([evenly(a.points, 100), evenly(b.points, 100)]) - a.centroid
    plan = points @ level_from_world(a.up)[:2].T
    width, length = sorted(cv2.minAreaRect(plan.astype(np.float32))[1])
    if length > longest or width > widest:
        return False
    gap = cdist(evenly(a.points[inside], 100), b.points).min()
    return bool(gap < SLACK + 0.7 * b.surface.spacing)
