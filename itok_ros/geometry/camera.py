"""The pinhole camera. Pixel centres lie on whole numbers, as in OpenCV and `CameraInfo`."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from itok_ros.errors import ItokError
from itok_ros.geometry.transforms import Points


@dataclass(frozen=True)
class Camera:
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    def __post_init__(self) -> None:
        intrinsics = [self.fx, self.fy, self.cx, self.cy]
        if not (np.isfinite(intrinsics).all() and self.fx > 0 and self.fy > 0):
            raise ItokError(f"intrinsics fx, fy, cx, cy = {intrinsics} are not a calibration")

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def matrix(self) -> Float[np.ndarray, "3 3"]:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    def resized(self, width: int, height: int) -> "Camera":
        across, down = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * across - 0.5, (self.cy + 0.5) * down - 0.5
        return Camera(width, height, self.fx * across, self.fy * down, cx, cy)

    def turned(self) -> "Camera":
        """The camera of the image after one `np.rot90`."""
        return Camera(self.height, self.width, self.fy, self.fx, self.cy, self.width - 1 - self.cx)

    def rays(self) -> Float[np.ndarray, "height width 3"]:
        """Each pixel's point at depth 1."""
        rays = np.ones((self.height, self.width, 3), np.float32)
        rays[..., 0] = (np.arange(self.width) - self.cx) / self.fx
        rays[..., 1] = (np.arange(self.height)[:, None] - self.cy) / self.fy
        return rays

    def project(self, points: Points) -> Float[np.ndarray, "*n 2"]:
        """Column and row. Points behind the camera land far outside the image."""
        depth = points[..., 2:]
        pixels = points[..., :2] / depth.clip(1e-6) * (self.fx, self.fy) + (self.cx, self.cy)
        return np.where(depth > 1e-6, pixels, -1e6)
