"""The stored views of all segments, the links between them, and the lens that they share."""

from collections.abc import Sequence

import numpy as np

from itok_ros.geometry.transforms import invert
from itok_ros.tracking.lens import LEAST_CHANGE
from itok_ros.tracking.mono.adjustment import Lens, adjust, misses
from itok_ros.tracking.mono.linking import Fix
from itok_ros.tracking.mono.views import Link, Station
from itok_ros.tracking.segments import Join

WINDOW = 4
LEARNING_STATIONS = 12
"""So many settle a focal length that was not stated."""
ZOOM_NOISE = 0.2
MOST_MISS_LEFT = 0.96


class Graph:
    def __init__(self, capacity: int) -> None:
        self.stations: list[Station] = []
        """The oldest first."""
        self.links: list[Link] = []
        self.lens = Lens()
        self._capacity = capacity

    def add(self, station: Station, links: Sequence[Link] = ()) -> None:
        """When it is full, a station that led nowhere goes, or else the oldest."""
        if len(self.stations) >= self._capacity:
            linked = {end for link in [*self.links, *links] for end in (link.new, link.old)}
            spare = [one for one in self.stations if one not in {link.old for link in links}]
            self.stations.remove(dropped := min(spare, key=lambda one: one in linked))
            self.links = [link for link in self.links if dropped not in (link.new, link.old)]
        self.stations.append(station)
        self.links += links

    def links_from(self, number: int) -> list[Link]:
        """Each with the station of that number as its `new` end."""
        return [
            link if link.new.number == number else link.reversed()
            for link in self.links
            if number in (link.new.number, link.old.number)
        ]

    def join(self, fix: Fix) -> Join:
        """The older of the two segments keeps its number, its world and its scale."""
        station, old = fix.link.new, fix.link.old
        scaling = np.diag([*np.exp([fix.log_scale - station.log_scale] * 3), 1])
        there = old.world_from_camera @ fix.old_from_new
        join = Join(station.segment, there @ scaling @ invert(station.world_from_camera))
        kept = min(station.segment, old.segment)
        if kept == station.segment:
            join = Join(old.segment, np.linalg.inv(join.world_from_segment))
        for one in self.stations:
            if one.segment == join.segment:
                one.world_from_camera, one.segment = join.moved(one.world_from_camera), kept
                one.rescale(np.log(join.scale))
        self.links.append(fix.link)
        return join

    def adjust_newest(self, calibrated: bool) -> None:
        newest = self.stations[-1]
        learning = not calibrated and len(self.stations) <= LEARNING_STATIONS
        window = [one for one in self.stations if one.segment == newest.segment]
        self._adjust(window if learning else window[-WINDOW:], (3, 1, 1), free_zoom=learning)

    def adjust_all(self, calibrated: bool) -> None:
        """A stated focal length stays unless another fits clearly better."""
        if not self.links:
            return
        self._adjust(self.stations, (16, 8, 4, 2, 1, 1, 1, 1, 1), free_zoom=True)
        if calibrated:
            zoom, fitted, self.lens.zoom = self.lens.zoom, self._median_miss(), 1.0
            self._adjust(self.stations, (4, 2, 1, 1))
            if abs(zoom - 1) > LEAST_CHANGE and fitted < MOST_MISS_LEFT * self._median_miss():
                self.lens.zoom = zoom
                self._adjust(self.stations, (4, 2, 1, 1))

    def _adjust(
        self, stations: Sequence[Station], schedule: Sequence[float], free_zoom: bool = False
    ) -> None:
        """Each segment's first station holds its world in place."""
        firsts = {one.segment: one for one in reversed(self.stations)}
        free = [one for one in stations if one is not firsts[one.segment]]
        links = [link for link in self.links if link.new in free or link.old in free]
        adjust(links, free, self.lens, schedule, ZOOM_NOISE * free_zoom)

    def _median_miss(self) -> float:
        return float(np.median(np.concatenate([misses(one, self.lens.zoom) for one in self.links])))
