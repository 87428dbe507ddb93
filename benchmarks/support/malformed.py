"""Seeded damage to valid messages and files, and what the readers make of it."""

import copy
import json
import random
import shutil
import struct
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.support import room
from benchmarks.support.drivers import DRIVERS
from benchmarks.support.messages import (
    OPTICAL,
    camera_info,
    compressed,
    compressed_depth,
    encoded,
    image,
    transform,
    write_bag,
    write_ros1_bag,
)
from itok_ros.errors import ItokError
from itok_ros.sensors.assembler import CameraAssembler, CameraOptions
from itok_ros.sensors.frame import Capture, Frame
from itok_ros.sensors.messages import Message
from itok_ros.sensors.recording import open_recording
from itok_ros.sensors.transform_buffer import TransformBuffer

_CAMERA = room.CAMERA.resized(48, 36)
_INTEGERS = (0, 1, 2, 3, 47, 255, 4096, 65535, 2**31 - 1, 2**32 - 1)
_FLOATS = (0.0, -1.0, 1e-30, 0.5, 7.0, 1e4, 1e30, 1e308, np.nan, np.inf, -np.inf)
_WORDS = (
    *("", "/", "map", "\0", "ä" * 300, "rgb8", "bgra16", "mono16", "nv21", "yuv422", "bayer_rggb8"),
    *("16UC1", "32FC1", "64FC1", "h264", "png", "jpg", "equidistant", "rational_polynomial"),
    *("32FC1; compressedDepth rvl", "16UC1; compressedDepth", "bayer_grbg16; png compressed "),
)
_JSON_VALUES = (None, True, "", "x", [], {}, [[]], [None], 10**400, *_FLOATS)


class Cases:
    def __init__(self, scratch: Path) -> None:
        self._frames, self._work = room.walk(3, _CAMERA), scratch / "damaged"
        self._samples = dict(_write_samples(scratch, self._frames))
        self._colors = _color_messages(self._frames[0])
        self.kinds = [*self._colors, *self._samples]

    def kind_of(self, seed: int) -> str:
        """Files take turns with sets of messages, which are named for their colour image."""
        return random.Random(seed).choice(list(self._samples if seed % 2 else self._colors))

    def undamaged(self, kind: str) -> list[Capture]:
        if kind in self._colors:
            return self._assembled(kind, random.Random(0), damages=0)
        return list(open_recording(_input_in(self._samples[kind][0])))

    def decoded(self, seed: int) -> Iterator[Capture]:
        """Sound frames, until the input ends or is refused. Any other exception is a fault."""
        chance, kind = random.Random(f"damage {seed}"), self.kind_of(seed)
        try:
            if kind in self._colors:
                yield from map(_checked, self._assembled(kind, chance, chance.choice((1, 1, 2, 3))))
            else:
                yield from map(_checked, open_recording(self._damaged_file(kind, chance)))
        except ItokError as error:
            if len(str(error)) < 10:
                raise AssertionError(f"refused without a cause: {error!r}") from error
            raise

    def _assembled(self, kind: str, chance: random.Random, damages: int) -> list[Capture]:
        frame = self._frames[0]
        stamp_ns, millimetres = frame.stamp_ns, room.millimetres(frame.depth)
        depths = [
            image(millimetres, "16UC1", stamp_ns, "depth"),
            image(frame.depth, "32FC1", stamp_ns, "depth"),
            compressed_depth(frame.depth, "png", stamp_ns, "depth"),
            compressed_depth(millimetres, "rvl", stamp_ns, "depth"),
        ]
        messages = [
            copy.deepcopy(self._colors[kind]),
            chance.choice(depths),
            camera_info(_CAMERA, distortion=(-0.1, 0.01, 0, 0, 0)),
            camera_info(_CAMERA, model="equidistant", distortion=(0.3, 0.1, 0, 0)),
            transform("map", OPTICAL, frame.world_from_camera, stamp_ns),
            transform(OPTICAL, "depth", np.eye(4)),
        ]
        for _ in range(damages):
            _damage_field(chance.choices(messages, (4, 4, 2, 2, 1, 1))[0], chance)
        transforms = TransformBuffer()
        assembler = CameraAssembler(CameraOptions(), transforms)
        try:
            assembler.add_image(messages[0])
            assembler.add_depth(messages[1])
            assembler.add_camera_info(messages[2])
            assembler.add_depth_info(messages[3])
            transforms.add(messages[4], static=False)
            transforms.add(messages[5], static=True)
            captures = assembler.poll() + assembler.flush()
        except ItokError as error:
            raise AssertionError("taking in a message must never raise") from error
        if not captures:
            raise ItokError(assembler.problem)
        return captures

    def _damaged_file(self, kind: str, chance: random.Random) -> Path:
        sample, inner = self._samples[kind]
        shutil.rmtree(self._work, ignore_errors=True)
        shutil.copytree(sample, self._work)
        target = chance.choice(sorted(self._work.glob(inner)))
        if target.suffix == ".json" and chance.random() < 0.7:
            target.write_text(json.dumps(_damaged_json(json.loads(target.read_text()), chance)))
        else:
            target.write_bytes(damaged_bytes(target.read_bytes(), chance))
        return _input_in(self._work)


def _color_messages(frame: Frame) -> dict[str, Message]:
    color, stamp_ns = frame.color, frame.stamp_ns
    return {
        "rgb8": image(color, "rgb8", stamp_ns, padding=4),
        "Bayer": image(color[..., 0], "bayer_rggb8", stamp_ns),
        "YUV": image(color[..., :2], "yuv422", stamp_ns),
        "JPEG": compressed(encoded(color, ".jpg"), "rgb8; jpeg compressed bgr8", stamp_ns),
        "PNG": compressed(encoded(color, ".png"), "png", stamp_ns),
    }


def _input_in(folder: Path) -> Path:
    return next(folder.glob("*.avi"), folder)


def damaged_bytes(data: bytes, chance: random.Random) -> bytes:
    out = bytearray(data)
    for _ in range(chance.choice((1, 1, 2, 8))):
        # Headers and footers hold the sizes and offsets, so half of the damage goes there.
        near_edge = chance.choice((1, 1, -1)) * int(chance.expovariate(1 / 60))
        at = chance.choice((near_edge, chance.randrange(len(out) + 1))) % (len(out) + 1)
        span = chance.choice((1, 4, 64, 1024))
        match chance.randrange(6):
            case 0:
                del out[at:]
            case 1:
                del out[at : at + span]
            case 2:
                out[at:at] = chance.randbytes(span)
            case 3:
                out[at : at + span] = bytes(span)
            case 4:
                out[at : at + 4] = struct.pack(chance.choice("<>") + "I", chance.choice(_INTEGERS))
            case 5:
                out[at : at + 1] = chance.randbytes(1)
    return bytes(out)


def _damage_field(message: Message, chance: random.Random) -> None:
    names = [field.name for field in fields(message) if field.name != "__msgtype__"]
    name = chance.choice(names + ["data"] * 3 * ("data" in names))
    value = getattr(message, name)
    if is_dataclass(value):
        _damage_field(value, chance)
    elif name == "data":
        message.data = np.frombuffer(damaged_bytes(value.tobytes(), chance), np.uint8)
    elif isinstance(value, np.ndarray):
        value = np.resize(value, chance.randint(1, 20)) if name == "d" else value.copy()
        value[chance.randrange(len(value))] = chance.choice(_FLOATS)
        setattr(message, name, value)
    else:
        choices = {int: _INTEGERS, float: _FLOATS, str: _WORDS, bool: (True,)}[type(value)]
        setattr(message, name, chance.choice(choices))


def _damaged_json(value: object, chance: random.Random) -> object:
    if not isinstance(value, list | dict) or chance.random() < 0.2:
        return chance.choice(_JSON_VALUES)
    value = copy.copy(value)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.1:
        del value[key]
    else:
        value[key] = _damaged_json(value[key], chance)
    return value


def _checked(capture: Capture) -> Capture:
    preview, frame = capture.preview(), capture.load()
    assert (preview.dtype, preview.ndim) == (np.uint8, 2)
    assert (frame.color.dtype, frame.color.shape[2:]) == (np.uint8, (3,))
    if frame.depth is not None:
        assert frame.depth.dtype == np.float32
        assert np.isfinite(frame.depth).all()
        assert frame.depth.min() >= 0
    if frame.world_from_camera is not None:
        assert np.isfinite(frame.world_from_camera).all()
        assert abs(np.linalg.det(frame.world_from_camera) - 1) < 0.1
    assert frame.to_source(np.zeros(frame.size[::-1], np.uint16)).shape == frame.size[::-1]
    return capture


def _write_samples(scratch: Path, frames: list) -> Iterator[tuple[str, tuple[Path, str]]]:
    """For each kind, a folder and the pattern of the files in it to damage."""

    def folder_with(name: str, write: Callable[[Path], object]) -> Path:
        (scratch / name).mkdir()
        write(scratch / name)
        return scratch / name

    def write_photos(folder: Path) -> None:
        for suffix in ("jpg", "jpeg", "tif", "webp", "bmp", "ppm"):
            cv2.imwrite(str(folder / f"{suffix}.{suffix}"), frames[0].color)

    scene = room.write_scene_folder(scratch / "scene", frames)
    yield "scene.json", (scene, "scene.json")
    yield "scene image", (scene, "*/*.png")
    yield "photo", (folder_with("photos", write_photos), "*")
    yield "TUM list", (room.write_tum_folder(scratch / "tum", frames), "*.txt")
    yield "video", (folder_with("video", lambda f: room.write_video(f / "a.avi", frames)), "*")
    events = list(DRIVERS["realsense"].publish(frames))
    for storage, packing in (
        ("mcap", ""),
        ("mcap", "storage"),
        ("sqlite3", ""),
        ("sqlite3", "file"),
    ):
        name = f"{storage} {packing and 'zstd'}".strip()
        yield name, (write_bag(scratch / name, events, storage, packing), "*")
    for packing in ("", "bz2", "lz4"):
        name = f"ROS 1 {packing}".strip()
        (scratch / name).mkdir()
        yield name, (write_ros1_bag(scratch / name / "a.bag", events, packing).parent, "*")
