"""Posed RGB-D frames, published as each camera's driver would publish them by default."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.support.messages import Event, camera_info, image, tf, transform
from benchmarks.support.room import millimetres
from itok_ros.geometry.camera import Camera
from itok_ros.geometry.transforms import Pose, invert, rigid
from itok_ros.sensors.frame import Frame
from itok_ros.sensors.messages import SECOND
from itok_ros.sensors.options import FROM_BODY
from itok_ros.sensors.placement import BODY_FROM_OPTICAL
from itok_ros.sensors.registration import register, resample

MAP_FROM_ODOM = rigid(Rotation.from_euler("z", 0.4).as_matrix(), (1.0, -2.0, 0.0))
_TF_DELAY_NS = SECOND // 20
_POST_DATING_NS = SECOND // 2
_LOCALISER_EVERY = 10
_CHANNELS = {"rgb8": [0, 1, 2], "bgr8": [2, 1, 0], "bgra8": [2, 1, 0, 3]}


@dataclass(frozen=True)
class Driver:
    image: str
    camera_info: str
    depth: str
    depth_info: str
    frame: str
    encoding: str = "rgb8"
    no_depth: tuple[float, ...] = ()
    """What stands for no measurement, if depth is in floats."""
    depth_frame: str = ""
    """If depth is not aligned. Its camera then has a wider lens, beside the colour camera."""
    baseline: float = 0.0
    skew_ns: int = 0
    distortion: tuple[float, ...] = (0.0,) * 5
    info_every: int = 1
    optical_frame: str = ""
    """What a reader has to be told."""

    def publish(self, frames: Iterable[Frame]) -> Iterator[Event]:
        """The camera rides on `base_link`, under a slow and post-dated `map` -> `odom`."""
        for index, frame in enumerate(frames):
            stamp_ns = frame.stamp_ns
            if index == 0:
                yield Event("/tf_static", tf(*self._mounts()), stamp_ns)
            if index % _LOCALISER_EVERY == 0:
                correction = transform("map", "odom", MAP_FROM_ODOM, stamp_ns + _POST_DATING_NS)
                yield Event("/tf", tf(correction), stamp_ns)
            yield from self._pictures(frame, with_info=index % self.info_every == 0)
            # The recording says nothing of the camera between frames, so it rests meanwhile.
            pose = invert(MAP_FROM_ODOM) @ frame.world_from_camera @ invert(BODY_FROM_OPTICAL)
            for at_ns in sorted({stamp_ns, stamp_ns + self.skew_ns}):
                odometry = transform("odom", "base_link", pose, at_ns)
                yield Event("/tf", tf(odometry), at_ns + _TF_DELAY_NS)

    @property
    def _color_from_depth(self) -> Pose:
        return rigid(np.eye(3), (self.baseline, 0, 0))

    def _mounts(self) -> Iterator[object]:
        yield transform(
            "base_link", self.frame, np.eye(4) if self.optical_frame else BODY_FROM_OPTICAL
        )
        if self.depth_frame:
            yield transform(
                "base_link", self.depth_frame, BODY_FROM_OPTICAL @ self._color_from_depth
            )

    def _pictures(self, frame: Frame, with_info: bool) -> Iterator[Event]:
        color, depth, camera = frame.color, frame.depth, frame.camera
        stamp_ns, depth_ns = frame.stamp_ns, frame.stamp_ns + self.skew_ns
        depth_camera, depth_frame = camera, self.depth_frame or self.frame
        if self.depth_frame:
            depth_camera = _wider(camera)
            depth = register(depth, camera, depth_camera, invert(self._color_from_depth))
        if any(self.distortion):
            color, depth = _distorted(color, depth, camera, self.distortion)
        lens = "rational_polynomial" if len(self.distortion) == 8 else "plumb_bob", self.distortion
        if with_info:
            yield Event(
                self.camera_info, camera_info(camera, stamp_ns, self.frame, *lens), stamp_ns
            )
        if with_info and self.depth_info != self.camera_info:
            info = camera_info(depth_camera, depth_ns, depth_frame, *lens)
            yield Event(self.depth_info, info, depth_ns)
        pixels = cv2.cvtColor(color, cv2.COLOR_RGB2RGBA)[..., _CHANNELS[self.encoding]]
        yield Event(self.image, image(pixels, self.encoding, stamp_ns, self.frame), stamp_ns)
        if self.no_depth:
            gaps = np.resize(np.float32(self.no_depth), depth.shape)
            message = image(np.where(depth > 0, depth, gaps), "32FC1", depth_ns, depth_frame)
        else:
            message = image(millimetres(depth), "16UC1", depth_ns, depth_frame)
        yield Event(self.depth, message, depth_ns)


def _wider(camera: Camera) -> Camera:
    coarser = replace(camera, fx=0.8 * camera.fx, fy=0.8 * camera.fy)
    return coarser.resized(round(1.1 * camera.width), round(1.1 * camera.height))


def _distorted(
    color: np.ndarray, depth: np.ndarray, camera: Camera, distortion: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    grid = camera.project(camera.rays()).astype(np.float32).reshape(-1, 1, 2)
    seen = cv2.undistortPoints(grid, camera.matrix, np.array(distortion), P=camera.matrix)
    seen = seen.reshape(*depth.shape, 2)
    return (
        cv2.remap(color, seen, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE),
        resample(depth, *cv2.split(seen)),
    )


DRIVERS = {
    "realsense": Driver(
        "/camera/camera/color/image_raw",
        "/camera/camera/color/camera_info",
        "/camera/camera/depth/image_rect_raw",
        "/camera/camera/depth/camera_info",
        "camera_color_optical_frame",
        depth_frame="camera_depth_optical_frame",
        baseline=0.015,
        skew_ns=13_000_000,
    ),
    "zed": Driver(
        "/zed/zed_node/rgb/color/rect/image",
        "/zed/zed_node/rgb/color/rect/camera_info",
        "/zed/zed_node/depth/depth_registered",
        "/zed/zed_node/depth/camera_info",
        "zed_left_camera_optical_frame",
        encoding="bgra8",
        no_depth=(np.nan, np.inf, -np.inf),
    ),
    "oak": Driver(
        "/oak/rgb/image_raw",
        "/oak/rgb/camera_info",
        "/oak/stereo/image_raw",
        "/oak/stereo/camera_info",
        "oak_rgb_camera_optical_frame",
        encoding="bgr8",
        skew_ns=4_000_000,
        distortion=(0.4, -0.1, 0.001, -0.001, 0.01, 0.5, -0.08, 0.01),
    ),
    "orbbec": Driver(
        "/camera/color/image_raw",
        "/camera/color/camera_info",
        "/camera/depth/image_raw",
        "/camera/depth/camera_info",
        "camera_color_optical_frame",
        depth_frame="camera_depth_optical_frame",
        baseline=-0.024,
        info_every=7,
    ),
    "gazebo": Driver(
        "/rgbd_camera/image",
        "/rgbd_camera/camera_info",
        "/rgbd_camera/depth_image",
        "/rgbd_camera/camera_info",
        "robot/camera_link/rgbd_camera",
        no_depth=(np.inf,),
        optical_frame=FROM_BODY,
    ),
}
