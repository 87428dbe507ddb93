"""Refines the motion between two snapshots on all that they show, and judges the result."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float

from itok_ros.geometry.transforms import Points, Pose, invert, move, rigid
from itok_ros.tracking.features import Matches
from itok_ros.tracking.snapshot import Snapshot

NEAR = (4, 2, 1, 1, 1, 1)
FAR = (24, 24, 16, 16, 12, 8, 8, 6, 4, 4, 3, 2, 2, 1, 1, 1, 1)
"""For each step, the multiple of the noise that still counts as a small error."""
SHADING_NOISE = 0.03
FAINT_SHADING = 0.02
FEATURE_NOISE = 0.002
"""Radians."""
FEATURE_WEIGHT = 2.0
"""Neighbouring pixels err together, so one feature is worth several."""


@dataclass(frozen=True, eq=False)
class Alignment:
    old_from_new: Pose
    matches: Matches
    """Those that agree with it."""
    overlap: float
    """The share of the new surface that lies on the old one."""
    conflict: float
    """Surface in what the other view saw as empty space, as a share of that and the overlap."""
    likeness: float
    """The correlation of the shading, where the surfaces meet."""
    slack: float
    """Metres by which the surface could slide, in the least certain direction."""


@dataclass(frozen=True, eq=False)
class _Term:
    """Errors in units of their noise, and their slopes against a small turn and shift."""

    errors: Float[np.ndarray, "n"]
    slopes: Float[np.ndarray, "n 6"]
    weights: Float[np.ndarray, "n"]

    @classmethod
    def of(cls, errors: np.ndarray, points: Points, gradients: Points, reach: float) -> "_Term":
        return cls(errors, _slopes(points, gradients), 1 / (1 + (errors / (2 * reach)) ** 2) ** 2)


def align(
    new: Snapshot, old: Snapshot, matches: Matches, guess: Pose, schedule: tuple[int, ...]
) -> Alignment:
    pose = guess
    for reach in schedule:
        terms = [
            _surface_term(new, old, pose, reach)[0],
            _feature_term(matches.agreeing(pose), pose, reach),
        ]
        if reach <= max(NEAR):
            terms.append(_shading_term(new, old, pose, reach)[0])
        curvature = sum(t.slopes.T * t.weights @ t.slopes for t in terms)
        gradient = sum(t.slopes.T @ (t.weights * t.errors) for t in terms)
        # The damping keeps the pose from wandering along a direction that nothing fixes.
        step = -np.linalg.solve(curvature + 1e3 * reach * np.eye(6), gradient)
        pose = rigid(cv2.Rodrigues(step[:3])[0], step[3:]) @ pose
    return _judge(new, old, matches, pose)


def _judge(new: Snapshot, old: Snapshot, matches: Matches, old_from_new: Pose) -> Alignment:
    matches = matches.agreeing(old_from_new)
    overlap, conflict = _meeting(new, old, old_from_new)
    conflict = max(conflict, _meeting(old, new, invert(old_from_new))[1])
    likeness, slack = _likeness(new, old, old_from_new), _slack(new, old, matches, old_from_new)
    return Alignment(old_from_new, matches, overlap, conflict, likeness, slack)


def _slopes(points: Points, gradients: Points) -> Float[np.ndarray, "n 6"]:
    return np.hstack([np.cross(points, gradients), gradients])


def _depth_noise(points: Points) -> np.ndarray:
    return 0.003 + 0.0015 * points[:, 2] ** 2


def _surface_term(
    new: Snapshot, old: Snapshot, pose: Pose, reach: float
) -> tuple[_Term, Points, Points]:
    """Point to plane. Also gives the points, and the gradients as the new view measures them."""
    points, turned = move(pose, new.points[new.samples]), new.normals[new.samples] @ pose[:3, :3].T
    pixels, kept = old.locate(points)
    kept &= np.einsum("ni,ni->n", turned, old.normals[pixels]) > 0.75
    points, pixels = points[kept], pixels[kept]
    noise = _depth_noise(points)[:, None]
    gradients = old.normals[pixels] / noise
    errors = np.einsum("ni,ni->n", points - old.points[pixels], gradients)
    return _Term.of(errors, points, gradients, reach), points, turned[kept] / noise


def _shading_term(
    new: Snapshot, old: Snapshot, pose: Pose, reach: float
) -> tuple[_Term, Points, Points]:
    points = move(pose, new.points[new.edges])
    kept = old.meet(points)
    points, edges = points[kept], new.edges[kept]
    ours, theirs = new.shading.reshape(-1, 3)[edges], old.shading_at(points)
    errors = (theirs[:, 0] - ours[:, 0]) / SHADING_NOISE
    term = _Term.of(errors, points, _shading_gradients(old, points, theirs), reach)
    return term, points, _shading_gradients(new, new.points[edges], ours) @ pose[:3, :3].T


def _shading_gradients(view: Snapshot, points: Points, shading: np.ndarray) -> Points:
    slopes = shading[:, 1:] * (view.camera.fx, view.camera.fy) / SHADING_NOISE
    return _through_lens(points, slopes)


def _through_lens(points: Points, slopes: np.ndarray) -> Points:
    """From slopes against x/z and y/z to slopes against x, y and z."""
    sideways = slopes / points[:, 2:]
    return np.c_[sideways, -np.einsum("ni,ni->n", sideways, points[:, :2]) / points[:, 2]]


def _feature_term(matches: Matches, pose: Pose, reach: float) -> _Term:
    points = move(pose, matches.new)
    offsets = points[:, :2] / points[:, 2:] - matches.old[:, :2] / matches.old[:, 2:]
    points = points.repeat(2, axis=0)
    gradients = _through_lens(points, np.tile(np.eye(2), (len(matches), 1)) / FEATURE_NOISE)
    term = _Term.of(offsets.ravel() / FEATURE_NOISE, points, gradients, reach)
    return _Term(term.errors, term.slopes, FEATURE_WEIGHT * term.weights)


def _meeting(new: Snapshot, old: Snapshot, pose: Pose) -> tuple[float, float]:
    points = move(pose, new.points[new.samples])
    pixels, seen = old.locate(points)
    meets = old.meet(points)
    floats = seen & ~meets & (points[:, 2] < old.points[pixels, 2])
    return meets.sum() / max(len(points), 1), floats.sum() / max(meets.sum() + floats.sum(), 1)


def _likeness(new: Snapshot, old: Snapshot, pose: Pose) -> float:
    """Faint shading counts as much as strong, or a bright box moved on a table would decide."""
    points = move(pose, new.points[new.samples])
    kept = old.meet(points)
    ours = np.tanh(new.shading[..., 0].ravel()[new.samples[kept]] / FAINT_SHADING)
    theirs = np.tanh(old.shading_at(points[kept])[:, 0] / FAINT_SHADING)
    return float(ours @ theirs / (np.linalg.norm(ours) * np.linalg.norm(theirs) + 1e-6))


def _slack(new: Snapshot, old: Snapshot, matches: Matches, pose: Pose) -> float:
    """Noise tilts a blank wall's normals and mottles its shading, which would seem to fix the pose.

    So one factor of each product comes from each view, and only what both saw is left.
    """
    features = _feature_term(matches, pose, 1)
    curvature = features.slopes.T * features.weights @ features.slopes
    for measure in (_surface_term, _shading_term):
        term, points, gradients = measure(new, old, pose, 1)
        curvature += term.slopes.T * term.weights @ _slopes(points, gradients)
    lever = np.median(new.points[new.samples, 2])
    scale = np.repeat([1 / lever, 1], 3)
    weakest = np.linalg.eigvalsh((curvature + curvature.T) / 2 * scale * scale[:, None])[0]
    return float(max(weakest, 1.0) ** -0.5)
