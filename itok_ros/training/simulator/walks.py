"""Where a camera goes in a room: steps and turns like those between real keyframes."""

import numpy as np

from itok_ros.geometry.transforms import Pose, look_at, move
from itok_ros.training.simulator.parts import Stock, bounds, pose
from itok_ros.training.simulator.rooms import Room

UP = (0.0, 0.0, 1.0)


def random_walk(s: Stock, room: Room, count: int) -> list[Pose]:
    """Empty if there is no room to stand."""
    target, distances, pitches = _subject(s, room)
    for _ in range(30):
        distance, pitch = s.between(*distances), s.between(*pitches)
        eye = move(pose(target, (0, -pitch, s.between(0, 360))), np.array([distance, 0, 0]))
        if not _can_stand(room, eye):
            continue
        stride = 0.01 if s.chance(0.05) else 0.4 * 0.15 ** s.between(0, 1) * min(distance / 1.6, 1)
        eyes = eye + _drift(s, count, stride, (1, 1, 0.25))
        if all(_can_stand(room, at) for at in eyes):
            aims = target + s.rng.normal(0, 0.08 * distance, 3)
            aims = aims + _drift(s, count, distance * s.between(0.03, 0.25), (1, 1, 0.5))
            lean = s.between(-45, 45) if s.chance(0.25) else s.rng.normal(0, 3)
            rolls = lean + (1 + abs(lean) / 8) * _drift(s, count, 1, (1, 1, 1))[:, 0]
            return [
                look_at(at, aim, UP) @ pose(turn=(0, 0, roll))
                for at, aim, roll in zip(eyes, aims, rolls, strict=True)
            ]
    return []


def _subject(s: Stock, room: Room) -> tuple[np.ndarray, tuple[float, float], tuple[float, float]]:
    """What to look at, from between which distances, and how many degrees downward."""
    kind = s.rng.random()
    if room.piles and kind < 0.58:
        weights = np.array([len(things) for things in room.piles]) ** 2
        things = room.piles[s.rng.choice(len(weights), p=weights / weights.sum())]
        middle = bounds(things[s.rng.integers(len(things))]).mean(axis=0)
        return (middle, (0.5, 1.3), (15, 65)) if kind < 0.36 else (middle, (1, 2.2), (5, 45))
    if room.furniture and kind < 0.92:
        middle = bounds(room.furniture[s.rng.integers(len(room.furniture))]).mean(axis=0)
        return middle, (1.2, 3.5), (0, 45)
    return room.size * s.rng.uniform((-0.4, -0.4, 0.25), (0.4, 0.4, 0.6)), (2, 5), (-10, 15)


def _drift(s: Stock, count: int, stride: float, axes: tuple[float, float, float]) -> np.ndarray:
    """A path about the origin that mostly keeps its direction."""
    steps = (s.rng.normal(size=3) + s.rng.normal(0, 0.35, (count, 3))) * axes
    path = (stride * steps / np.linalg.norm(steps, axis=1, keepdims=True)).cumsum(axis=0)
    return path - path.mean(axis=0)


def _can_stand(room: Room, at: np.ndarray) -> bool:
    return 0.3 < at[2] < 2 and room.is_free(at - 0.2, at + 0.2)
