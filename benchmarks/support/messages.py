"""Camera and TF messages, and bags of them, made without ROS."""

import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores

from itok_ros.geometry.camera import Camera
from itok_ros.geometry.transforms import Pose, quaternion_xyzw
from itok_ros.sensors.bags.serialization import typestore
from itok_ros.sensors.messages import SECOND, TF_TYPE, Message

STORE = typestore(Stores.ROS2_JAZZY)
OPTICAL = "camera_optical_frame"


class Event(NamedTuple):
    topic: str
    message: Message
    time_ns: int


def build(kind: str, *fields: object) -> Message:
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def header(stamp_ns: int, frame: str) -> Message:
    return build(
        "std_msgs/Header", build("builtin_interfaces/Time", *divmod(stamp_ns, SECOND)), frame
    )


def image(
    pixels: np.ndarray,
    encoding: str,
    stamp_ns: int = SECOND,
    frame: str = OPTICAL,
    padding: int = 0,
) -> Message:
    height, width = pixels.shape[:2]
    rows = np.ascontiguousarray(pixels).reshape(height, -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    layout = height, width, encoding, int(pixels.dtype.byteorder == ">"), rows.shape[1]
    return build("sensor_msgs/Image", header(stamp_ns, frame), *layout, rows.ravel())


def compressed(data: bytes, kind: str, stamp_ns: int = SECOND, frame: str = OPTICAL) -> Message:
    payload = np.frombuffer(data, np.uint8)
    return build("sensor_msgs/CompressedImage", header(stamp_ns, frame), kind, payload)


def encoded(pixels: np.ndarray, suffix: str) -> bytes:
    """Colour must be BGR."""
    return cv2.imencode(suffix, pixels)[1].tobytes()


def compressed_depth(
    depth: np.ndarray, codec: str, stamp_ns: int = SECOND, frame: str = OPTICAL
) -> Message:
    """uint16 as it is, floats as inverse depth, with the transport's default quantisation."""
    a, b, encoding = 0.0, 0.0, "16UC1"
    if depth.dtype.kind == "f":
        a, b, encoding = 100 * 101, 1 - 100 * 101 / 10, "32FC1"
        depth = np.where(depth > 0, a / depth.clip(0.2) + b, 0).astype(np.uint16)
    payload = rvl(depth) if codec == "rvl" else encoded(depth, ".png")
    kind = f"{encoding}; compressedDepth {codec}".strip()
    return compressed(struct.pack("<iff", 0, a, b) + payload, kind, stamp_ns, frame)


def rvl(depth: np.ndarray) -> bytes:
    """The plain twin of the decoder: one pixel at a time."""
    numbers, filled_at, previous = [0, 0], 1, 0
    for value in depth.ravel().tolist():
        if value:
            step, previous = value - previous, value
            numbers[filled_at] += 1
            numbers.append(2 * step if step >= 0 else -2 * step - 1)
        elif numbers[filled_at]:
            numbers += [1, 0]
            filled_at = len(numbers) - 1
        else:
            numbers[filled_at - 1] += 1
    digits = ""
    for number in numbers:
        *low, high = (int(digit) for digit in reversed(f"{number:o}"))
        digits += "".join(f"{digit + 8:x}" for digit in low) + str(high)
    words = np.frombuffer(bytes.fromhex(digits + "0" * (-len(digits) % 8)), ">u4")
    return struct.pack("<II", *depth.shape[::-1]) + words.astype("<u4").tobytes()


def camera_info(
    camera: Camera,
    stamp_ns: int = SECOND,
    frame: str = OPTICAL,
    model: str = "plumb_bob",
    distortion: Sequence[float] = (0.0,) * 5,
) -> Message:
    projection = np.hstack([camera.matrix, np.zeros((3, 1))])
    matrices = np.array(distortion), camera.matrix.ravel(), np.eye(3).ravel(), projection.ravel()
    whole = 0, 0, build("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    layout = header(stamp_ns, frame), camera.height, camera.width, model
    return build("sensor_msgs/CameraInfo", *layout, *matrices, *whole)


def transform(parent: str, child: str, parent_from_child: Pose, stamp_ns: int = 0) -> Message:
    shift = build("geometry_msgs/Vector3", *parent_from_child[:3, 3].tolist())
    turn = build("geometry_msgs/Quaternion", *quaternion_xyzw(parent_from_child).tolist())
    motion = build("geometry_msgs/Transform", shift, turn)
    return build("geometry_msgs/TransformStamped", header(stamp_ns, parent), child, motion)


def tf(*transforms: Message) -> Message:
    return STORE.types[TF_TYPE](list(transforms))


def serialised(message: Message) -> bytes:
    return bytes(STORE.serialize_cdr(message, message.__msgtype__))


def write_bag(
    folder: Path, events: Iterable[Event], storage: str = "mcap", compression: str = ""
) -> Path:
    """`compression` is `file`, `message` or `storage`. An event may hold bytes for a message."""
    writer = rosbag2.Writer(
        folder, version=9, storage_plugin=rosbag2.StoragePlugin[storage.upper()]
    )
    if compression:
        mode = rosbag2.CompressionMode[compression.upper()]
        writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for topic, message, time_ns in events:
            if topic not in connections:
                kind = message.__msgtype__
                connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
            data = message if isinstance(message, bytes) else serialised(message)
            writer.write(connections[topic], time_ns, data)
    return folder


def write_ros1_bag(path: Path, events: Iterable[Event], compression: str = "") -> Path:
    """`compression` is `bz2` or `lz4`."""
    store = typestore(Stores.ROS1_NOETIC)
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = 1 << 17
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression.upper()])
    with writer:
        connections = {}
        for topic, message, time_ns in events:
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(connections[topic], time_ns, STORE.cdr_to_ros1(serialised(message), kind))
    return path
