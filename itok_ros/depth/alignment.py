"""Corrects the neighbours' poses and the focal length, by corners followed between the views.

Half a degree, or a lens that is a few percent off, is as large as the parallax being measured.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial.transform import Rotation

from itok_ros.depth.corners import Poses, Tracks

NOISE = 0.002
"""Of a corner's direction, in radians."""
TURN_ERROR = np.radians(0.3)
SHIFT_ERROR = 0.03
"""Over one baseline. Its square grows with the step, as in a random walk."""
TOLERANCES = (np.inf, *NOISE * np.geomspace(30, 1.5, 11))
"""In each round, the misfit at which a corner begins to count as false."""


@dataclass(frozen=True)
class Lens:
    """What is known of the logarithm of the true focal length over the stated one."""

    error: float = 0.0
    precision: float = 1 / 0.03**2


@dataclass(frozen=True, eq=False)
class Alignment:
    others_from_camera: Poses
    lens: Lens
    inverse_depths: Float[np.ndarray, "corner"]
    agreeing: Bool[np.ndarray, "other corner"]


def align(tracks: Tracks, others_from_camera: Poses, lens: Lens) -> Alignment:
    """A bundle adjustment that the given poses hold in place, and in scale. Lengths: baselines."""
    steps = np.linalg.norm(others_from_camera[:, :3, 3], axis=1)
    variances = np.c_[np.full(len(steps), TURN_ERROR**2), SHIFT_ERROR**2 * steps]
    stiffness = np.append(np.repeat(1 / variances, 3), lens.precision)
    change, inverse = np.zeros(len(stiffness)), np.zeros(len(tracks.here))
    for number, tolerance in enumerate(TOLERANCES):
        poses = _changed(others_from_camera, change)
        misfit, by_change, by_depth = _linearised(tracks, poses, lens.error + change[-1], inverse)
        distance = np.linalg.norm(misfit, axis=-1, keepdims=True)
        trust = tracks.found[..., None] / (1 + (distance / tolerance) ** 2) / NOISE
        misfit, by_depth = trust * misfit, trust * by_depth
        by_change = trust[..., None] * by_change
        # Each corner's depth is eliminated, which leaves a small system for the cameras.
        firmness = np.square(by_depth).sum((0, 2)) + 1
        pull = (by_depth * misfit).sum((0, 2))
        coupling = np.einsum("oca,ocap->cp", by_depth, by_change)
        rows = by_change.reshape(-1, len(change))
        hessian = rows.T @ rows - coupling.T / firmness @ coupling + np.diag(stiffness)
        gradient = rows.T @ misfit.ravel() - coupling.T @ (pull / firmness) + stiffness * change
        # The cameras stay until the depths have settled.
        step = -np.linalg.solve(hessian, gradient) * (number > 1)
        change, inverse = change + step, (inverse - (pull + coupling @ step) / firmness).clip(0, 2)
    learnt = Lens(lens.error + change[-1], 1 / np.linalg.inv(hessian)[-1, -1])
    agreeing = tracks.found & (distance[..., 0] < 3 * NOISE)
    return Alignment(_changed(others_from_camera, change), learnt, inverse, agreeing)


def _changed(poses: Poses, change: np.ndarray) -> Poses:
    turns, shifts = np.split(change[:-1].reshape(-1, 6), 2, axis=1)
    poses = poses.copy()
    poses[:, :3, :3] = Rotation.from_rotvec(turns).as_matrix() @ poses[:, :3, :3]
    poses[:, :3, 3] += shifts
    return poses


def _linearised(
    tracks: Tracks, poses: Poses, lens_error: float, inverse: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where corners should be less where they are, and its slopes by the cameras and the depths."""
    zoom, rotations, shifts = np.exp(lens_error), poses[:, :3, :3], poses[:, None, :3, 3]
    across = tracks.here / zoom @ rotations[:, :, :2].transpose(0, 2, 1)
    turned = across + rotations[:, None, :, 2]
    points = turned + shifts * inverse[:, None]
    ahead = points[..., 2:].clip(0.1)
    seen = points[..., :2] / ahead
    by_point = np.concatenate([np.broadcast_to(np.eye(2), (*seen.shape, 2)), -seen[..., None]], -1)
    by_point *= zoom / ahead[..., None]
    by_pose = np.concatenate(
        [np.cross(turned[:, :, None], by_point), by_point * inverse[:, None, None]], -1
    )
    by_poses = by_pose[..., None, :] * np.eye(len(poses))[:, None, None, :, None]
    by_lens = zoom * seen[..., None] - by_point @ across[..., None]
    by_change = np.concatenate([by_poses.reshape(*seen.shape, 6 * len(poses)), by_lens], -1)
    return zoom * seen - tracks.there, by_change, (by_point @ shifts[..., None])[..., 0]
