"""What the map holds about one object. It never changes: an update makes a new one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from itok_ros.geometry.transforms import Points, Pose, move, rigid
from itok_ros.language.vocabulary import STRUCTURE, WORDS, word_odds
from itok_ros.mapping.boxes import extents
from itok_ros.mapping.surface import Surface, Surfaces
from itok_ros.settings import Vector

MAX_ANCHORS = 48
CONFIRMING_SIGHTINGS = 2

_PERSON = WORDS.index("person")


@dataclass(frozen=True, eq=False)
class Box:
    world_from_box: Pose
    """Its origin is the box's middle, its z is up, and its x is the longer level side."""
    size: Float[np.ndarray, "3"]

    def holds(self, points: Points, slack: float) -> Bool[np.ndarray, "point"]:
        local = self.world_from_box[:3, :3].T @ (points - self.world_from_box[:3, 3]).T
        return np.logical_and.reduce(abs(local) < self.size[:, None] / 2 + slack)


@dataclass(frozen=True)
class Event:
    kind: Literal["appeared", "moved", "gone", "merged"]
    id: int
    stamp_ns: int
    position: Vector
    successor_id: int = 0


@dataclass(frozen=True, eq=False)
class Portrait:
    """From the batch that saw the object best."""

    quality: float
    lowest: bool
    """Most of it lay as low as anything that the batch saw."""
    viewpoint: Pose
    thumbnail: bytes
    anchors: Points
    codes: Float[np.ndarray, "anchor 8"]
    basis: Float[np.ndarray, "8 dim"]


class _Measures(NamedTuple):
    centroid: Points
    bounds: Float[np.ndarray, "2 3"]
    box: Box
    embedding: Float[np.ndarray, "dim"]
    odds: Float[np.ndarray, "word"]


@dataclass(frozen=True, eq=False)
class MapObject:
    id: int
    surface: Surface
    looks: Float[np.ndarray, "look dim"]
    """Embeddings from a few distinct directions, each as long as that view was good."""
    look_directions: Float[np.ndarray, "look 3"]
    portrait: Portrait
    up: Vector
    first_seen_ns: int
    last_seen_ns: int
    sightings: int
    doubts: int = 0
    """Views since the last sighting in which its place looked empty."""
    name: str = ""

    @property
    def points(self) -> Points:
        return self.surface.points

    @property
    def colors(self) -> np.ndarray:
        return self.surface.colors

    @property
    def bounds(self) -> Float[np.ndarray, "2 3"]:
        return self._measures.bounds

    @property
    def min(self) -> Points:
        return self.bounds[0]

    @property
    def max(self) -> Points:
        return self.bounds[1]

    @property
    def viewpoint(self) -> Pose:
        return self.portrait.viewpoint

    @property
    def thumbnail(self) -> bytes:
        return self.portrait.thumbnail

    @property
    def tentative(self) -> bool:
        return self.sightings < CONFIRMING_SIGHTINGS

    @cached_property
    def _measures(self) -> _Measures:
        return _measures([self])[0]

    @property
    def centroid(self) -> Points:
        return self._measures.centroid

    @property
    def box(self) -> Box:
        return self._measures.box

    @property
    def embedding(self) -> Float[np.ndarray, "dim"]:
        return self._measures.embedding

    @property
    def odds(self) -> Float[np.ndarray, "word"]:
        return self._measures.odds

    @cached_property
    def structure(self) -> bool:
        """A bare surface says little about itself, so being large and flat counts as well."""
        odds = float(self.odds[: len(STRUCTURE)].sum())
        if self.surface.area <= 1:
            return odds > 0.5
        offsets = self.points - self.centroid
        across = np.sort(offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, 0])
        flat_area = self.surface.area * (abs(across - across[len(across) // 2]) < 0.05).mean()
        if self.portrait.lowest and flat_area > 1 and self.box.size[1] > 1.3:
            return True
        return bool(odds * 10 ** np.interp(flat_area, (1.5, 4), (0, 2.5)) > 1 - odds)

    @property
    def person(self) -> bool:
        """Not a picture of one."""
        return bool(self.odds[_PERSON] > 0.5 and self.box.size[1] > 0.08)

    @cached_property
    def _word(self) -> int:
        first = 0 if self.structure else len(STRUCTURE)
        return first + int(self.odds[first : len(STRUCTURE) if self.structure else None].argmax())

    @property
    def label(self) -> str:
        return WORDS[self._word]

    @property
    def confidence(self) -> float:
        """The label's probability among all the words."""
        return float(self.odds[self._word])

    @cached_property
    def support(self) -> float:
        """0 for a thing seen well and often, falling to about -4 for a scrap that was glimpsed."""
        size, often = min(self.portrait.quality / 3, 1), min(self.sightings / 8, 1)
        return 1.2 * math.log(size) + 0.6 * math.log(often)

    def moved(self, new_from_old: Pose) -> "MapObject":
        """The transform may also scale, between maps that have no metres."""
        scale = float(np.linalg.norm(new_from_old[:3, 0]))
        turn, eye = new_from_old[:3, :3] / scale, move(new_from_old, self.viewpoint[:3, 3])
        portrait = replace(
            self.portrait,
            viewpoint=rigid(turn @ self.viewpoint[:3, :3], eye),
            anchors=move(new_from_old, self.portrait.anchors),
        )
        points, spacing = move(new_from_old, self.points), scale * self.surface.spacing
        surface = replace(self.surface, points=points, spacing=spacing)
        directions = self.look_directions @ turn.T
        return replace(self, surface=surface, portrait=portrait, look_directions=directions)

    def event(
        self,
        kind: Literal["appeared", "moved", "gone", "merged"],
        stamp_ns: int,
        successor: int = 0,
    ) -> Event:
        return Event(kind, self.id, stamp_ns, tuple(self.centroid.tolist()), successor)


def measured(objects: Sequence[MapObject]) -> Sequence[MapObject]:
    """The same objects, with their boxes and embeddings worked out at once: that is faster."""
    waiting = [known for known in objects if "_measures" not in vars(known)]
    for start in range(0, len(waiting), 256):
        some = waiting[start : start + 256]
        for known, measures in zip(some, _measures(some), strict=True):
            vars(known)["_measures"] = measures
    return objects


def _measures(objects: Sequence[MapObject]) -> list[_Measures]:
    surfaces = Surfaces.of([known.surface for known in objects])
    centroids, bounds, poses, sizes = extents(surfaces, objects[0].up)
    embeddings = np.array([known.looks.sum(axis=0, dtype=np.float32) for known in objects])
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    # Rows are copied, so that keeping one object does not keep the others' too.
    meanings = (map(np.copy, rows) for rows in (embeddings, word_odds(embeddings)))
    return list(map(_Measures, centroids, bounds, map(Box, poses, sizes), *meanings))


def likeness(
    these: Sequence[MapObject], those: Sequence[MapObject]
) -> Float[np.ndarray, "these those"]:
    """From 0 to 1: how far two would be called by the same words."""
    odds = [np.reshape([one.odds for one in side], (-1, len(WORDS))) for side in (these, those)]
    return np.sqrt(odds[0]) @ np.sqrt(odds[1]).T


def evenly(values: np.ndarray, most: int) -> np.ndarray:
    return values if len(values) <= most else values[np.arange(most) * len(values) // most]
