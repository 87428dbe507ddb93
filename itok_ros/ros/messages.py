"""Arrays to and from the standard ROS messages."""

from array import array
from functools import cache
from importlib import import_module

import cv2
import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs import msg as geometry
from numpy.typing import ArrayLike
from sensor_msgs.msg import CompressedImage, Image, PointCloud2, PointField
from std_msgs.msg import Header

from itok_ros.errors import ItokError
from itok_ros.geometry.transforms import Points, Pose, from_quaternion
from itok_ros.wire import Wire

_ENCODINGS = {"uint8": "rgb8", "uint16": "16UC1", "int32": "32SC1", "float32": "32FC1"}
_CLOUD_POINT = np.dtype([("xyz", "<f4", 3), ("bgra", "u1", 4), ("id", "<u4")])
_CLOUD_FIELDS = [
    PointField(name=name, offset=4 * index, count=1, datatype=PointField.FLOAT32)
    for index, name in enumerate(["x", "y", "z", "rgb"])
] + [PointField(name="id", offset=16, count=1, datatype=PointField.UINT32)]


@cache
def generated(name: str) -> type:
    package, _, kind = name.split("/")
    return getattr(import_module(f"{package}.msg"), kind)


_WIRE = Wire(generated)
time, header, point, vector = _WIRE.time, _WIRE.header, _WIRE.point, _WIRE.vector
pose, transform = _WIRE.pose, _WIRE.transform


def octets(data: bytes | np.ndarray) -> array:
    """rclpy takes an `array` as it is, and checks anything else one element at a time."""
    return array("B", data if isinstance(data, bytes) else data.tobytes())


def floats(values: ArrayLike) -> array:
    return array("f", np.asarray(values, np.float32).tobytes())


def image(stamped: Header, pixels: np.ndarray) -> Image:
    height, width = pixels.shape[:2]
    return Image(
        header=stamped,
        height=height,
        width=width,
        encoding=_ENCODINGS[pixels.dtype.name],
        step=pixels.nbytes // height,
        data=octets(pixels),
    )


def png(stamped: Header, grey: np.ndarray) -> CompressedImage:
    return CompressedImage(header=stamped, format="png", data=octets(cv2.imencode(".png", grey)[1]))


def cloud(stamped: Header, points: Points, colors: np.ndarray, ids: ArrayLike) -> PointCloud2:
    packed = np.zeros(len(points), _CLOUD_POINT)
    packed["xyz"], packed["bgra"][:, :3], packed["id"] = points, colors[:, ::-1], ids
    return PointCloud2(
        header=stamped,
        height=1,
        width=len(packed),
        fields=_CLOUD_FIELDS,
        point_step=packed.itemsize,
        row_step=packed.nbytes,
        data=octets(packed),
        is_dense=True,
    )


def nanoseconds(stamp: Time) -> int:
    return stamp.sec * 10**9 + stamp.nanosec


def xyz(message: geometry.Point | geometry.Vector3) -> np.ndarray:
    return np.array([message.x, message.y, message.z])


def matrix(message: geometry.Pose) -> Pose:
    turn = message.orientation
    xyzw, position = np.array([turn.x, turn.y, turn.z, turn.w]), xyz(message.position)
    if not (np.isfinite(position).all() and abs(np.linalg.norm(xyzw) - 1) < 0.01):
        raise ItokError(f"a pose needs a finite position and a unit quaternion: {position}, {xyzw}")
    return from_quaternion(position, xyzw)
