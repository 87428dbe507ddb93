"""The objects that are there now, found by id, by place or by embedding."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np
from jaxtyping import Bool, Float

from itok_ros.geometry.transforms import Points
from itok_ros.language.vocabulary import word_embeddings
from itok_ros.mapping.objects import MapObject

CELL = 2.0
REMEMBERED_SEARCHES = 64

_COLUMNS = [
    *(("id", int), ("size", float), ("last_seen_ns", np.int64), ("revision", np.int64)),
    *(("centroid", float, 3), ("min", float, 3), ("max", float, 3)),
]

Cell = tuple[int, ...]


class Index:
    def __init__(self) -> None:
        self.objects: dict[int, MapObject] = {}
        self.people: dict[int, MapObject] = {}
        self._cells: defaultdict[Cell, set[int]] = defaultdict(set)
        self._rows: dict[int, int] = {}
        self._names: defaultdict[str, set[int]] = defaultdict(set)
        self._table = np.zeros(64, _COLUMNS)
        self._embeddings = np.zeros((64, word_embeddings().shape[1]), np.float32)
        self._revision = 0
        self._searches: dict[bytes, tuple[int, np.ndarray]] = {}

    @property
    def table(self) -> np.ndarray:
        """What objects are filtered on, a row for each."""
        return self._table[: len(self.objects)]

    @property
    def embeddings(self) -> np.ndarray:
        return self._embeddings[: len(self.objects)]

    def cosines(self, wanted: Float[np.ndarray, "dim"]) -> Float[np.ndarray, "row"]:
        """Planners ask for the same things again, and then only the changed rows are read."""
        if earlier := self._searches.pop(wanted.tobytes(), None):
            cosines = np.resize(earlier[1], len(self.objects))
            changed = np.flatnonzero(self.table["revision"] > earlier[0])
            cosines[changed] = self._embeddings[changed] @ wanted
        else:
            cosines = self.embeddings @ wanted
        self._searches[wanted.tobytes()] = self._revision, cosines
        if len(self._searches) > REMEMBERED_SEARCHES:
            del self._searches[next(iter(self._searches))]
        return cosines

    def put(self, known: MapObject) -> None:
        if old := self.objects.get(known.id):
            self._unlist(old)
        row = self._rows.setdefault(known.id, len(self.objects))
        if row == len(self._table):
            self._table = np.resize(self._table, 2 * row)
            self._embeddings = np.resize(self._embeddings, (2 * row, self._embeddings.shape[1]))
        size, seen_ns = known.box.size.max(), known.last_seen_ns
        self._table[row] = known.id, size, seen_ns, 0, known.centroid, known.min, known.max
        self._revise(row)
        self._embeddings[row] = known.embedding
        self.objects[known.id] = known
        if known.person:
            self.people[known.id] = known
        self._names[plain(known.name)].add(known.id)
        for cell in _cells(known.min, known.max):
            self._cells[cell].add(known.id)

    def discard(self, id: int) -> None:
        if (known := self.objects.pop(id, None)) is None:
            return
        row, last = self._rows.pop(id), len(self.objects)
        if row != last:
            self._table[row], self._embeddings[row] = self._table[last], self._embeddings[last]
            self._rows[int(self._table[row]["id"])] = row
            self._revise(row)
        self._unlist(known)

    def _revise(self, row: int) -> None:
        self._revision += 1
        self._table["revision"][row] = self._revision

    def _unlist(self, known: MapObject) -> None:
        self.people.pop(known.id, None)
        self._names[plain(known.name)].discard(known.id)
        for cell in _cells(known.min, known.max):
            self._cells[cell].discard(known.id)

    def named(self, name: str) -> list[int]:
        """The rows of the objects that a user gave this name."""
        return [self._rows[id] for id in sorted(self._names.get(plain(name), ()))] if name else []

    def touching(self, low: Points, high: Points) -> list[MapObject]:
        """The objects whose bounds touch any of these boxes, in order of id."""
        low, high = np.atleast_2d(low, high)
        cells = set().union(*map(_cells, low, high))
        ids = sorted(set().union(*(self._cells.get(cell, ()) for cell in cells)))
        rows = self._table[[self._rows[id] for id in ids]]
        touches = overlap(rows["min"], rows["max"], low, high).any(axis=1)
        return [self.objects[id] for id in rows["id"][touches].tolist()]


def overlap(
    lows: Points, highs: Points, other_lows: Points, other_highs: Points
) -> Bool[np.ndarray, "box other"]:
    apart = (lows.T[..., None] > other_highs.T[:, None], highs.T[..., None] < other_lows.T[:, None])
    return ~np.logical_or.reduce(apart[0] | apart[1])


def plain(name: str) -> str:
    """Case, spacing and the shape of an apostrophe do not make another name."""
    return " ".join(name.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").casefold().split())


def _cells(low: Points, high: Points) -> Iterator[Cell]:
    sides = zip(low.tolist(), high.tolist(), strict=True)
    return product(*[range(int(a // CELL), int(b // CELL) + 1) for a, b in sides])
