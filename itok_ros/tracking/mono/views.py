"""What the colour tracker keeps of a frame, and of two frames that see the same things."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from jaxtyping import Float, Integer

from itok_ros.geometry.transforms import Points, Pose
from itok_ros.sensors.frame import Depth, Frame
from itok_ros.tracking.features import Features
from itok_ros.tracking.snapshot import MAX_DEPTH, Snapshot

Guess = Callable[[Frame], Depth]
"""Depth from one view, in roughly metres."""

PIXELS = 640 * 480
MOST_FEATURES = 3000


@dataclass(eq=False)
class Station:
    """A view, with the unknowns that are adjusted."""

    number: int
    features: Features
    """At their guessed depths, through the camera that was stated or assumed."""
    pixel: float
    """The angle of one pixel."""
    normals: Points
    is_blank: bool
    log_depths: Float[np.ndarray, "n"]
    log_scale: float = 0.0
    """By how much the guess falls short."""
    segment: int = 0
    world_from_camera: Pose = field(default_factory=lambda: np.eye(4))

    @classmethod
    def of(cls, number: int, frame: Frame, guess: Guess) -> "Station":
        frame = frame.fitted(round(max(frame.size) * (PIXELS / np.prod(frame.size)) ** 0.5))
        assert frame.camera
        depth = guess(frame).clip(max=0.99 * MAX_DEPTH)
        seen = Snapshot.of(replace(frame, depth=depth), PIXELS, MOST_FEATURES)
        normals, log_depths = seen.normals[seen.samples], np.log(seen.features.points[:, 2])
        return cls(number, seen.features, 1 / frame.camera.fx, normals, seen.is_blank(), log_depths)

    def rays(self, which: np.ndarray, zoom: float) -> Points:
        """Each feature's point at depth 1, if the focal length is `zoom` times that assumed."""
        points = self.features.points[which]
        return points / (points[:, 2:] * (zoom, zoom, 1))

    def points(self, which: np.ndarray, zoom: float) -> Points:
        return self.rays(which, zoom) * np.exp(self.log_depths[which, None])

    def shortfall(self) -> Float[np.ndarray, "n"]:
        """The logarithm of each depth over its guess."""
        return self.log_depths - np.log(self.features.points[:, 2])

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
