"""Which objects of the map are one thing, judged without any view."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Bool
from scipy.spatial.distance import cdist

from itok_ros.language.vocabulary import FOOTPRINTS
from itok_ros.mapping.boxes import level_from_world
from itok_ros.mapping.index import overlap
from itok_ros.mapping.objects import MapObject, evenly, likeness

SLACK = 0.03
"""Metres of pose error."""


def doubles(changed: Sequence[MapObject], near: Sequence[MapObject]) -> list[list[MapObject]]:
    """Families of objects that are one thing. Each piece joins one larger object, the likest."""
    alike = likeness(changed, near) * touch(changed, near)
    rows, columns = np.nonzero(alike >= 0.5)
    pairs = {
        tuple(sorted((changed[row], near[column]), key=_rank)): alike[row, column]
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
        if changed[row] is not near[column]
    }
    wholes: dict[MapObject, MapObject] = {}
    for piece, whole in sorted(pairs, key=pairs.__getitem__, reverse=True):
        if piece not in wholes and _are_one(piece, whole, pairs[piece, whole]):
            wholes[piece] = whole
    families = defaultdict(list)
    for piece, whole in wholes.items():
        while whole in wholes:
            whole = wholes[whole]
        families[whole].append(piece)
    return [[whole, *pieces] for whole, pieces in families.items()]


def touch(
    these: Sequence[MapObject], those: Sequence[MapObject]
) -> Bool[np.ndarray, "these those"]:
    """By their bounds."""
    a, b = (np.reshape([one.bounds for one in side], (-1, 2, 3)) for side in (these, those))
    return overlap(a[:, 0] - SLACK, a[:, 1] + SLACK, b[:, 0], b[:, 1])


def is_double(a: MapObject, b: MapObject) -> bool:
    """Whether most of the smaller lies on the larger."""
    smaller, larger = sorted((a, b), key=_rank)
    return _lies_on(smaller, larger, 0.6)


def _rank(known: MapObject) -> tuple[float, int]:
    return known.surface.area, known.id


def _are_one(piece: MapObject, whole: MapObject, alike: float) -> bool:
    if alike > 0.8 and is_double(piece, whole):
        return True
    # A bare floor is named like what stands on it, and must not swallow that.
    return piece.structure == whole.structure and (
        _is_fragment(piece, whole, alike) or _are_parts(piece, whole)
    )


def _is_fragment(piece: MapObject, whole: MapObject, alike: float) -> bool:
    """Whether one is named like the other, is much smaller, and is in it or touches it."""
    # The more often it was seen as a thing of its own, the smaller it has to be.
    largest = whole.surface.area * np.interp(piece.sightings, (2, 8), (0.35, 0.1))
    if alike < 0.55 or piece.surface.area > largest:
        return False
    pose = whole.box.world_from_box
    local = pose[:3, :3].T @ (piece.points - pose[:3, 3]).T
    inside = (abs(local) < whole.box.size[:, None] / 2 + SLACK).all(axis=0)
    return inside.sum() > 0.7 * len(inside) or (alike > 0.85 and _lies_on(piece, whole, 0.1))


def _are_parts(a: MapObject, b: MapObject) -> bool:
    """Whether they touch, and together are no larger than one of what both are called."""
    surer, other = sorted((a, b), key=lambda known: -known.confidence)
    if surer.label not in FOOTPRINTS or surer.confidence < 0.5:
        return False
    plan = (np.concatenate([a.points, b.points]) - a.centroid) @ level_from_world(a.up)[:2].T
    width, length = sorted(cv2.minAreaRect(plan.astype(np.float32))[1])
    longest, widest = FOOTPRINTS[surer.label]
    return length <= longest and width <= widest and _lies_on(other, surer, 0)


def _lies_on(piece: MapObject, whole: MapObject, share: float) -> bool:
    """Whether more than that share of one's points are on the other's surface."""
    reach, least = SLACK + 0.7 * whole.surface.spacing, share * len(piece.points)
    near = _within(piece, whole, reach)
    if len(near) <= least:
        return False
    gaps = cdist(evenly(near, 48), _within(whole, piece, reach), "sqeuclidean")
    on = gaps.min(axis=1, initial=np.inf) < reach**2
    return bool(on.sum() * len(near) > least * len(on))


def _within(known: MapObject, other: MapObject, reach: float) -> np.ndarray:
    """The points of one that are in or near the other's bounds."""
    xyz = known.points.T
    inside = (xyz > other.min[:, None] - reach) & (xyz < other.max[:, None] + reach)
    return known.points[inside.all(axis=0)]
