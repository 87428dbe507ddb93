"""Things as lists of textured shapes, and the stock that they are made from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from itok_ros.geometry.transforms import Pose
from itok_ros.training.simulator import textures
from itok_ros.training.simulator.meshes import VARIANTS, basic_meshes
from itok_ros.training.simulator.models import PLACES, Model, load_models
from itok_ros.training.simulator.tops import Top

_CUBE = np.array([(*corner, 1) for corner in product((-0.5, 0.5), repeat=3)])


@dataclass(frozen=True, eq=False)
class Look:
    color: np.ndarray
    texture: str | None = None
    glow: float = 0.0


@dataclass(frozen=True, eq=False)
class Part:
    mesh: str
    look: Look
    placement: Pose
    """From the mesh's unit cube, so it holds the size as well as the pose."""
    name: str = ""
    """The class of the thing that it belongs to."""


Thing = list[Part]
"""One instance. It is built standing on the origin, with its front towards -y."""


@dataclass(frozen=True, eq=False)
class Furniture:
    body: Thing
    tops: list[Top] = field(default_factory=list)
    loose: list[Thing] = field(default_factory=list)


def pose(at: ArrayLike = (0, 0, 0), turn: ArrayLike = (0, 0, 0)) -> Pose:
    """`turn` is in degrees about x, then y, then z."""
    # Written out: a room takes thousands, and SciPy's would be half of its cost.
    (x, y, z), angles = np.asarray(at).tolist(), np.radians(turn).tolist()
    (sa, sb, sc), (ca, cb, cc) = map(math.sin, angles), map(math.cos, angles)
    return np.array(
        [
            [cb * cc, sa * sb * cc - ca * sc, ca * sb * cc + sa * sc, x],
            [cb * sc, sa * sb * sc + ca * cc, ca * sb * sc - sa * cc, y],
            [-sb, sa * cb, ca * cb, z],
            [0, 0, 0, 1],
        ]
    )


def part(
    mesh: str, look: Look, size: ArrayLike, at: ArrayLike = (0, 0, 0), turn: ArrayLike = (0, 0, 0)
) -> Part:
    """`at` is the middle of the shape's underside, about which it turns."""
    placement = pose(at, turn)
    placement[:3, :3] *= size
    placement[:3, 3] += placement[:3, 2] / 2
    return Part(mesh, look, placement)


def named(name: str, thing: Thing) -> Thing:
    return [Part(piece.mesh, piece.look, piece.placement, name) for piece in thing]


def placed(thing: Thing, new_from_old: Pose) -> Thing:
    return [Part(p.mesh, p.look, new_from_old @ p.placement, p.name) for p in thing]


def corners(thing: Thing) -> np.ndarray:
    placements = np.array([piece.placement for piece in thing])
    return (_CUBE @ placements[:, :3].transpose(0, 2, 1)).reshape(-1, 3)


def bounds(thing: Thing) -> np.ndarray:
    """The lowest and the highest corner."""
    points = corners(thing)
    return np.array([points.min(axis=0), points.max(axis=0)])


class Stock:
    """Meshes and textures by name, and random choices among them."""

    def __init__(
        self, seed: int, mesh_folder: Path | None = None, texture_folder: Path | None = None
    ) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.palette: list[np.ndarray] = []
        """Colours that many things share, so that colour often fails to tell them apart."""
        models = load_models(mesh_folder) if mesh_folder else []
        self.models = {place: [m for m in models if m.place == place] for place in PLACES}
        pieces = {name: piece for model in models for name, piece in model.pieces.items()}
        skins = {name: p.texture for name, p in pieces.items() if p.texture is not None}
        photos, pictures = textures.load_textures(texture_folder) if texture_folder else ([], [])
        pictures = pictures or [*photos, *skins.values()]
        self._families = {
            "photo": photos,
            "surface": [textures.surface(rng) for _ in range(60)],
            "keys": [textures.keys(rng) for _ in range(12)],
            "page": [textures.page(rng) for _ in range(16)],
            "print": [textures.artwork(rng, pictures) for _ in range(300)],
        }
        self.textures = skins | {
            f"{family}{number}": image
            for family, images in self._families.items()
            for number, image in enumerate(images)
        }
        self.meshes = basic_meshes(rng) | {name: piece.mesh for name, piece in pieces.items()}

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def pick(self, options: Sequence[str]) -> str:
        return options[int(self.rng.integers(len(options)))]

    def shape(self, family: str) -> str:
        return f"{family}{self.rng.integers(VARIANTS)}"

    def model(self, place: str) -> Model:
        return self.models[place][int(self.rng.integers(len(self.models[place])))]

    def dark(self) -> Look:
        return Look(self.between(0.04, 0.17) * self.rng.uniform(0.9, 1.1, 3))

    def paint(self) -> Look:
        """For walls, which are mostly pale and nearly plain."""
        if self.chance(0.2):
            return self.material(0.5)
        pale = self.between(0.55, 0.95) * textures.tint(self.rng, 0.2)
        return self.textured("surface", pale) if self.chance(0.4) else Look(pale)

    def plain(self, saturation: float = 1.0) -> Look:
        if self.palette and self.chance(0.7):
            shared = self.palette[self.rng.integers(len(self.palette))]
            return Look(
                (shared * self.rng.normal(1, 0.025, 3) * self.between(0.88, 1.08)).clip(0, 1)
            )
        return Look(textures.random_color(self.rng, saturation))

    def textured(self, family: str, color: ArrayLike = (1, 1, 1)) -> Look:
        return Look(np.asarray(color), f"{family}{self.rng.integers(len(self._families[family]))}")

    def printed(self) -> Look:
        return self.textured("print")

    def material(self, saturation: float = 0.8) -> Look:
        """Paint, wood, cloth or stone."""
        if self._families["photo"] and self.chance(0.3 if self.palette else 0.45):
            return self.textured("photo", self.rng.uniform(0.9, 1, 3))
        plain = self.plain(saturation)
        return self.textured("surface", plain.color) if self.chance(0.6) else plain

    def board(self) -> Look:
        """For floors and table tops, which are mostly wooden or pale."""
        if self._families["photo"] and self.chance(0.35):
            return self.textured("photo")
        return self.paint() if self.chance(0.55) else self.material(0.5)

    def second(self, first: Look) -> Look:
        """The look of another part of the same thing."""
        return first if self.chance(0.45) else self.plain(0.6)
