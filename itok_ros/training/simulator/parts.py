"""Things as lists of textured shapes, and the stock that they are made from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from itok_ros.geometry.transforms import Pose, move, rigid
from itok_ros.training.simulator import textures
from itok_ros.training.simulator.meshes import VARIANTS, basic_meshes, load_scans

_CUBE = np.array(list(product((-0.5, 0.5), repeat=3)))


@dataclass(frozen=True, eq=False)
class Look:
    color: np.ndarray
    texture: str | None = None


@dataclass(frozen=True, eq=False)
class Part:
    mesh: str
    look: Look
    placement: Pose
    """From the mesh's unit cube, so it holds the size as well as the pose."""


Thing = list[Part]
"""One instance. It is built standing on the origin, with its front towards -y."""


def pose(at: ArrayLike = (0, 0, 0), turn: ArrayLike = (0, 0, 0)) -> Pose:
    """`turn` is in degrees about x, then y, then z."""
    return rigid(Rotation.from_euler("xyz", turn, degrees=True).as_matrix(), at)


def part(
    mesh: str, look: Look, size: ArrayLike, at: ArrayLike = (0, 0, 0), turn: ArrayLike = (0, 0, 0)
) -> Part:
    """`at` is the middle of the shape's underside, about which it turns."""
    extent = np.asarray(size, float)
    return Part(mesh, look, pose(at, turn) @ rigid(np.diag(extent), (0, 0, extent[2] / 2)))


def placed(thing: Thing, new_from_old: Pose) -> Thing:
    return [replace(piece, placement=new_from_old @ piece.placement) for piece in thing]


def corners(thing: Thing) -> np.ndarray:
    return np.concatenate([move(piece.placement, _CUBE) for piece in thing])


class Stock:
    """Meshes and textures by name, and random choices among them."""

    def __init__(
        self, seed: int, mesh_folder: Path | None = None, texture_folder: Path | None = None
    ) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.palette: list[np.ndarray] = []
        """Colours that many things share, so that colour often fails to tell them apart."""
        scans = load_scans(mesh_folder) if mesh_folder else []
        photos = textures.load_textures(texture_folder) if texture_folder else []
        skins = [scan.texture for scan in scans]
        self._families = {
            "scan": skins,
            "photo": photos,
            "surface": [textures.surface(rng) for _ in range(60)],
            "keys": [textures.keys(rng) for _ in range(8)],
            "page": [textures.page(rng) for _ in range(12)],
            "print": [textures.artwork(rng, photos + skins) for _ in range(300)],
        }
        self.textures = {
            f"{family}{number}": image
            for family, images in self._families.items()
            for number, image in enumerate(images)
        }
        self.meshes = basic_meshes(rng) | {f"scan{n}": scan.mesh for n, scan in enumerate(scans)}
        self.scan_sizes = [scan.size for scan in scans]

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def pick(self, options: Sequence[str]) -> str:
        return options[int(self.rng.integers(len(options)))]

    def shape(self, family: str) -> str:
        return f"{family}{self.rng.integers(VARIANTS)}"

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
        if self._families["photo"] and self.chance(0.2 if self.palette else 0.35):
            return self.textured("photo", self.rng.uniform(0.8, 1, 3))
        plain = self.plain(saturation)
        return self.textured("surface", plain.color) if self.chance(0.6) else plain

    def second(self, first: Look) -> Look:
        """The look of another part of the same thing."""
        return first if self.chance(0.45) else self.plain(0.6)
