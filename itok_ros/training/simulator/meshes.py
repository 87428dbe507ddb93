"""The shapes that things are built from. Each fills the cube from -0.5 to 0.5."""

from dataclasses import dataclass
from itertools import product

import numpy as np

VARIANTS = 8
"""How many there are of each random shape: `vase0` to `vase7`."""


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: np.ndarray
    faces: np.ndarray
    uv: np.ndarray
    normals: np.ndarray | None = None
    """For each corner of each face. Without them, the mesh is smooth."""


def _grid(steps: int) -> np.ndarray:
    return np.stack(np.meshgrid(*[np.linspace(0, 1, steps + 1)] * 2, indexing="ij"), axis=-1)


def _stitch(sheets: list[np.ndarray], uvs: list[np.ndarray]) -> Mesh:
    faces, start = [], 0
    for sheet in sheets:
        index = start + np.arange(sheet[..., 0].size).reshape(sheet.shape[:2])
        a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
        faces += [np.stack(corners, -1).reshape(-1, 3) for corners in ((a, b, c), (a, c, d))]
        start += index.size
    vertices = np.concatenate([sheet.reshape(-1, 3) for sheet in sheets])
    uv = np.concatenate([sheet.reshape(-1, 2) for sheet in uvs])
    return Mesh(_fill_cube(vertices), np.concatenate(faces), uv)


def _fill_cube(vertices: np.ndarray) -> np.ndarray:
    return (vertices - vertices.min(0)) / np.ptp(vertices, axis=0) - 0.5


def _box(steps: int, repeat: float = 1, power: float = np.inf, atlas: bool = False) -> Mesh:
    """A finite `power` rounds the edges. With `atlas`, each side has a print of its own."""
    grid, sheets, uvs = _grid(steps), [], []
    for axis, side in product(range(3), range(2)):
        flat = (grid if side else grid[..., ::-1]) - 0.5
        sheet = np.roll(np.dstack([flat, np.full(grid.shape[:2], side - 0.5)]), axis, axis=-1)
        sheets.append(sheet / np.linalg.norm(sheet, ord=power, axis=-1, keepdims=True))
        uvs.append((grid + np.array([axis, side])) / (3, 2) if atlas else grid * repeat)
    return _stitch(sheets, uvs)


def _lathe(*profiles: list[tuple[float, float]]) -> Mesh:
    """Each profile is radius and height from the bottom up; edges between profiles are sharp."""
    angles = np.linspace(0, 2 * np.pi, 21)[:, None]
    sheets, uvs = [], []
    for radius, height in (np.array(profile).T for profile in profiles):
        radius = radius.clip(1e-3)
        sheet = np.dstack([radius * np.cos(angles), radius * np.sin(angles), height + 0 * angles])
        wrapped = np.dstack([angles / (2 * np.pi) + 0 * height, sheet[..., 2]])
        sheets.append(sheet)
        uvs.append(wrapped if np.ptp(height) else sheet[..., :2] / 4 + 0.5)
    return _stitch(sheets, uvs)


def _solid(profile: list[tuple[float, float]]) -> Mesh:
    return _lathe([(0, 0), profile[0]], profile, [profile[-1], (0, 1)])


def _hollow(profile: list[tuple[float, float]]) -> Mesh:
    inner = [(radius * 0.92, max(height, 0.06)) for radius, height in reversed(profile)]
    return _lathe([(0, 0), profile[0]], [*profile, inner[0]], [*inner, (0, 0.06)])


def _lump(rng: np.random.Generator) -> Mesh:
    base = _box(9, power=rng.uniform(2, 4), atlas=True)
    waves = rng.normal(size=(3, 12)) * rng.uniform(4, 12)
    swell = 1 + 0.04 * np.sin(base.vertices @ waves + rng.uniform(0, 6, 12)).sum(1, keepdims=True)
    return Mesh(_fill_cube(base.vertices * swell), base.faces, base.uv)


def basic_meshes(rng: np.random.Generator) -> dict[str, Mesh]:
    arc = np.linspace(0, np.pi, 9)
    heights = np.linspace(0, 1, 9)
    meshes = {
        "box": _box(1),
        "carton": _box(1, atlas=True),
        # Lighting is per vertex, so large surfaces need many.
        "slab": _box(8, repeat=2),
        "wall": _box(14, repeat=4),
        "rounded": _box(6, power=12),
        "pillow": _box(6, power=4),
        "leaf": _box(2, power=2),
        "ball": _box(5, power=2),
        "cylinder": _solid([(1, 0), (1, 1)]),
        "cone": _solid([(1, 0), (0.55, 1)]),
        "ring": _lathe([(1 + 0.2 * np.sin(2 * a), 0.5 - 0.5 * np.cos(2 * a)) for a in arc]),
    }
    for variant in range(VARIANTS):
        foot, shoulder = rng.uniform(0.4, 1), rng.uniform(0.5, 0.75)
        bulge = 1 + 0.45 * np.sin(heights * rng.uniform(3, 7) + rng.uniform(-1, 1))
        flare = foot + (1 - foot) * np.sqrt(heights)
        meshes[f"cup{variant}"] = _hollow(list(zip(flare, heights, strict=True)))
        meshes[f"vase{variant}"] = _solid(list(zip(bulge, heights, strict=True)))
        meshes[f"bottle{variant}"] = _solid(
            [(1, 0), (1, shoulder - 0.05), (0.9, shoulder), (0.35, shoulder + 0.18), (0.35, 1)]
        )
        meshes[f"lump{variant}"] = _lump(rng)
    return meshes
