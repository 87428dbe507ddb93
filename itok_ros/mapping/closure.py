"""A jump of the world frame against odometry, and how much of it each object should follow.

After a relocalisation everything moves with the jump. After a loop closure only what was seen
since the drift began should. The transform does not tell the two apart, but the next views do.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from itok_ros.geometry.transforms import Points, Pose, invert, move, rigid
from itok_ros.mapping.inspection import Inspector
from itok_ros.mapping.objects import MapObject
from itok_ros.mapping.surface import Surfaces

JUMP_METRES, JUMP_DEGREES = 0.15, 4.0
WITNESSES = 2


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

    def drift_span(self, near: Sequence[MapObject], inspector: Inspector) -> tuple[int, int] | None:
        """When the drift began and when it was complete; None if nothing shows any."""
        objects = sorted(self.unsettled(near), key=seen_ns)
        unmoved = [known.moved(invert(self.new_from_old)) for known in objects]
        gain = _fit(unmoved, inspector) - _fit(objects, inspector)
        should_stay = np.sign(gain) * (abs(gain) > 0.25)
        lead = should_stay.cumsum()
        if lead.max(initial=0) < WITNESSES:
            return None
        began = seen_ns(objects[lead.argmax()])
        later = [seen_ns(o) for o, stay in zip(objects, should_stay, strict=True) if stay < 0]
        ended = min((ns for ns in later if ns > began), default=max(self.last_seen_ns.values()))
        return began, max(ended, began + 1)

    def settled(self, known: MapObject, span: tuple[int, int]) -> MapObject:
        """Takes back the part of the jump that had not yet built up when it was seen."""
        excess = np.clip((span[1] - seen_ns(known)) / (span[1] - span[0]), 0, 1)
        back = invert(self.new_from_old)
        turn = Rotation.from_rotvec(excess * Rotation.from_matrix(back[:3, :3]).as_rotvec())
        target = known.centroid + excess * (move(back, known.centroid) - known.centroid)
        return known.moved(rigid(turn.as_matrix(), target - turn.apply(known.centroid)))


def seen_ns(known: MapObject) -> int:
    """The time that stands for all of an object's sightings."""
    return (known.first_seen_ns + known.last_seen_ns) // 2


def _fit(objects: Sequence[MapObject], inspector: Inspector) -> np.ndarray:
    surfaces = Surfaces.of([known.surface for known in objects])
    found = inspector.inspect(surfaces)
    return surfaces.means(found.tested & ~found.empty & ~found.recoloured) - surfaces.means(
        found.empty
    )
