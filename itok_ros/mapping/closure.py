"""A jump of the world frame against odometry, and how much of it each object should follow.

After a relocalisation everything moves with the jump. After a loop closure only what was seen
since the drift began should. The transform does not tell the two apart, but the next views do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from itok_ros.geometry.transforms import Points, Pose, invert, move, rigid
from itok_ros.mapping.inspection import Inspector
from itok_ros.mapping.objects import MapObject, evenly
from itok_ros.mapping.surface import Surfaces

JUMP_METRES, JUMP_DEGREES = 0.15, 4.0
WITNESSES = 2
STEPS = 8

Span = tuple[int, int]


def is_jump(new_from_old: Pose, robot: Points) -> bool:
    """Smaller changes only correct the robot's pose, and leave the objects where they are."""
    degrees = np.degrees(np.arccos(np.clip((np.trace(new_from_old[:3, :3]) - 1) / 2, -1, 1)))
    metres = np.linalg.norm(move(new_from_old, robot) - robot)
    return bool(metres > JUMP_METRES or degrees > JUMP_DEGREES)


@dataclass(frozen=True, eq=False)
class Closure:
    new_from_old: Pose
    last_seen_ns: dict[int, int]
    """Of each object when it followed the whole jump."""

    def unsettled(self, objects: Sequence[MapObject]) -> list[MapObject]:
        return [o for o in objects if self.last_seen_ns.get(o.id) == o.last_seen_ns]

    def drift_span(self, near: Sequence[MapObject], inspector: Inspector) -> Span | None:
        """When the drift began and when it was complete; None if nothing shows any."""
        objects = sorted(self.unsettled(near), key=seen_ns)
        surfaces = Surfaces.of([known.surface for known in objects])
        back = move(invert(self.new_from_old), surfaces.xyz.T).T - surfaces.xyz

        def fit(excess: float) -> Float[np.ndarray, "object"]:
            found = inspector.inspect(replace(surfaces, xyz=surfaces.xyz + excess * back))
            return surfaces.means((found.tested & ~found.recoloured) - 2.0 * found.empty)

        gain = fit(1) - fit(0)
        if (np.sign(gain) * (abs(gain) > 0.25)).cumsum().max(initial=0) < WITNESSES:
            return None
        fits = np.array([fit(step / STEPS) for step in range(STEPS + 1)])
        stamps = np.array([seen_ns(known) for known in objects])
        telling = stamps[np.ptp(fits, axis=0) > 0.25]
        moments = [*evenly(np.unique(telling), 24).tolist(), max(self.last_seen_ns.values()) + 1]

        def merit(span: Span) -> float:
            """Drift builds up evenly, unless the views say otherwise."""
            steps = np.rint(STEPS * _excess(stamps, span)).astype(int)
            length = (span[1] - span[0]) / (moments[-1] - moments[0])
            return fits[steps, range(len(steps))].sum() + length

        return max(combinations(moments, 2), key=merit)

    def settled(self, known: MapObject, span: Span) -> MapObject:
        """Takes back the part of the jump that had not yet built up when it was seen."""
        excess, back = _excess(seen_ns(known), span), invert(self.new_from_old)
        turn = Rotation.from_rotvec(excess * Rotation.from_matrix(back[:3, :3]).as_rotvec())
        target = known.centroid + excess * (move(back, known.centroid) - known.centroid)
        return known.moved(rigid(turn.as_matrix(), target - turn.apply(known.centroid)))


def _excess(stamps_ns: ArrayLike, span: Span) -> np.ndarray:
    return np.clip(np.subtract(span[1], stamps_ns) / (span[1] - span[0]), 0, 1)


def seen_ns(known: MapObject) -> int:
    """The time that stands for all of an object's sightings."""
    return (known.first_seen_ns + known.last_seen_ns) // 2
