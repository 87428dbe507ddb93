"""The ray-traced room with walls that are tiled at random, so that a camera can be tracked."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from benchmarks.support import room
from itok_ros.geometry.transforms import invert, look_at, move
from itok_ros.sensors.frame import Frame

CAMERA = room.CAMERA.resized(320, 240)
_TILES = np.random.default_rng(0).integers(30, 230, (64, 64, 64, 3), np.uint8)


def view(degrees: float, drop: float = 0.4, radius: float = 0.6) -> Frame:
    """From a circle about the middle of the room, looking outwards."""
    ahead = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), 0])
    eye = radius * ahead + (-0.4, 0, 1.3)
    pose = look_at(eye, eye + ahead - (0, 0, drop), (0, 0, 1))
    fine = CAMERA.resized(640, 480).rays()
    points = move(pose, fine * room.trace(fine, pose)[1][..., None])
    color = _TILES[tuple(np.moveaxis(((points + 4.03) / 0.17).astype(int), -1, 0))]
    color = cv2.resize(color, CAMERA.size, interpolation=cv2.INTER_AREA)
    return Frame(str(degrees), 0, color, CAMERA, room.trace(CAMERA.rays(), pose)[1], pose)


def wall(seed: int, color: np.ndarray | None = None) -> Frame:
    """Two metres away, with a sensor's noise."""
    random = np.random.default_rng(seed)
    noisy = (128 if color is None else color) + random.normal(0, 3, (240, 320, 3))
    depth = random.normal(2, 0.01, (240, 320)).astype(np.float32)
    return Frame(f"wall{seed}", 0, noisy.clip(0, 255).astype(np.uint8), CAMERA, depth)


def unposed(frames: Iterable[Frame]) -> list[Frame]:
    return [replace(frame, world_from_camera=None) for frame in frames]


def worst_error(placed: Iterable[Frame], truth: Iterable[Frame], scaled: bool = False) -> float:
    """Over the entries of each pose relative to the first: metres, or about radians."""
    ours, true = (np.array([f.world_from_camera for f in frames]) for frames in (placed, truth))
    ours, true = invert(ours[0]) @ ours, invert(true[0]) @ true
    if scaled:
        ours[:, :3, 3] *= np.linalg.norm(true[:, :3, 3]) / np.linalg.norm(ours[:, :3, 3])
    return float(np.abs(ours - true).max())
