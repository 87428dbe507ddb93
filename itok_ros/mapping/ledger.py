"""Ids and their fates: which objects are there, which merged into which, and which are gone."""

import threading
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace

from itok_ros.errors import ItokError
from itok_ros.mapping.index import Index
from itok_ros.mapping.joining import joined
from itok_ros.mapping.objects import Event, MapObject, measured
from itok_ros.mapping.reidentification import reidentify

REMEMBERED_GONE = 200
RECENT = 300
"""A gone object is looked for among this many of the newest."""
MAX_SUCCESSORS = 200_000


class Ledger:
    """One thread at a time may write; `lock` lets others read meanwhile."""

    def __init__(
        self,
        objects: Iterable[MapObject] = (),
        gone: Iterable[MapObject] = (),
        successors: dict[int, int] | None = None,
        next_id: int = 1,
    ) -> None:
        self.lock = threading.RLock()
        self.index = Index()
        self.gone = {known.id: known for known in measured(list(gone))}
        self.successors = successors or {}
        self.next_id = next_id
        for known in measured(list(objects)):
            self.index.put(known)
        self._recent = deque(sorted(self.index.objects), maxlen=RECENT)
        self.begin(0)

    def begin(self, stamp_ns: int) -> None:
        """Starts the changes of one batch."""
        self._stamp_ns, self._first_new_id = stamp_ns, self.next_id
        self._events: list[Event] = []
        self._touched: set[int] = set()

    def events(self) -> list[Event]:
        """Since `begin`. What appeared and was merged within the batch is nobody's news."""
        return [
            event
            for event in self._events
            if event.id < self._first_new_id or event.id not in self.successors
        ]

    def successor(self, id: int) -> int:
        while id in self.successors:
            id = self.successors[id]
        return id

    def get(self, id: int) -> MapObject:
        if (known := self.index.objects.get(self.successor(id))) is None:
            fate = "is gone or was forgotten" if 0 < id < self.next_id else "has never existed"
            raise ItokError(f"object {id} {fate}")
        return known

    def put(self, known: MapObject) -> MapObject:
        measured([known])  # before readers are held up
        with self.lock:
            self.index.put(known)
        return known

    def discard(self, id: int) -> None:
        with self.lock:
            self.index.discard(id)

    def unite(self, families: Sequence[Sequence[MapObject]]) -> list[int]:
        """Makes one object of each family of known objects and sightings, and gives their ids."""
        families = [sorted(family, key=self._seniority) for family in families]
        wholes, stamp_ns = joined(families), self._stamp_ns
        for number, whole in enumerate(wholes):
            if not whole.id:
                wholes[number] = replace(whole, id=self.next_id)
                self._recent.append(self.next_id)
                self.next_id += 1
        for (eldest, *others), whole in zip(families, measured(wholes), strict=True):
            self.put(whole)
            self._touched.add(whole.id)
            if not eldest.id:
                self._events.append(whole.event("appeared", stamp_ns))
            for lost in others:
                if lost.id:
                    self._succeed(lost, whole)
        return [whole.id for whole in wholes]

    def _seniority(self, known: MapObject) -> tuple[bool, bool, int, int]:
        """The id that a planner is likelier to hold lives on."""
        return not known.id, known.id >= self._first_new_id, -known.sightings, known.id

    def shift(self, known: MapObject) -> None:
        self._events.append(self.put(known).event("moved", self._stamp_ns))

    def retire(self, id: int) -> None:
        known = self.gone[id] = self.get(id)
        self.discard(id)
        self._touched.add(id)
        self._events.append(known.event("gone", self._stamp_ns))
        if len(self.gone) > REMEMBERED_GONE:
            least_missed = min(self.gone.values(), key=lambda o: (bool(o.name), not o.tentative))
            del self.gone[least_missed.id]

    def recognise_moves(self) -> None:
        """Gives a new object the id of the gone one that it is, whichever was noticed first."""
        recent = [self.index.objects[id] for id in self._recent if id in self.index.objects]
        if self._touched.isdisjoint(self.gone):
            recent = [known for known in recent if known.id in self._touched]
        movable = [[o for o in side if not o.structure] for side in (self.gone.values(), recent)]
        for old, new in reidentify(*movable):
            if {old.id, new.id} & self._touched:
                del self.gone[old.id]
                self._events = [e for e in self._events if (e.kind, e.id) != ("gone", old.id)]
                same = replace(new, id=old.id, name=old.name or new.name)
                self.shift(self._succeed(new, replace(same, first_seen_ns=old.first_seen_ns)))

    def _succeed(self, lost: MapObject, successor: MapObject) -> MapObject:
        with self.lock:
            self.put(successor)
            self.discard(lost.id)
            self.successors[lost.id] = successor.id
            if len(self.successors) > MAX_SUCCESSORS:
                del self.successors[next(iter(self.successors))]
        self._events.append(lost.event("merged", self._stamp_ns, successor.id))
        return successor
