"""Makes one object of several."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Float, Int

from itok_ros.language.meaning import anchor_codes
from itok_ros.mapping.boxes import level_from_world
from itok_ros.mapping.objects import MAX_ANCHORS, MapObject, Portrait, evenly
from itok_ros.mapping.surface import Surfaces
from itok_ros.settings import Vector

SIDES = 4


def joined(families: Sequence[Sequence[MapObject]]) -> list[MapObject]:
    """Each family as one object, with the id of its first."""
    several = [family for family in families if len(family) > 1]
    wholes = iter(_joined(several) if several else [])
    return [next(wholes) if len(family) > 1 else family[0] for family in families]


def _joined(families: Sequence[Sequence[MapObject]]) -> list[MapObject]:
    parts, sizes = [part for family in families for part in family], list(map(len, families))
    family, starts = np.arange(len(families)).repeat(sizes), np.cumsum([0, *sizes[:-1]])
    apart = Surfaces.of([part.surface for part in parts])
    spacing = np.maximum.reduceat(apart.spacing, starts)
    surfaces = replace(apart, owner=family[apart.owner], spacing=spacing).thinned()
    surfaces = surfaces.without_strays()
    # What a small part looks like says little about the whole.
    areas = apart.counts * apart.spacing**2
    shares = np.sqrt(np.minimum(1, 2 * areas / np.maximum.reduceat(areas, starts)[family]))
    counts = [len(part.looks) for part in parts]
    looks = np.concatenate([part.looks for part in parts], dtype=np.float32)
    looks *= shares.astype(np.float32).repeat(counts)[:, None]
    directions = np.concatenate([part.look_directions for part in parts])
    whole_looks, headings = distinct_looks(looks, directions, family.repeat(counts), parts[0].up)
    return [
        MapObject(
            members[0].id,
            surfaces[number],
            whole_looks[number],
            headings[number],
            _portrait(members, whole_looks[number]),
            members[0].up,
            *_history(members),
            name=next((part.name for part in members if part.name), ""),
        )
        for number, members in enumerate(families)
    ]


def distinct_looks(
    looks: Float[np.ndarray, "look dim"],
    directions: Float[np.ndarray, "look 3"],
    owner: Int[np.ndarray, "look"],
    up: Vector,
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each owner, one look and its direction for each side that it was seen from."""
    x, y, _ = level_from_world(up) @ directions.T
    slots, slot = np.unique(SIDES * owner + 2 * (x > y) + (x > -y), return_inverse=True)
    weights = (slot == np.arange(len(slots))[:, None]) * _lengths(looks).T
    totals, headings = weights @ looks, weights @ directions
    totals *= _lengths(weights) / _lengths(totals)
    headings /= _lengths(headings)
    ends = np.flatnonzero(np.diff(slots // SIDES)) + 1
    return [own.astype(np.float16) for own in np.split(totals, ends)], np.split(headings, ends)


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]


def _history(parts: Sequence[MapObject]) -> tuple[int, int, int]:
    """First seen, last seen, and sightings; a view that saw two parts counts once."""
    first, last, sightings = parts[0].first_seen_ns, parts[0].last_seen_ns, parts[0].sightings
    for part in parts[1:]:
        same_views = part.first_seen_ns <= last and first <= part.last_seen_ns
        sightings = max(sightings, part.sightings) if same_views else sightings + part.sightings
        first, last = min(first, part.first_seen_ns), max(last, part.last_seen_ns)
    return first, last, sightings


def _portrait(members: Sequence[MapObject], looks: np.ndarray) -> Portrait:
    """The best one. Where known objects merge, the anchors of all the large ones are kept."""
    best = max((part.portrait for part in members), key=lambda portrait: portrait.quality)
    largest = max(part.surface.area for part in members)
    parts = [part for part in members if part.id and part.surface.area > 0.2 * largest]
    if len(parts) < 2:
        return best
    anchors = np.concatenate([part.portrait.anchors for part in parts])
    meanings = [p.embedding + p.portrait.codes.astype(np.float32) @ p.portrait.basis for p in parts]
    kept, total = evenly(np.arange(len(anchors)), MAX_ANCHORS), looks.sum(axis=0, dtype=np.float32)
    residuals = np.concatenate(meanings)[kept] - total / np.linalg.norm(total)
    codes, basis = anchor_codes(torch.from_numpy(residuals))
    return replace(
        best,
        quality=max(best.quality, math.hypot(*(part.portrait.quality for part in parts))),
        anchors=anchors[kept],
        codes=codes.half().numpy(),
        basis=basis.half().numpy(),
    )
