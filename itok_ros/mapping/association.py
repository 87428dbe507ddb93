"""Decides which known object each group of a batch is, and what that implies for the rest.

Every point of an object holds votes. A view that agrees adds one and a view that gives the
point to something else takes one away, so merges and splits follow the majority of views.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from itok_ros.mapping.doubles import is_double
from itok_ros.mapping.inspection import Inspection
from itok_ros.mapping.objects import MapObject
from itok_ros.mapping.surface import MAX_VOTES

MATCH = 0.3
ALIKE, UNLIKE = 0.7, 0.4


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
            if columns:
                verdict.revised[known.id] = self._recounted(row, columns, matches)
            elif (doubted := _doubted(known, self._inspections[row])) is None:
                verdict.gone.append(known.id)
            elif doubted is not known:
                verdict.revised[known.id] = doubted
            else:
                self._contest(row, verdict)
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
            if self._covers[row, column] > 0.25 and self._covers[:, column].sum() > 0.5:
                landed = self._inspections[row].group == self._groups[column]
                standing = self._known[row].surface.votes[landed].mean()
                if standing * _affinity(self._likeness[row, column], seen) > seen.sightings - 0.5:
                    hosts[column] = row
        return hosts

    def _contest(self, row: int, verdict: Verdict) -> None:
        """An object that is still there, but was seen as part of others, loses votes to them."""
        known, found, within = self._known[row], self._inspections[row], self._within[row]
        if within.sum() < 0.5:
            return
        column, taken = int(within.argmax()), np.isin(found.group, self._groups)
        likeness = self._likeness[row, column]
        if taken.mean() < (0.15 if likeness > ALIKE else 0.4):
            return
        # From further away than it was ever seen, a small thing is easily overlooked.
        acuity = min(1, np.linalg.norm(known.centroid - known.viewpoint[:3, 3]) / found.distance)
        against = self._seen[column].sightings * _affinity(likeness, known) * acuity**2
        if against < known.surface.votes[taken].mean():
            votes = (known.surface.votes - against).clip(0.1).astype(np.float32)
            verdict.revised[known.id] = replace(known, surface=replace(known.surface, votes=votes))
        elif within[column] > 0.6:
            verdict.merges[known.id] = self._groups[column]
        elif known.tentative:
            verdict.gone.append(known.id)

    def _recounted(self, row: int, columns: list[int], matches: dict[int, int]) -> MapObject:
        """The object of these groups, without the points that it has lost."""
        known, found = self._known[row], self._inspections[row]
        votes = known.surface.votes - 2 * found.empty_views.astype(np.float32)
        for group in set(np.unique(found.group).tolist()) & set(self._groups):
            column, landed = self._groups.index(group), found.group == group
            seen = self._seen[column]
            if column not in columns:
                votes[landed] -= seen.sightings
            elif column in matches:
                votes[landed] = np.minimum(votes[landed] + seen.sightings, MAX_VOTES)
            else:  # a piece stays for now, but is that much nearer to splitting off
                votes[landed] -= seen.sightings / _affinity(self._likeness[row, column], seen)
        kept = votes > 0
        if not kept.any():
            kept[votes.argmax()] = True
        return replace(known, surface=replace(known.surface, votes=votes.clip(0.5))[kept])


def _affinity(likeness: float, piece: MapObject) -> float:
    """How many votes for being one object a view is worth: more if the two look like one kind."""
    # Two chairs side by side are alike too, so likeness says less about larger things.
    most = np.interp(piece.box.size[:2].max(), (0.2, 0.4), (3.0, 1.0))
    return float(np.interp(likeness, (UNLIKE, 0.85), (0.5, most)))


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
