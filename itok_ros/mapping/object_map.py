"""The objects that the robot knows, kept true as batches arrive."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from itok_ros.errors import ItokError
from itok_ros.geometry.transforms import Pose, invert, move
from itok_ros.mapping.association import Association
from itok_ros.mapping.closure import Closure, is_jump, seen_ns
from itok_ros.mapping.doubles import SLACK, doubles
from itok_ros.mapping.index import Index
from itok_ros.mapping.inspection import Inspector
from itok_ros.mapping.ledger import Ledger
from itok_ros.mapping.objects import Event, MapObject, measured
from itok_ros.mapping.passing import DEPARTED, has_passed, without_trails
from itok_ros.mapping.surface import Surfaces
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
        ledger = self._ledger  # `reset` may replace it at any time
        with ledger.lock:
            yield ledger.index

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
        ledger = self._ledger
        with ledger.lock:
            return ledger.get(id)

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

    def continue_ids(self, other: "ObjectMap", skip: int = 0) -> None:
        """From now on, hands out no id that the other map has, nor the next `skip`."""
        with self._changing() as ledger:
            ledger.next_id = max(ledger.next_id, other._ledger.next_id + skip)

    def absorb(self, other: "ObjectMap", this_from_other: Pose, stamp_ns: int) -> list[Event]:
        """Takes over the objects of a map that shares no id with this one."""
        self.continue_ids(other)
        with self._changing() as ledger, other.paused() as theirs:
            ledger.begin(stamp_ns)
            ledger.successors.update(theirs.successors)
            arrivals = measured([known.moved(this_from_other) for known in other.objects()])
            for known in arrivals:
                ledger.shift(known)
            for known in arrivals:
                self._merge_doubles([known.id])
            return ledger.events()

    def follow(self, world_from_odom: Pose, stamp_ns: int) -> list[Event]:
        """Takes the localiser's latest correction. If it jumped, the objects move with it."""
        before = world_from_odom if self._world_from_odom is None else self._world_from_odom
        new_from_old = world_from_odom @ invert(before)
        if not is_jump(new_from_old, self._robot):
            self._world_from_odom = world_from_odom
            return []
        with self._changing() as ledger:
            self._world_from_odom, self._robot = world_from_odom, move(new_from_old, self._robot)
            moved = measured([known.moved(new_from_old) for known in self.objects()])
            for known in moved:
                ledger.put(known)
            self._closure = Closure(new_from_old, {o.id: o.last_seen_ns for o in moved})
            return [known.event("moved", stamp_ns) for known in moved]

    def update(self, sightings: Mapping[int, MapObject], views: Sequence[View]) -> Update:
        """Takes one batch's sightings, by group, and the new views that they came from."""
        with self._changing() as ledger:
            sightings, views = self._in_todays_frame(sightings, views)
            ledger.begin(max(view.frame.stamp_ns for view in views))
            inspector = Inspector(views)
            self._settle_closure(inspector)
            sightings, departed = without_trails(sightings, inspector)
            near = inspector.in_sight(ledger.index.touching(*inspector.bounds))
            verdict = Association(near, sightings, inspector).verdict()
            for revised in measured(verdict.revised):
                ledger.put(revised)
            for id in verdict.gone:
                ledger.retire(id)
            wholes = ledger.unite(verdict.families)
            ids = {group: wholes[family] for group, family in verdict.family_of.items()}
            self._retire_passers_by({ids[group] for group in departed}, inspector)
            self._merge_doubles(wholes)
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
        measured(list(moved.values()))
        poses = new_from_old @ np.array([view.frame.world_from_camera for view in views])
        return moved, [
            View(replace(view.frame, world_from_camera=pose), view.ids)
            for view, pose in zip(views, poses, strict=True)
        ]

    def _settle_closure(self, inspector: Inspector) -> None:
        closure, ledger = self._closure, self._ledger
        if closure is None:
            return
        low, high = bounds = inspector.bounds
        reach = np.linalg.norm(move(closure.new_from_old, bounds) - bounds)
        if span := closure.drift_span(ledger.index.touching(low - reach, high + reach), inspector):
            self._closure = None
            unsettled = closure.unsettled(self.objects())
            early = [closure.settled(o, span) for o in unsettled if seen_ns(o) < span[1]]
            for known in measured(early):
                ledger.shift(known)
            for known in unsettled:
                if seen_ns(known) > span[0]:
                    self._merge_doubles([known.id])

    def _merge_doubles(self, ids: Iterable[int]) -> None:
        ledger = self._ledger
        if changed := [ledger.index.objects[id] for id in ids if id in ledger.index.objects]:
            lows, highs = np.array([known.bounds for known in changed]).swapaxes(0, 1)
            ledger.unite(doubles(changed, ledger.index.touching(lows - SLACK, highs + SLACK)))

    def _retire_passers_by(self, departed: Iterable[int], inspector: Inspector) -> None:
        """`departed` were seen by an early view of the batch, and looked through by a later one."""
        ledger, now_ns = self._ledger, inspector.views[-1].frame.stamp_ns
        for id in sorted(departed):
            if inspector.inspect(Surfaces.of([ledger.get(id).surface])).empty.mean() > DEPARTED:
                ledger.retire(id)
        for person in list(ledger.index.people.values()):
            if has_passed(person, now_ns):
                ledger.retire(person.id)
