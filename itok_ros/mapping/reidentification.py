"""Recognises an object that went from one place and turned up in another."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from itok_ros.mapping.objects import MapObject

SAME_THING = 1.0


def reidentify(
    gone: Sequence[MapObject], recent: Sequence[MapObject]
) -> list[tuple[MapObject, MapObject]]:
    """Pairs of a gone object and the newer one that it has become."""
    if not gone or not recent:
        return []
    (looks, tones, sizes), (new_looks, new_tones, new_sizes) = _traits(gone), _traits(recent)
    differences = (
        (1 - looks @ new_looks.T) / 0.35
        + abs(tones[:, None] - new_tones).mean(axis=2) / 0.5
        + abs(sizes[:, None] - new_sizes).mean(axis=2) / 1.5
    )
    # Two things that were in the map side by side are not one thing.
    left = np.array([old.last_seen_ns for old in gone])
    differences[left[:, None] >= [new.first_seen_ns for new in recent]] = SAME_THING
    rows, columns = linear_sum_assignment(differences.clip(max=SAME_THING))
    pairs = zip(rows, columns, strict=True)
    return [(gone[r], recent[c]) for r, c in pairs if differences[r, c] < SAME_THING]


def _traits(objects: Sequence[MapObject]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Embedding, colour and the two longer sides: what stays the same when a thing is moved."""
    tones = np.log(np.array([known.surface.color for known in objects]) + 25)
    brightness = tones.mean(axis=1, keepdims=True)
    sizes = np.log(np.sort([known.box.size for known in objects])[:, 1:] + 0.02)
    looks = np.array([known.embedding for known in objects])
    return looks, np.hstack([3 * (tones - brightness), brightness]), sizes
