"""A ray-traced room, whose depth and colour are known exactly from any camera."""

import json
from pathlib import Path

import cv2
import numpy as np

from itok_ros.geometry.camera import Camera
from itok_ros.geometry.transforms import Pose, look_at, quaternion_xyzw
from itok_ros.sensors.frame import Frame
from itok_ros.sensors.messages import SECOND

CAMERA = Camera(160, 120, 130.0, 130.0, 79.5, 59.5)
START_NS = 1000 * SECOND
INTERVAL_NS = SECOND // 10

_WALLS = np.array([[-3.0, -2.5, 0.0], [3.0, 2.5, 2.5]])
_PANEL_X, _PANEL_CENTRE, _PANEL_HALF = 1.2, (0.0, 1.0), 0.25


def pose_at(stamp_ns: int) -> Pose:
    """A camera that moves at 0.5 m/s and pans at about 15 degrees a second."""
    seconds = (stamp_ns - START_NS) / SECOND
    eye = np.array([0.0, 0.5 * seconds - 0.2, 1.1])
    return look_at(eye, np.array([2.0, -0.05 * seconds, 0.9]), (0, 0, 1))


def trace(rays: np.ndarray, world_from_camera: Pose) -> tuple[np.ndarray, np.ndarray]:
    """Colour and depth along rays whose z is 1."""
    eye, directions = world_from_camera[:3, 3], rays @ world_from_camera[:3, :3].T + 1e-12
    depth = ((np.where(directions > 0, _WALLS[1], _WALLS[0]) - eye) / directions).min(axis=-1)
    to_panel = (_PANEL_X - eye[0]) / directions[..., 0]
    on_plane = (eye + directions * to_panel[..., None])[..., 1:]
    on_panel = (np.abs(on_plane - _PANEL_CENTRE) < _PANEL_HALF).all(axis=-1) & (to_panel > 0)
    depth = np.where(on_panel, to_panel, depth)
    points = eye + directions * depth[..., None]
    color = (150, 120, 80) + 70 * np.sin(2 * points + points[..., ::-1])
    return color.round().astype(np.uint8), depth.astype(np.float32)


def frame_at(stamp_ns: int, camera: Camera = CAMERA) -> Frame:
    color, depth = trace(camera.rays(), pose_at(stamp_ns))
    return Frame(str(stamp_ns), stamp_ns, color, camera, depth, pose_at(stamp_ns))


def walk(count: int, camera: Camera = CAMERA) -> list[Frame]:
    return [frame_at(START_NS + index * INTERVAL_NS, camera) for index in range(count)]


def write_scene_folder(folder: Path, frames: list[Frame]) -> Path:
    for name in ("color", "depth"):
        (folder / name).mkdir(parents=True)
    for index, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"color/frame{index}.png"), frame.color[..., ::-1])
        cv2.imwrite(str(folder / f"depth/frame{index}.png"), millimetres(frame.depth))
    camera = frames[0].camera
    scene = {
        "dataset": "a ray-traced room",
        "intrinsics": [camera.fx, camera.fy, camera.cx, camera.cy],
        "poses": [frame.world_from_camera.tolist() for frame in frames],
        "stamps": [frame.stamp_ns / SECOND for frame in frames],
        "up": [0, 0, 1],
    }
    (folder / "scene.json").write_text(json.dumps(scene))
    return folder


def millimetres(depth: np.ndarray) -> np.ndarray:
    return (depth * 1000).round().astype(np.uint16)


def write_tum_folder(folder: Path, frames: list[Frame]) -> Path:
    """Depth and the true poses each have stamps of their own, as in the data set."""
    lists = {name: [f"# {name}"] for name in ("rgb", "depth", "groundtruth")}
    for name in ("rgb", "depth"):
        (folder / name).mkdir(parents=True)
    for frame in frames:
        depth = (frame.depth * 5000).round().astype(np.uint16)
        for name, pixels, delay in (("rgb", frame.color[..., ::-1], 0), ("depth", depth, 0.01)):
            seconds = f"{frame.stamp_ns / SECOND + delay:.6f}"
            cv2.imwrite(str(folder / name / f"{seconds}.png"), pixels)
            lists[name].append(f"{seconds} {name}/{seconds}.png")
        for stamp_ns in (frame.stamp_ns - 3_000_000, frame.stamp_ns + 7_000_000):
            pose = pose_at(stamp_ns)
            numbers = (stamp_ns / SECOND, *pose[:3, 3], *quaternion_xyzw(pose))
            lists["groundtruth"].append(" ".join(f"{number:.6f}" for number in numbers))
    for name, lines in lists.items():
        (folder / f"{name}.txt").write_text("\n".join(lines) + "\n")
    return folder


def write_video(path: Path, frames: list[Frame]) -> Path:
    codec = cv2.VideoWriter.fourcc(*("MJPG" if path.suffix == ".avi" else "mp4v"))
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, codec, SECOND / INTERVAL_NS, frames[0].size)
    for frame in frames:
        writer.write(cv2.cvtColor(frame.color, cv2.COLOR_RGB2BGR))
    writer.release()
    return path
