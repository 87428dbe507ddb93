"""What the colour tracker keeps of a frame, and of two frames that see the same things."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
import torch
from jaxtyping import Float, Integer
from scipy.spatial import KDTree

from itok_ros.geometry.point_maps import surface_normals
from itok_ros.geometry.transforms import Points, Pose
from itok_ros.sensors.frame import Depth, Frame
from itok_ros.tracking.features import Features
from itok_ros.tracking.snapshot import Snapshot

Guess = Callable[[Frame], Depth]
"""Depth from one view, in roughly metres."""

SIDE = 640
MOST_FEATURES = 3000
NORMALS_SIZE = 96, 72


@dataclass(eq=False)
class Station:
    """A view, with the unknowns that are adjusted."""

    number: int
    features: Features
    """At depth 1, through the camera that was stated or assumed."""
    pixel: float
    """The angle of one pixel."""
    is_blank: bool
    log_depths: Float[np.ndarray, "n"]
    log_guesses: Float[np.ndarray, "n"]
    """Zero unless its depth was guessed."""
    normals: Points | None = None
    """Likewise."""
    log_scale: float = 0.0
    """By how much the guess falls short."""
    segment: int = 0
    world_from_camera: Pose = field(default_factory=lambda: np.eye(4))

    @classmethod
    def of(cls, number: int, frame: Frame) -> "Station":
        assert frame.camera
        flat = replace(frame, depth=np.ones(frame.size[::-1], np.float32))
        seen = Snapshot.of(flat, SIDE**2, MOST_FEATURES)
        zeros = np.zeros(len(seen.features.points))
        return cls(number, seen.features, 1 / frame.camera.fx, seen.is_blank(), zeros.copy(), zeros)

    @property
    def is_guessed(self) -> bool:
        return self.normals is not None

    def lean_on(self, frame: Frame, guess: Guess) -> None:
        assert frame.camera
        depth = guess(frame)
        columns, rows = frame.camera.project(self.features.points).round().astype(int).T
        self.log_guesses = np.log(depth[rows, columns].clip(1e-3), dtype=float)
        self.log_depths = self.log_guesses.copy()
        small = cv2.resize(depth, NORMALS_SIZE, interpolation=cv2.INTER_AREA)
        rays = frame.camera.resized(*NORMALS_SIZE).rays()
        normals = surface_normals(torch.from_numpy(small), torch.from_numpy(rays))
        self.normals = normals.numpy()[1::3, 1::3].reshape(-1, 3)

    def spread_depths(self, known: np.ndarray) -> None:
        """Other features take the error of the guess from their nearest known neighbours."""
        others = np.setdiff1d(np.arange(len(self.log_depths)), known)
        nearest = KDTree(self.features.points[known]).query(self.features.points[others], 5)[1]
        shortfall = np.median(self.shortfall()[known[nearest]], axis=1)
        self.log_depths[others] = self.log_guesses[others] + shortfall

    def rays(self, which: np.ndarray, zoom: float) -> Points:
        """Each feature's point at depth 1, if the focal length is `zoom` times that assumed."""
        return self.features.points[which] / (zoom, zoom, 1)

    def points(self, which: np.ndarray, zoom: float) -> Points:
        return self.rays(which, zoom) * np.exp(self.log_depths[which, None])

    def shortfall(self) -> Float[np.ndarray, "n"]:
        """The logarithm of each depth over its guess."""
        return self.log_depths - self.log_guesses

    def rescale(self, log_factor: float) -> None:
        self.log_depths = self.log_depths + log_factor
        self.log_scale += log_factor


@dataclass(frozen=True, eq=False)
class Link:
    """Features of two stations that are the same points."""

    new: Station
    old: Station
    ours: Integer[np.ndarray, "n"]
    theirs: Integer[np.ndarray, "n"]

    def __len__(self) -> int:
        return len(self.ours)

    def only(self, kept: np.ndarray | slice) -> "Link":
        return Link(self.new, self.old, self.ours[kept], self.theirs[kept])

    def reversed(self) -> "Link":
        return Link(self.old, self.new, self.theirs, self.ours)
