"""A folder of real meshes. Its sub-folders say where things stand."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image

from itok_ros.errors import ItokError
from itok_ros.training.simulator.meshes import Mesh
from itok_ros.training.simulator.textures import SIDE
from itok_ros.training.simulator.tops import Top, find_tops

PLACES = ("small", "desk", "chairs", "tables", "sofas", "furniture", "floor", "wall", "ceiling")
LONGEST = 10.0
_Z_UP_FROM_GLTF = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])


@dataclass(frozen=True, eq=False)
class Piece:
    """What is of one material, in its whole model's unit cube."""

    mesh: Mesh
    color: np.ndarray
    texture: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    place: str
    size: np.ndarray
    elevation: float
    pieces: dict[str, Piece]
    """By the name of the piece's mesh and texture."""

    @cached_property
    def tops(self) -> list[Top]:
        faces = [piece.mesh.vertices[piece.mesh.faces] for piece in self.pieces.values()]
        return find_tops((np.concatenate(faces) + np.array([0, 0, 0.5])) * self.size, self.size)


def load_models(folder: Path) -> list[Model]:
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in (".glb", ".obj")]
    if not paths:
        raise ItokError(f"there is no .glb or .obj file under {folder}")
    return [_load(folder, path) for path in paths]


def _load(folder: Path, path: Path) -> Model:
    try:
        scene = trimesh.load_scene(path, process=False)
    except Exception as error:  # trimesh raises whatever its parsers meet
        raise ItokError(f"cannot read the mesh {path}: {error}") from error
    axes = _Z_UP_FROM_GLTF if path.suffix.lower() == ".glb" else np.eye(3)
    found = []
    for node in scene.graph.nodes_geometry:
        transform, key = scene.graph[node]
        if isinstance(mesh := scene.geometry[key], trimesh.Trimesh) and len(mesh.vertices) > 3:
            found.append((mesh, trimesh.transform_points(mesh.vertices, transform) @ axes.T))
    if not found:
        raise ItokError(f"{path} holds no surface")
    points = np.concatenate([vertices for _, vertices in found])
    low, size = points.min(axis=0), np.ptp(points, axis=0).clip(0.001)
    if not size.max() < LONGEST:
        raise ItokError(f"{path} is {size.max():.0f} m long; meshes must be in metres")
    steps = path.relative_to(folder).with_suffix("").parts
    place, name = steps[:2] if steps[0] in PLACES and steps[1:] else ("small", steps[0])
    pieces = {
        f"{path.relative_to(folder)}#{number}": _piece(mesh, vertices - low, size)
        for number, (mesh, vertices) in enumerate(found)
    }
    return Model(name.replace("_", " ").strip("0123456789 "), place, size, low[2], pieces)


def _piece(mesh: trimesh.Trimesh, vertices: np.ndarray, size: np.ndarray) -> Piece:
    faces, uv = np.asarray(mesh.faces), getattr(mesh.visual, "uv", None)
    color, picture = _material(mesh)
    texture = None
    if picture is None or uv is None:
        # A slanted projection, which gives every side of a box some grain.
        uv = vertices @ np.array([[1.3, 0.3], [0.9, -0.9], [0.1, 1.5]])
    else:
        fitted = (min(SIDE, picture.width), min(SIDE, picture.height))
        color, texture = np.ones(3), np.asarray(picture.convert("RGB").resize(fitted))[::-1]
    normals = _corner_normals(vertices, faces) * size
    return Piece(Mesh(vertices / size - 0.5, faces, np.asarray(uv), normals), color, texture)


def _material(mesh: trimesh.Trimesh) -> tuple[np.ndarray, Image.Image | None]:
    if not isinstance(mesh.visual, trimesh.visual.TextureVisuals):
        return np.full(3, 0.7), None
    material = mesh.visual.material
    if isinstance(material, trimesh.visual.material.PBRMaterial):
        # glTF's factors are linear light.
        return (material.main_color[:3] / 255) ** (1 / 2.2), material.baseColorTexture
    return material.main_color[:3] / 255, material.image


def _corner_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Smooth, except at creases."""
    a, b, c = vertices[faces.T]
    flat = np.cross(b - a, c - a)
    smooth = np.stack([np.bincount(faces.ravel(), axis.repeat(3)) for axis in flat.T], axis=1)
    flat, smooth = (
        n / np.linalg.norm(n, axis=1, keepdims=True).clip(1e-12) for n in (flat, smooth)
    )
    gentle = np.einsum("fcx,fx->fc", smooth[faces], flat) > 0.85
    return np.where(gentle[..., None], smooth[faces], flat[:, None]).reshape(-1, 3)
