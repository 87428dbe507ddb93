"""The objects that are there now, found by id, by place or by embedding."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from itok_ros.geometry.transforms import Points
from itok_ros.language.vocabulary import word_embeddings
from itok_ros.mapping.objects import MapObject

CELL = 2.0

Cell = tuple[int, ...]


class Index:
    def __init__(self) -> None:
        self.objects: dict[int, MapObject] = {}
        self._cells: defaultdict[Cell, set[int]] = defaultdict(set)
        self._rows: dict[int, int] = {}
        self._names: defaultdict[str, set[int]] = defaultdict(set)
        # Columns that a search filters on, a row for each object.
        self._table = np.zeros(
            64, [("id", int), ("centroid", float, 3), ("size", float), ("last_seen_ns", np.int64)]
        )
        self._embeddings = np.zeros((64, word_embeddings().shape[1]), np.float32)

    @property
    def table(self) -> np.ndarray:
        return self._table[: len(self.objects)]

    @property
    def embeddings(self) -> np.ndarray:
        return self._embeddings[: len(self.objects)]

    def put(self, known: MapObject) -> None:
        self.discard(known.id)
        row = len(self.objects)
        if row == len(self._table):
            self._table = np.resize(self._table, 2 * row)
            self._embeddings = np.resize(self._embeddings, (2 * row, self._embeddings.shape[1]))
        self._table[row] = known.id, known.centroid, known.box.size.max(), known.last_seen_ns
        self._embeddings[row] = known.embedding
        self.objects[known.id], self._rows[known.id] = known, row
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
        self._names[plain(known.name)].discard(id)
        for cell in _cells(known.min, known.max):
            self._cells[cell].discard(id)

    def named(self, name: str) -> list[int]:
        """The rows of the objects that a user gave this name."""
        return [self._rows[id] for id in sorted(self._names.get(plain(name), ()))] if name else []

    def touching(self, low: Points, high: Points) -> list[MapObject]:
        """In order of id."""
        ids = sorted(set().union(*(self._cells.get(cell, ()) for cell in _cells(low, high))))
        bounds = np.array([self.objects[id].surface.bounds for id in ids]).reshape(-1, 2, 3)
        touches = ((bounds[:, 0] <= high) & (bounds[:, 1] >= low)).all(axis=1)
        return [self.objects[ids[number]] for number in np.flatnonzero(touches)]


def plain(name: str) -> str:
    """Case, spacing and the shape of an apostrophe do not make another name."""
    return " ".join(name.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").casefold().split())


def _cells(low: Points, high: Points) -> Iterator[Cell]:
    return product(
        *(range(int(a // CELL), int(b // CELL) + 1) for a, b in zip(low, high, strict=True))
    )
