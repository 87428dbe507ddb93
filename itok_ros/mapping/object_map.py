"""The objects that the robot knows, kept true as batches arrive."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from itok_ros.errors import ItokError
from itok_ros.geometry.transforms import Points, Pose, invert, move
from itok_ros.mapping.association import Association
from itok_ros.mapping.closure import Closure, is_jump, seen_ns
from itok_ros.mapping.doubles import SLACK, are_one
from itok_ros.mapping.index import Index
from itok_ros.mapping.inspection import inspect
from itok_ros.mapping.ledger import Ledger
from itok_ros.mapping.objects import Event, MapObject
from itok_ros.scene.token_scene import View

MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class Update:
    ids: dict[int, int]
    """Each group's object."""
    events: list[Event]


class ObjectMap:
    """Any thread may call any method. Readers never wait for a batch to be associated."""

    def __init__(
        self, ledger: Ledger | None = None, world_frame: str = "", metric: bool = True
    ) -> None:
        self.world_frame = world_frame
        """The name of the frame that positions are in; empty if the input gave none."""
        self.metric = metric
        """False if nothing in the input gave a scale."""
        self.revision = 0
        self._ledger = ledger or Ledger()
        self._writing = threading.RLock()
        self._world_from_odom: Pose | None = None
        self._robot = np.zeros(3)
        self._closure: Closure | None = None

    @contextmanager
    def reading(self) -> Iterator[Index]:
        with self._ledger.lock:
            yield self._ledger.index

    @contextmanager
    def paused(self) -> Iterator[Ledger]:
        """Holds off all changes, to take a consistent copy."""
        with self._writing:
            yield self._ledger

    @contextmanager
    def _changing(self) -> Iterator[Ledger]:
        with self._writing:
            yield self._ledger
            self.revision += 1

    def objects(self) -> list[MapObject]:
        with self.reading() as index:
            return sorted(index.objects.values(), key=lambda known: known.id)

    def get(self, id: int) -> MapObject:
        """Leads from a merged id to its successor."""
        with self._ledger.lock:
            return self._ledger.get(id)

    def rename(self, id: int, name: str) -> MapObject:
        """An empty name takes the name away."""
        if len(name) > MAX_NAME_LENGTH:
            raise ItokError(f"a name may have {MAX_NAME_LENGTH} characters, not {len(name)}")
        with self._changing() as ledger:
            return ledger.put(replace(ledger.get(id), name=name.strip()))

    def forget(self, id: int) -> None:
        with self._changing() as ledger:
            ledger.discard(ledger.get(id).id)

    def reset(self) -> None:
        """Forgets everything, but never hands out an old id again."""
        with self._changing() as ledger:
            self._ledger, self._closure = Ledger(next_id=ledger.next_id), None

    def follow(self, world_from_odom: Pose, stamp_ns: int) -> list[Event]:
        """Takes the localiser's latest correction. If it jumped, the objects move with it."""
        before = world_from_odom if self._world_from_odom is None else self._world_from_odom
        new_from_old = world_from_odom @ invert(before)
        if not is_jump(new_from_old, self._robot):
            self._world_from_odom = world_from_odom
            return []
        with self._changing() as ledger:
            self._world_from_odom, self._robot = world_from_odom, move(new_from_old, self._robot)
            moved = [ledger.put(known.moved(new_from_old)) for known in self.objects()]
            self._closure = Closure(new_from_old, {o.id: o.last_seen_ns for o in moved})
            return [known.event("moved", stamp_ns) for known in moved]

    def update(self, sightings: Mapping[int, MapObject], views: Sequence[View]) -> Update:
        """Takes one batch's sightings, by group, and the new views that they came from."""
        with self._changing() as ledger:
            sightings, views = self._in_todays_frame(sightings, views)
            ledger.begin(max(view.frame.stamp_ns for view in views))
            low, high = _seen_volume(views)
            self._settle_closure(low, high, views)
            near = ledger.index.touching(low, high)
            verdict = Association(near, inspect(near, views), sightings).verdict()
            for revised in verdict.revised.values():
                ledger.put(revised)
            for id in verdict.gone:
                ledger.retire(id)
            ids = {g: ledger.record(seen, verdict.owners.get(g)) for g, seen in sightings.items()}
            for id, group in verdict.merges.items():
                ledger.merge(id, ids[group])
            self._merge_doubles(ids.values())
            self._retire_departed(ids.values(), views)
            ledger.recognise_moves()
            return Update({g: ledger.successor(id) for g, id in ids.items()}, ledger.events())

    def _in_todays_frame(
        self, sightings: Mapping[int, MapObject], views: Sequence[View]
    ) -> tuple[Mapping[int, MapObject], Sequence[View]]:
        """A batch may have waited in a queue while the world frame jumped."""
        frame = views[-1].frame
        assert frame.world_from_camera is not None
        self._robot = frame.world_from_camera[:3, 3]
        if frame.world_from_odom is None or self._world_from_odom is None:
            return sightings, views
        new_from_old = self._world_from_odom @ invert(frame.world_from_odom)
        if not is_jump(new_from_old, self._robot):
            return sightings, views
        moved = {group: seen.moved(new_from_old) for group, seen in sightings.items()}
        poses = new_from_old @ np.array([view.frame.world_from_camera for view in views])
        return moved, [
            View(replace(view.frame, world_from_camera=pose), view.ids)
            for view, pose in zip(views, poses, strict=True)
        ]

    def _settle_closure(self, low: Points, high: Points, views: Sequence[View]) -> None:
        closure, ledger = self._closure, self._ledger
        if closure is None:
            return
        reach = np.linalg.norm(move(closure.new_from_old, np.array([low, high])) - [low, high])
        if span := closure.drift_span(ledger.index.touching(low - reach, high + reach), views):
            self._closure = None
            unsettled = closure.unsettled(self.objects())
            for known in unsettled:
                if seen_ns(known) < span[1]:
                    ledger.shift(closure.settled(known, span))
            self._merge_doubles([o.id for o in unsettled if seen_ns(o) > span[0]])

    def _merge_doubles(self, ids: Iterable[int]) -> None:
        ledger = self._ledger
        for id in sorted(set(ids)):
            known = ledger.get(id)
            while twin := next(self._twins(known), None):
                known = ledger.merge(known.id, twin.id)

    def _twins(self, known: MapObject) -> Iterator[MapObject]:
        touching = self._ledger.index.touching(known.min - SLACK, known.max + SLACK)
        return (other for other in touching if other.id != known.id and are_one(known, other))

    def _retire_departed(self, ids: Iterable[int], views: Sequence[View]) -> None:
        """Things that an early view of the batch saw, and a later one looked through."""
        ledger = self._ledger
        seen = [ledger.get(id) for id in sorted({ledger.successor(id) for id in ids})]
        for known in seen:
            later = [view for view in views if view.frame.stamp_ns > known.last_seen_ns]
            if later and inspect([known], later)[0].empty.mean() > 0.6:
                ledger.retire(known.id)


def _seen_volume(views: Sequence[View]) -> tuple[Points, Points]:
    corners = []
    for frame in (view.frame for view in views):
        assert frame.camera and frame.depth is not None and frame.world_from_camera is not None
        far = frame.camera.rays()[[0, 0, -1, -1], [0, -1, 0, -1]] * frame.depth.max()
        corners.append(move(frame.world_from_camera, np.vstack([far, np.zeros(3)])))
    return np.min(corners, axis=(0, 1)), np.max(corners, axis=(0, 1))
