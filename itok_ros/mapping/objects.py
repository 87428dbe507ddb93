"""What the map holds about one object. It never changes: an update makes a new one."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
import torch
from jaxtyping import Float

from itok_ros.geometry.transforms import Points, Pose, level_axes, move, rigid
from itok_ros.language.meaning import anchor_codes
from itok_ros.language.vocabulary import STRUCTURE, WORDS, word_odds
from itok_ros.mapping.surface import Surface, robust_bounds, united
from itok_ros.settings import Vector

MAX_LOOKS = 4
MAX_ANCHORS = 48
CONFIRMING_SIGHTINGS = 2


@dataclass(frozen=True, eq=False)
class Box:
    world_from_box: Pose
    """Its origin is the box's middle, its z is up, and its x is the longer level side."""
    size: Float[np.ndarray, "3"]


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
    def min(self) -> Points:
        return self.surface.bounds[0]

    @property
    def max(self) -> Points:
        return self.surface.bounds[1]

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
    def centroid(self) -> Points:
        return self.points.mean(axis=0, dtype=float)

    @cached_property
    def box(self) -> Box:
        return upright_box(self.points, self.up)

    @cached_property
    def embedding(self) -> Float[np.ndarray, "dim"]:
        total = self.looks.sum(axis=0, dtype=np.float32)
        return total / np.linalg.norm(total)

    @cached_property
    def odds(self) -> Float[np.ndarray, "word"]:
        return word_odds(self.embedding)

    @cached_property
    def structure(self) -> bool:
        """A bare surface says little about itself, so being large and flat counts as well."""
        offsets = self.points - self.centroid
        normal = np.linalg.eigh(offsets.T @ offsets)[1][:, 0]
        across = offsets @ normal
        flat_area = self.surface.area * (abs(across - np.median(across)) < 0.05).mean()
        if self.portrait.lowest and flat_area > 1.5 and self.box.size[1] > 1.3:
            return True
        odds = self.odds[: len(STRUCTURE)].sum()
        return bool(odds * 10 ** np.interp(flat_area, (1.5, 4), (0, 2.5)) > 1 - odds)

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

    def likeness(self, other: "MapObject") -> float:
        """From 0 to 1: how far the two would be called by the same words."""
        return float(np.sqrt(self.odds) @ np.sqrt(other.odds))

    def moved(self, new_from_old: Pose) -> "MapObject":
        portrait = replace(
            self.portrait,
            viewpoint=new_from_old @ self.viewpoint,
            anchors=move(new_from_old, self.portrait.anchors),
        )
        surface = replace(self.surface, points=move(new_from_old, self.points))
        directions = self.look_directions @ new_from_old[:3, :3].T
        return replace(self, surface=surface, portrait=portrait, look_directions=directions)

    def joined(self, other: "MapObject") -> "MapObject":
        """Both as one object, with this one's id."""
        # What a small part looks like says little about the whole.
        largest = max(self.surface.area, other.surface.area)
        shares = [min(1, 2 * part.surface.area / largest) ** 0.5 for part in (self, other)]
        looks, directions = distinct_looks(
            np.concatenate([self.looks * shares[0], other.looks * shares[1]]),
            np.concatenate([self.look_directions, other.look_directions]),
        )
        same_views = (
            other.first_seen_ns <= self.last_seen_ns and self.first_seen_ns <= other.last_seen_ns
        )
        return replace(
            self,
            surface=united([other.surface, self.surface]),
            looks=looks,
            look_directions=directions,
            portrait=max(self.portrait, other.portrait, key=lambda portrait: portrait.quality),
            first_seen_ns=min(self.first_seen_ns, other.first_seen_ns),
            last_seen_ns=max(self.last_seen_ns, other.last_seen_ns),
            sightings=(max if same_views else sum)((self.sightings, other.sightings)),
            doubts=0,
            name=self.name or other.name,
        )

    def merged(self, other: "MapObject") -> "MapObject":
        """As `joined`, for two parts of a whole: the anchors of both are kept."""
        whole, parts = self.joined(other), (self, other)
        anchors = np.concatenate([part.portrait.anchors for part in parts])
        meanings = [
            p.embedding + p.portrait.codes.astype(np.float32) @ p.portrait.basis for p in parts
        ]
        kept = evenly(np.arange(len(anchors)), MAX_ANCHORS)
        codes, basis = anchor_codes(
            torch.from_numpy(np.concatenate(meanings)[kept] - whole.embedding)
        )
        portrait = replace(
            whole.portrait,
            quality=math.hypot(self.portrait.quality, other.portrait.quality),
            anchors=anchors[kept],
            codes=codes.half().numpy(),
            basis=basis.half().numpy(),
        )
        return replace(whole, portrait=portrait)

    def event(
        self,
        kind: Literal["appeared", "moved", "gone", "merged"],
        stamp_ns: int,
        successor: int = 0,
    ) -> Event:
        return Event(kind, self.id, stamp_ns, tuple(self.centroid.tolist()), successor)


def upright_box(points: Points, up: Vector) -> Box:
    centroid = points.mean(axis=0)
    world_from_level = level_axes(up)
    level = (points - centroid) @ world_from_level
    _, (width, height), degrees = cv2.minAreaRect(level[:, :2].astype(np.float32))
    yaw = np.radians(degrees + 90 * (height > width))
    turn = np.array([[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])
    low, high = robust_bounds(level @ turn)
    axes = world_from_level @ turn
    return Box(rigid(axes, centroid + axes @ (low + high) / 2), high - low)


def distinct_looks(looks: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sums the looks whose directions are nearest until few enough are left."""
    looks, directions = looks.astype(np.float32), directions.copy()
    while len(looks) > MAX_LOOKS:
        nearness = directions @ directions.T - 9 * np.eye(len(looks))
        kept, merged = np.unravel_index(nearness.argmax(), nearness.shape)
        lengths = np.linalg.norm(looks[[kept, merged]], axis=1)
        total = lengths @ looks[[kept, merged]]
        # The same view again makes the embedding steadier, but no heavier.
        looks[kept] = total * (lengths.max() / np.linalg.norm(total))
        directions[kept] = directions[(kept, merged)[lengths.argmax()]]
        looks, directions = np.delete(looks, merged, 0), np.delete(directions, merged, 0)
    return looks.astype(np.float16), directions


def evenly(values: np.ndarray, most: int) -> np.ndarray:
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).astype(int)]
