"""The views that a frame is compared with, made to fit it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from itok_ros.depth.alignment import Lens, align
from itok_ros.depth.corners import USUAL_DEPTH, Poses, follow
from itok_ros.depth.inputs import baseline
from itok_ros.geometry.transforms import Pose, invert, move, rigid
from itok_ros.sensors.frame import Color, Frame

SIDE = 480
MOST_OTHERS = 4
WORTH_OF_PARALLAX = np.radians([0, 5, 10, 30, 60]), (0, 1, 1, 0.2, 0)
"""More of it measures depth better, until the two views no longer look alike."""
LEAST_CORNERS = 12
LEAST_AGREEING = 0.5
"""Of the corners found in a neighbour. With fewer its pose is wrong, or the scene has moved."""
LEAST_PARALLAX = np.radians(1.5)


@dataclass(frozen=True, eq=False)
class Neighbours:
    colors: list[Color]
    """As the frame's own camera would have taken them."""
    others_from_camera: Poses
    lens: Lens


def fitted_neighbours(frame: Frame, others: Sequence[Frame], lens: Lens) -> Neighbours | None:
    """None if the pictures do not bear out the poses, or show no parallax."""
    frame = frame.fitted(SIDE)
    assert frame.camera is not None
    colors, stated = zip(*(_retaken(other, frame) for other in _chosen(frame, others)), strict=True)
    if not (unit := baseline(stated)):
        return None
    poses = np.array(stated)
    poses[:, :3, 3] /= unit
    if (tracks := follow(frame.color, colors, frame.camera, poses)) is None:
        return None
    aligned = align(tracks, poses, lens)
    poses, agreeing = aligned.others_from_camera, aligned.agreeing
    kept = agreeing.sum(axis=1) >= LEAST_AGREEING * tracks.found.sum(axis=1)
    spans = np.linalg.norm(poses[kept, :3, 3], axis=1, keepdims=True)
    parallax = (agreeing[kept] * spans * aligned.inverse_depths).max(axis=0, initial=0)
    if (parallax > LEAST_PARALLAX).sum() < max(LEAST_CORNERS, agreeing.any(axis=0).sum() / 4):
        return None
    poses[:, :3, 3] *= unit
    return Neighbours([colors[one] for one in np.flatnonzero(kept)], poses[kept], aligned.lens)


def _chosen(frame: Frame, others: Sequence[Frame]) -> list[Frame]:
    """The few that between them see most of the frame, from telling angles."""
    assert frame.camera is not None
    poses = [_other_from_frame(other, frame) for other in others]
    points = frame.camera.resized(12, 9).rays().reshape(-1, 3) * USUAL_DEPTH * baseline(poses)
    worths = {}
    for other, pose in zip(others, poses, strict=True):
        assert other.camera is not None
        pixels = other.camera.project(moved := move(pose, points))
        crossed = np.linalg.norm(np.cross(moved, moved - pose[:3, 3]), axis=1)
        angles = np.arctan2(crossed, (moved * (moved - pose[:3, 3])).sum(axis=1))
        seen = ((pixels > 0) & (pixels < other.size)).all(axis=1)
        worths[other] = seen * np.interp(angles, *WORTH_OF_PARALLAX)
    chosen, gained = [], np.zeros(len(points))
    while worths and len(chosen) < MOST_OTHERS:
        chosen.append(max(worths, key=lambda other: np.sqrt(gained + worths[other]).sum()))
        gained += worths.pop(chosen[-1])
    return chosen


def _other_from_frame(other: Frame, frame: Frame) -> Pose:
    assert frame.world_from_camera is not None and other.world_from_camera is not None
    return invert(other.world_from_camera) @ frame.world_from_camera


def _retaken(other: Frame, frame: Frame) -> tuple[Color, Pose]:
    """The other view through the frame's lens and at its roll, and its pose from the frame's."""
    assert frame.camera and other.camera
    pose = _other_from_frame(other, frame)
    roll = np.arctan2(pose[1, 0] - pose[0, 1], pose[0, 0] + pose[1, 1])
    unrolled = Rotation.from_rotvec([0, 0, -roll]).as_matrix()
    other = other.fitted(round(max(other.size) * frame.camera.fx / other.camera.fx))
    assert other.camera
    affine = frame.camera.matrix @ unrolled @ np.linalg.inv(other.camera.matrix)
    color = cv2.warpAffine(other.color, affine[:2], frame.size, borderMode=cv2.BORDER_REPLICATE)
    return color, rigid(unrolled, 0) @ pose
