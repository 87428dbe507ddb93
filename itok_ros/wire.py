"""Arrays as standard messages, of rclpy's classes or of those that rosbags makes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from itok_ros.geometry.transforms import Pose, quaternion_xyzw


class Wire:
    def __init__(self, kind: Callable[[str], Any]) -> None:
        """`kind` gives the class for a name such as `std_msgs/msg/Header`."""
        self.kind = kind

    def time(self, stamp_ns: int) -> Any:
        seconds, rest = divmod(int(stamp_ns), 10**9)
        return self.kind("builtin_interfaces/msg/Time")(sec=seconds, nanosec=rest)

    def header(self, stamp_ns: int, frame_id: str) -> Any:
        return self.kind("std_msgs/msg/Header")(stamp=self.time(stamp_ns), frame_id=frame_id)

    def point(self, xyz: ArrayLike) -> Any:
        return self._numbers("geometry_msgs/msg/Point", xyz)

    def vector(self, xyz: ArrayLike) -> Any:
        return self._numbers("geometry_msgs/msg/Vector3", xyz)

    def pose(self, matrix: Pose) -> Any:
        turn = self._numbers("geometry_msgs/msg/Quaternion", quaternion_xyzw(matrix))
        return self.kind("geometry_msgs/msg/Pose")(
            position=self.point(matrix[:3, 3]), orientation=turn
        )

    def transform(self, parent: Any, child: str, placed: Any) -> Any:
        """From a header and a pose message."""
        shift = self.vector([placed.position.x, placed.position.y, placed.position.z])
        motion = self.kind("geometry_msgs/msg/Transform")(
            translation=shift, rotation=placed.orientation
        )
        stamped = self.kind("geometry_msgs/msg/TransformStamped")
        return stamped(header=parent, child_frame_id=child, transform=motion)

    def _numbers(self, name: str, values: ArrayLike) -> Any:
        return self.kind(name)(
            **dict(zip("xyzw", np.asarray(values, float).tolist(), strict=False))
        )
