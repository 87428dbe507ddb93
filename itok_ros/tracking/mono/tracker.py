"""Follows a camera that has only colour. A frame gets a pose that was checked, or none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from itok_ros.geometry.transforms import Points, Pose, invert
from itok_ros.sensors.frame import Frame
from itok_ros.tracking.features import resemblance
from itok_ros.tracking.lens import LEAST_CHANGE, refocused, with_camera
from itok_ros.tracking.mono.adjustment import Lens, adjust, misses
from itok_ros.tracking.mono.linking import SURE_MATCHES, Fix, relate, triangulated
from itok_ros.tracking.mono.views import Guess, Link, Station
from itok_ros.tracking.segments import Join, SegmentTracker, Tracked

MOST_STATIONS = 200
NEIGHBOURS, SEARCHED = 3, 3
LEAST_VOTES = 6
SEARCHED_PAIRS = 4_500_000
"""Of features, in a search of all stations."""
WEAK_LINK = 120
"""With fewer matches than this, more effort goes into further links."""
WINDOW = 6
LEAST_SHIFT = 0.03
"""Radians by which the features must move for a frame to be stored."""
ZOOM_NOISE = 0.2
MOST_MISS_LEFT = 0.96
LEARNING_STATIONS = 12
"""So many settle a focal length that was not given."""


class MonoTracker(SegmentTracker):
    stride = 0.1

    def __init__(self, guess: Guess, most_stations: int = MOST_STATIONS) -> None:
        super().__init__()
        self._guess, self._capacity = guess, most_stations
        self._lens, self._zoom_noise = Lens(), 0.0
        self._stations: list[Station] = []
        self._links: list[Link] = []
        self._last: Station | None = None

    @property
    def zoom(self) -> float:
        """The focal length that fits, over that of `with_camera`."""
        return self._lens.zoom

    def track(self, frame: Frame) -> Tracked:
        self._zoom_noise = 0.0 if frame.camera else ZOOM_NOISE
        station = Station.of(self.counts["frames"], with_camera(frame), self._guess)
        self.counts["frames"] += 1
        verb, join = "tracking", None
        if fix := self._follow(station) or self._recognise(station):
            if fix.link.old not in self._recent():
                verb = "found again in"
                self.counts["relocalised"] += 1
            fix.place()
            self._last = fix.link.old
            if fix.shift >= LEAST_SHIFT:
                join = self._store(station, fix.link)
        elif station.is_blank:
            return self._too_plain(self.completed(frame, station.number))
        else:
            station.world_from_camera, station.segment = self._new_segment(station.normals)
            verb = "started"
            self._keep(station, [])
        return self._placed(
            self.completed(frame, station.number),
            station.world_from_camera,
            station.segment,
            verb,
            join,
        )

    def settle(self) -> dict[int, Pose]:
        """Adjusts all together. A stated focal length stays unless another fits far better."""
        if self._links:
            fitted = self._adjust_all((16, 8, 4, 2, 1, 1, 1), ZOOM_NOISE)
            if not self._zoom_noise:
                zoom, self._lens.zoom = self.zoom, 1.0
                stated = self._adjust_all((4, 2, 1, 1), 0)
                if abs(zoom - 1) > LEAST_CHANGE and fitted < MOST_MISS_LEFT * stated:
                    self._lens.zoom = zoom
                    self._adjust_all((4, 2, 1, 1), 0)
        return {one.number: one.world_from_camera for one in self._stations}

    def completed(self, frame: Frame, number: int) -> Frame:
        links = [
            link if link.new.number == number else link.reversed()
            for link in self._links
            if number in (link.new.number, link.old.number)
        ]
        points = [triangulated(link, self.zoom) for link in links]
        frame = refocused(with_camera(frame), (self.zoom, self.zoom))
        if sum(map(len, points)) < SURE_MATCHES:
            return frame
        return replace(frame, landmarks=np.vstack(points))

    def _adjust_all(self, schedule: Sequence[float], zoom_noise: float) -> float:
        """Gives the median miss."""
        adjust(self._links, self._movable(self._stations), self._lens, schedule, zoom_noise)
        return float(np.median(np.concatenate([misses(link, self.zoom) for link in self._links])))

    def _surfaces(self, segment: int) -> list[tuple[Pose, Points]]:
        views = [one for one in self._stations if one.segment == segment]
        # A longer lens than was assumed makes the same depths a narrower, steeper scene.
        normals = [one.normals * (self.zoom, self.zoom, 1) for one in views]
        return [
            (one.world_from_camera, some / np.linalg.norm(some, axis=1, keepdims=True).clip(1e-6))
            for one, some in zip(views, normals, strict=True)
        ]

    def _recent(self) -> list[Station]:
        """The station last tracked from, and those that share most with it."""
        if self._last is None:
            return []
        links = sorted(self._links_of([self._last]), key=len, reverse=True)
        ends = [link.old if link.new is self._last else link.new for link in links]
        return [self._last, *ends][:NEIGHBOURS]

    def _follow(self, station: Station) -> Fix | None:
        return next(filter(None, (relate(station, old, self.zoom) for old in self._recent())), None)

    def _recognise(self, station: Station) -> Fix | None:
        recent = self._recent()
        fixes = self._search(
            station, [one for one in self._stations if one not in recent], SEARCHED
        )
        return next(fixes, None)

    def _search(
        self, station: Station, pool: Sequence[Station], count: int, thorough: bool = True
    ) -> Iterator[Fix]:
        """By appearance alone. Two places may hold the same chair, so it takes more matches."""
        telling = round((SEARCHED_PAIRS / max(len(pool), 15)) ** 0.5)
        votes = np.array(resemblance(station.features, [one.features for one in pool], telling))
        for index in np.argsort(-votes, kind="stable")[:count]:
            fix = votes[index] >= LEAST_VOTES and relate(station, pool[index], self.zoom, thorough)
            if fix and len(fix.link) >= SURE_MATCHES:
                yield fix

    def _store(self, station: Station, link: Link) -> Join | None:
        near, weak = self._recent(), len(link) < WEAK_LINK
        rest = [one for one in self._stations if one is not link.old and one not in near]
        ours = [one for one in rest if one.segment == station.segment]
        theirs = [one for one in rest if one.segment != station.segment]
        fixes = [relate(station, old, self.zoom, weak) for old in near if old is not link.old]
        fixes += self._search(station, ours, 2 if weak else 1, weak)
        self._keep(station, [link, *(fix.link for fix in fixes if fix)])
        join = None
        if meeting := next(self._search(station, theirs, SEARCHED), None):
            join = self._join(meeting)
            self._links.append(meeting.link)
        learning = len(self._stations) <= LEARNING_STATIONS
        window = [one for one in self._stations if one.segment == station.segment]
        free = self._movable(window[-(LEARNING_STATIONS if learning else WINDOW) :])
        adjust(self._links_of(free), free, self._lens, (3, 1, 1), self._zoom_noise * learning)
        return join

    def _keep(self, station: Station, links: list[Link]) -> None:
        self._last = station
        self._stations.append(station)
        self._links += links
        if len(self._stations) > self._capacity:  # The oldest goes, or one that led nowhere.
            linked = {end for link in self._links for end in (link.new, link.old)}
            dropped = min(self._stations[:-1], key=lambda one: one in linked)
            self._stations.remove(dropped)
            self._links = [link for link in self._links if dropped not in (link.new, link.old)]

    def _links_of(self, stations: Sequence[Station]) -> list[Link]:
        return [link for link in self._links if link.new in stations or link.old in stations]

    def _movable(self, stations: Sequence[Station]) -> list[Station]:
        """Each segment's first station holds its world in place."""
        firsts = {one.segment: one for one in reversed(self._stations)}
        return [one for one in stations if one is not firsts[one.segment]]

    def _join(self, fix: Fix) -> Join:
        """The older of the two segments keeps its number, its world and its scale."""
        station, old = fix.link.new, fix.link.old
        scaling = np.diag([*np.exp([fix.log_scale - station.log_scale] * 3), 1])
        there = old.world_from_camera @ fix.old_from_new
        join = Join(station.segment, there @ scaling @ invert(station.world_from_camera))
        kept = min(station.segment, old.segment)
        if kept == station.segment:
            join = Join(old.segment, np.linalg.inv(join.world_from_segment))
        for one in self._stations:
            if one.segment == join.segment:
                one.world_from_camera, one.segment = join.moved(one.world_from_camera), kept
                one.rescale(np.log(join.scale))
        self.counts["joins"] += 1
        return join
