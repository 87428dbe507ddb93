"""Decides which known object each group of a batch is, and what that implies for the rest.

Every point of an object holds votes. A view that agrees adds one and a view that gives the
point to something else takes one away, so merges and splits follow the majority of views.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from itok_ros.mapping.inspection import Inspection
from itok_ros.mapping.objects import MapObject
from itok_ros.mapping.surface import MAX_VOTES

MATCH = 0.3
ALIKE, UNLIKE = 0.7, 0.4
LEAST_POINTS = 6


@dataclass
class Verdict:
    """Known objects are named by id, and sightings by group."""

    revised: dict[int, MapObject] = field(default_factory=dict)
    """Known objects with their votes counted, before sightings are added to them."""
    owners: dict[int, int] = field(default_factory=dict)
    """The known object that each group is, or is a part of. Other groups are new."""
    merges: dict[int, int] = field(default_factory=dict)
    """Known objects that proved to be part of a group."""
    gone: list[int] = field(default_factory=list)


class Association:
    def __init__(
        self,
        known: Sequence[MapObject],
        inspections: Sequence[Inspection],
        sightings: Mapping[int, MapObject],
    ) -> None:
        pairs = [pair for pair in zip(known, inspections, strict=True) if pair[1].tested.any()]
        self._known, self._inspections = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        self._groups, self._seen = list(sightings), list(sightings.values())
        shape = len(self._known), len(self._seen)
        roots = [np.sqrt([thing.odds for thing in things]) for things in (self._known, self._seen)]
        self._likeness = roots[0] @ roots[1].T if all(shape) else np.zeros(shape)
        self._within, self._covers = np.zeros(shape), np.zeros(shape)
        self._measure_overlaps()

    def _measure_overlaps(self) -> None:
        """`within`: of an object's visible points, those in a group. `covers`: the converse."""
        for column, (group, seen) in enumerate(zip(self._groups, self._seen, strict=True)):
            tree = KDTree(seen.points)
            for row, (known, found) in enumerate(zip(self._known, self._inspections, strict=True)):
                if (landed := found.group == group).any():
                    self._within[row, column] = landed.sum() / (found.tested.sum() + 1)
                    reach = max(known.surface.spacing, seen.surface.spacing) + 0.01
                    near = tree.query_ball_tree(KDTree(known.points[landed]), reach)
                    self._covers[row, column] = np.mean([bool(hits) for hits in near])

    def verdict(self) -> Verdict:
        matches = self._matches()
        hosts = self._hosts(matches)
        verdict = Verdict(owners={self._groups[c]: self._known[r].id for c, r in hosts.items()})
        for row, known in enumerate(self._known):
            columns = [column for column, host in hosts.items() if host == row]
            if not columns and (column := self._absorber(row)) is not None:
                verdict.merges[known.id] = self._groups[column]
            elif (revised := self._recounted(row, columns)) is None:
                verdict.gone.append(known.id)
            elif revised is not known:
                verdict.revised[known.id] = revised
        return verdict

    def _matches(self) -> dict[int, int]:
        """One to one, by column: Dice where both are known, or else likeness close by."""
        familiar = self._covers.sum(axis=0).clip(0, 1)
        explains = self._covers / np.maximum(familiar, 0.25)
        scores = 2 * self._within * explains / (self._within + explains + 1e-9)
        scores *= 0.6 + 0.6 * self._likeness
        for row, found in enumerate(self._inspections):
            if found.recoloured[found.tested].mean() > 0.6:  # something else stands in its place
                scores[row, self._likeness[row] < UNLIKE] = 0
        for row, column in np.argwhere((self._likeness > ALIKE) & (scores < MATCH)):
            scores[row, column] = MATCH * is_double(self._known[row], self._seen[column])
        rows, columns = linear_sum_assignment(scores * (scores >= MATCH), maximize=True)
        return {c: r for r, c in zip(rows, columns, strict=True) if scores[r, c] >= MATCH}

    def _hosts(self, matches: dict[int, int]) -> dict[int, int]:
        """Adds the groups that are only pieces of an object that more views saw whole."""
        hosts = dict(matches)
        for column, seen in enumerate(self._seen):
            if column in matches or not self._known:
                continue
            row = int((self._covers[:, column] * (0.3 + self._likeness[:, column])).argmax())
            if self._covers[row, column] > 0.5:
                landed = self._inspections[row].group == self._groups[column]
                standing = self._known[row].surface.votes[landed].mean()
                if standing * _affinity(self._likeness[row, column]) > seen.sightings:
                    hosts[column] = row
        return hosts

    def _absorber(self, row: int) -> int | None:
        """The group that holds most of this object, if it outvotes the views that saw it apart."""
        if not self._seen:
            return None
        column, known = int(self._within[row].argmax()), self._known[row]
        landed = self._inspections[row].group == self._groups[column]
        likeness = self._likeness[row, column]
        if self._within[row, column] < 0.6 or landed.mean() < (0.15 if likeness > ALIKE else 0.5):
            return None
        if self._inspections[row].recoloured[landed].mean() > 0.6 and likeness < ALIKE:
            return None
        pressure = self._seen[column].sightings * _affinity(likeness)
        return column if pressure >= known.surface.votes[landed].mean() else None

    def _recounted(self, row: int, columns: list[int]) -> MapObject | None:
        """The object with this batch's votes counted, or None if it is gone."""
        known, found = self._known[row], self._inspections[row]
        if not columns:
            return _doubted(known, found)
        change = np.zeros(max(self._groups) + 2, np.float32)
        change[self._groups] = [-seen.sightings for seen in self._seen]
        change[[self._groups[column] for column in columns]] *= -1
        votes = known.surface.votes + change[np.where(found.group < len(change), found.group, -1)]
        votes = np.minimum(votes - 2 * found.empty_views, MAX_VOTES).astype(np.float32)
        kept = votes > 0
        if not kept.any():
            kept[votes.argmax()] = True
        return replace(known, surface=replace(known.surface, votes=votes.clip(0.5))[kept])


def _affinity(likeness: float) -> float:
    """How many votes for being one object a view is worth: more if the two look like one kind."""
    return float(np.interp(likeness, (UNLIKE, ALIKE, 0.9), (0.3, 1.5, 3.0)))


def _doubted(known: MapObject, found: Inspection) -> MapObject | None:
    """An object that no group claimed is gone only if its place was well seen, and is changed."""
    if found.tested.mean() < 0.4 or found.pixels.sum() < 40:
        return known
    missing = (found.empty | found.recoloured)[found.tested].mean()
    if missing < 0.65:
        return known
    doubts = known.doubts + max(1, int(np.median(found.empty_views[found.tested])))
    certain = found.empty[found.tested].mean() > 0.85
    return None if certain or doubts >= min(2, known.sightings) else replace(known, doubts=doubts)


def is_double(a: MapObject, b: MapObject) -> bool:
    """Whether two things that look alike stand in one place, give or take a pose error."""
    slack = 0.03
    if (np.maximum(a.min - b.max, b.min - a.max) > slack).any():
        return False
    smaller, larger = sorted((a.surface, b.surface), key=lambda surface: surface.area)
    return smaller.share_near(larger, slack) > 0.6
