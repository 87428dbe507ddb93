"""Bundle adjustment in which every depth leans on its one-view guess.

Each feature has a depth in its own view, and is projected into the views that it is matched to.
The guess carries the scale where no three views share a point, and keeps a turn on the spot from
being taken for a step. Parallax, where there is any, overrules it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.sparse.linalg import spsolve

from itok_ros.geometry.transforms import invert, move, rigid
from itok_ros.tracking.mono.views import Link, Station

PIXEL_NOISE = 0.7
SHAPE_NOISE, SCALE_NOISE = 0.25, 0.3
"""Of the logarithm of a guessed depth: within its view, and of the view as a whole."""
FLAT_NOISE = 0.7
"""Of the logarithm of a depth within a view that has no guess."""
_UNKNOWNS = 7
"""Of a station: a turn, a shift and the scale of its guess."""


@dataclass
class Lens:
    zoom: float = 1.0
    """The focal length, over that which was stated or assumed."""


def misses(link: Link, zoom: float) -> Float[np.ndarray, "n"]:
    """Pixels by which the new station's points miss their features in the old one."""
    return np.linalg.norm(_project(link, zoom)[0], axis=1) * PIXEL_NOISE


def adjust(
    links: Sequence[Link],
    free: Sequence[Station],
    lens: Lens,
    schedule: Sequence[float],
    zoom_noise: float = 0.0,
) -> None:
    """Moves the free stations and all the links' depths, and the zoom if it has a noise.

    `schedule` gives, for each step, the multiple of the noise that counts as a small error.
    """
    links = [*links, *(link.reversed() for link in links)]
    columns = {station: _UNKNOWNS * number for number, station in enumerate(free)}
    size = _UNKNOWNS * len(free) + 1
    hosts = _Depths(links)
    for reach in schedule:
        system = _System(size, hosts.count)
        for link in links:
            _add_link(system, link, hosts.places(link.new, link.ours), columns, lens.zoom, reach)
        for station, used in hosts.used.items():
            _add_guess(system, station, used, hosts.places(station, used), columns.get(station))
        system.lean(size - 1, np.log(lens.zoom), zoom_noise or 1e-6, pull=bool(zoom_noise))
        for station, column in columns.items():
            if station.is_guessed:
                system.lean(column + 6, station.log_scale, SCALE_NOISE)
        step, depth_step = system.solve(damping=10.0 * reach)
        for station, column in columns.items():
            turn, shift = step[column : column + 3], step[column + 3 : column + 6]
            moved = rigid(cv2.Rodrigues(turn)[0], shift)
            station.world_from_camera = station.world_from_camera @ moved
            station.log_scale += step[column + 6]
        for station, used in hosts.used.items():
            station.log_depths[used] += depth_step[hosts.places(station, used)].clip(-0.5, 0.5)
        if zoom_noise:
            lens.zoom *= float(np.exp(step[-1].clip(-0.1, 0.1)))


class _Depths:
    """Numbers the depths that the links use."""

    def __init__(self, links: Sequence[Link]) -> None:
        self.used: dict[Station, np.ndarray] = {}
        for link in links:
            self.used[link.new] = np.union1d(self.used.get(link.new, link.ours), link.ours)
        ends = np.cumsum([0, *map(len, self.used.values())])
        self._starts, self.count = dict(zip(self.used, ends, strict=False)), int(ends[-1])

    def places(self, station: Station, features: np.ndarray) -> np.ndarray:
        return self._starts[station] + np.searchsorted(self.used[station], features)


class _System:
    """Normal equations. No error involves two depths, so the depths are eliminated first."""

    def __init__(self, size: int, depths: int) -> None:
        self._blocks: list[tuple[np.ndarray, ...]] = []
        self._mixed: list[tuple[np.ndarray, ...]] = []
        self._gradient, self._diagonal = np.zeros(size), np.zeros(size)
        self._depth_gradient, self._depth_diagonal = np.zeros(depths), np.zeros(depths)

    def add(
        self,
        errors: Float[np.ndarray, "n k"],
        slopes: Float[np.ndarray, "n k column"],
        columns: np.ndarray,
        depth_slopes: Float[np.ndarray, "n k"],
        depths: np.ndarray,
    ) -> None:
        flat, width = slopes.reshape(errors.size, len(columns)), len(columns)
        self._gradient[columns] += errors.ravel() @ flat
        self._blocks.append((flat.T @ flat, columns.repeat(width), np.tile(columns, width)))
        mixed = np.einsum("nkc,nk->nc", slopes, depth_slopes)
        self._mixed.append((mixed, np.tile(columns, len(depths)), depths.repeat(width)))
        self._depth_gradient[depths] += (errors * depth_slopes).sum(axis=1)
        self._depth_diagonal[depths] += (depth_slopes**2).sum(axis=1)

    def lean(self, column: int, value: float, noise: float, pull: bool = True) -> None:
        self._diagonal[column] += noise**-2
        self._gradient[column] += pull * value * noise**-2

    def solve(self, damping: float) -> tuple[np.ndarray, np.ndarray]:
        size, inverse = len(self._gradient), 1 / (self._depth_diagonal + 1)
        mixed = _assembled(self._mixed, (size, len(inverse)))
        scaled = mixed @ sparse.diags(inverse)
        curvature = _assembled(self._blocks, (size, size)) + sparse.diags(self._diagonal + damping)
        gradient = self._gradient - scaled @ self._depth_gradient
        step = -np.atleast_1d(spsolve((curvature - scaled @ mixed.T).tocsc(), gradient))
        return step, -inverse * (self._depth_gradient + mixed.T @ step)


def _assembled(parts: list[tuple[np.ndarray, ...]], shape: tuple[int, int]) -> sparse.csr_matrix:
    values, rows, columns = (np.concatenate(one, axis=None) for one in zip(*parts, strict=True))
    return sparse.csr_matrix((values, (rows, columns)), shape)


def _project(link: Link, zoom: float) -> tuple[np.ndarray, ...]:
    """Errors in units of their noise, the points in both cameras, and the turn between these."""
    old_from_new = invert(link.old.world_from_camera) @ link.new.world_from_camera
    points = link.new.points(link.ours, zoom)
    seen = move(old_from_new, points)
    seen[:, 2] = np.maximum(seen[:, 2], 0.05 * points[:, 2])
    errors = zoom * seen[:, :2] / seen[:, 2:] - link.old.rays(link.theirs, 1)[:, :2]
    return errors / (PIXEL_NOISE * link.old.pixel), points, seen, old_from_new[:3, :3]


def _add_link(
    system: _System,
    link: Link,
    depths: np.ndarray,
    columns: dict[Station, int],
    zoom: float,
    reach: float,
) -> None:
    errors, points, seen, turn = _project(link, zoom)
    weights = (1 + (errors**2).sum(axis=1, keepdims=True) / (2 * reach) ** 2) ** -0.5
    gain, image = weights * zoom / (PIXEL_NOISE * link.old.pixel), seen[:, :2] / seen[:, 2:]
    by_seen = np.dstack([np.broadcast_to(np.eye(2), (len(seen), 2, 2)), -image])
    by_seen *= (gain / seen[:, 2:])[..., None]
    by_point = by_seen @ turn
    by_depth = np.einsum("nki,ni->nk", by_point, points)
    by_zoom = gain * image - by_depth + by_point[..., 2] * points[:, 2:]
    slopes, places = [by_zoom[..., None]], [np.array([_UNKNOWNS * len(columns)])]
    for station, at, slope in ((link.new, points, by_point), (link.old, seen, -by_seen)):
        if station in columns:
            slopes += [np.cross(at[:, None], slope), slope]
            places.append(columns[station] + np.arange(6))
    system.add(weights * errors, np.dstack(slopes), np.concatenate(places), by_depth, depths)


def _add_guess(
    system: _System, station: Station, used: np.ndarray, depths: np.ndarray, column: int | None
) -> None:
    noise = SHAPE_NOISE if station.is_guessed else FLAT_NOISE
    errors = (station.shortfall()[used, None] - station.log_scale) / noise
    # Features lie on outlines, where a guess is often that of the other side.
    weights = (1 + errors**2) ** -0.5
    slopes, places = weights / noise, np.array([] if column is None else [column + 6], int)
    system.add(weights * errors, -slopes[..., None][..., : len(places)], places, slopes, depths)
