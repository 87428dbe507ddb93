"""Bundle adjustment in which every depth leans on its one-view guess.

Each feature has a depth in its own view, and is projected into the views that it is matched to.
The guess carries the scale where no three views share a point, and keeps a turn on the spot from
being taken for a step. Parallax, where there is any, overrules it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.sparse.linalg import spsolve

from itok_ros.geometry.transforms import invert, move, rigid
from itok_ros.tracking.mono.views import Link, Station

PIXEL_NOISE = 0.5
SHAPE_NOISE, SCALE_NOISE = 0.25, 0.3
"""Of the logarithm of a guessed depth: within its view, and of the view as a whole."""
FLAT_NOISE = 0.5
"""Of the logarithm of a depth within a view that has no guess."""
_UNKNOWNS = 7
"""Of a station: a turn, a shift and the scale of its guess."""
DEPTH_DAMPING = 0.03
_HELD = -1
"""The column of an unknown that does not move."""


@dataclass
class Lens:
    zoom: float = 1.0
    """The focal length, over that which was stated or assumed."""


def misses(link: Link, zoom: float) -> Float[np.ndarray, "n"]:
    """Pixels by which the new station's points miss their features in the old one."""
    old_from_new = invert(link.old.world_from_camera) @ link.new.world_from_camera
    seen = move(old_from_new, link.new.points(link.ours, zoom))
    errors = zoom * seen[:, :2] / seen[:, 2:].clip(1e-9) - link.old.rays(link.theirs, 1)[:, :2]
    return np.linalg.norm(errors, axis=1) / link.old.pixel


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
    leaving = defaultdict(list)
    for link in [*links, *(link.reversed() for link in links)]:
        leaving[link.new].append(link)
    size = _UNKNOWNS * len(free) + bool(zoom_noise)
    columns = dict(zip(free, np.arange(_UNKNOWNS * len(free)).reshape(-1, _UNKNOWNS), strict=True))
    hosts = [_Host(own, columns, size - 1 if zoom_noise else _HELD) for own in leaving.values()]
    priors = np.zeros(size)
    priors[6::_UNKNOWNS] = [station.is_guessed / SCALE_NOISE**2 for station in free]
    if zoom_noise:
        priors[-1] = zoom_noise**-2
    rows = np.concatenate([np.arange(size), *(h.columns.repeat(len(h.columns)) for h in hosts)])
    across = np.concatenate([np.arange(size), *(np.tile(h.columns, len(h.columns)) for h in hosts)])
    for reach in schedule:
        gradient, blocks = priors * np.log(lens.zoom), [priors + reach]
        gradient[6::_UNKNOWNS] = priors[6::_UNKNOWNS] * [station.log_scale for station in free]
        for host in hosts:
            curvature, pull = host.equations(lens.zoom, reach)
            blocks.append(curvature.ravel())
            gradient[host.columns] += pull
        step = -spsolve(sparse.csc_matrix((np.concatenate(blocks), (rows, across))), gradient)
        for host in hosts:
            host.follow(step)
        for station, own in columns.items():
            moved = rigid(cv2.Rodrigues(step[own[:3]])[0], step[own[3:6]])
            station.world_from_camera = station.world_from_camera @ moved
            station.log_scale += step[own[6]]
        if zoom_noise:
            lens.zoom *= float(np.exp(step[-1].clip(-0.1, 0.1)))


class _Host:
    """A station and the links that leave it. No other error involves its depths, and none
    involves two of them, so they are eliminated here.

    Its unknowns are the zoom, its own seven, and the turn and shift of each link's other end.
    """

    def __init__(self, links: list[Link], columns: dict[Station, np.ndarray], zoom: int) -> None:
        self._station, self._others = links[0].new, [link.old for link in links]
        # Links are padded to one length, by matches that get no weight.
        padded = [link.only(np.arange(max(map(len, links))) % len(link)) for link in links]
        self._real = np.arange(len(padded[0])) < np.array([[len(link)] for link in links])
        ours = np.array([link.ours for link in padded])
        self._used = np.unique(ours)
        self._places = np.searchsorted(self._used, ours)
        self._targets = np.array([link.old.rays(link.theirs, 1)[:, :2].T for link in padded])
        self._noise = PIXEL_NOISE * np.array([[[other.pixel]] for other in self._others])
        held = np.full(_UNKNOWNS, _HELD)
        others = [columns.get(other, held)[:6] for other in self._others]
        every = np.concatenate([[zoom], columns.get(self._station, held), *others])
        self._free = every != _HELD
        self.columns = every[self._free]
        ends = 8 + np.arange(6 * len(links)).reshape(-1, 6)
        self._locals = np.c_[np.tile(np.arange(7), (len(links), 1)), ends]

    def equations(self, zoom: float, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """The curvature and the gradient, against `columns`."""
        terms = self._reprojections(zoom, reach)
        # With the error as one more unknown, the last, a product holds the gradient as well.
        width = len(self._free) + 1
        places = np.c_[self._locals, np.full(len(terms), width - 1)]
        flat = terms[:, :-1].reshape(*places.shape, -1)
        products = _summed(
            flat @ flat.swapaxes(1, 2), places[:, :, None], places[:, None], (width, width)
        )
        by_depth = np.einsum("lcam,lam->lcm", terms, terms[:, -1])
        depths, count = self._places[:, None], len(self._used)
        mixed = _summed(by_depth[:, :-1], depths, places[:, :, None], (count, width))
        diagonal = DEPTH_DAMPING + np.bincount(depths.ravel(), by_depth[:, -1].ravel())

        errors, slopes = self._surprises()
        guess, ends = np.c_[-slopes, errors], np.array([7, width - 1])
        products[ends[:, None], ends] += guess.T @ guess
        mixed[:, ends] += guess * slopes[:, None]
        diagonal += slopes**2

        kept = np.append(self._free, True)
        mixed = mixed[:, kept]
        self._depth_steps = mixed / -diagonal[:, None]
        reduced = products[kept][:, kept] + mixed.T @ self._depth_steps
        return reduced[:-1, :-1], reduced[:-1, -1]

    def follow(self, step: np.ndarray) -> None:
        """Moves its depths to suit that step of all the unknowns."""
        moves = self._depth_steps @ np.append(step[self.columns], 1)
        self._station.log_depths[self._used] += moves.clip(-0.5, 0.5)

    def _reprojections(self, zoom: float, reach: float) -> Float[np.ndarray, "link 15 2 match"]:
        """Slopes against the zoom, this pose and the other; the error; its slope against depth."""
        station, poses = self._station, [other.world_from_camera for other in self._others]
        old_from_new = np.linalg.solve(poses, station.world_from_camera[None])
        turn = old_from_new[:, :3, :3]
        points = station.points(self._used, zoom).T[:, self._places].swapaxes(0, 1)
        seen = turn @ points + old_from_new[:, :3, 3:]
        seen[:, 2] = np.maximum(seen[:, 2], 0.05 * points[:, 2])
        image = seen[:, :2] / seen[:, 2:]
        errors = (zoom * image - self._targets) / self._noise
        weights = (self._real / np.sqrt(1 + (errors**2).sum(axis=1) / (2 * reach) ** 2))[:, None]
        gain = weights * zoom / self._noise
        by_seen = np.zeros((len(turn), 3, *image.shape[1:]))
        by_seen[:, 0, 0], by_seen[:, 1, 1], by_seen[:, 2] = 1, 1, -image
        by_seen *= (gain / seen[:, 2:])[:, None]
        by_point = (turn.swapaxes(1, 2) @ by_seen.reshape(len(turn), 3, -1)).reshape(by_seen.shape)
        by_depth = np.einsum("liam,lim->lam", by_point, points)
        by_zoom = gain * image - by_depth + by_point[:, 2] * points[:, 2:]
        by_ours = np.cross(points[:, :, None], by_point, axis=1), by_point
        by_theirs = np.cross(by_seen, seen[:, :, None], axis=1), -by_seen
        last = np.stack([weights * errors, by_depth], axis=1)
        return np.concatenate([by_zoom[:, None], *by_ours, *by_theirs, last], axis=1)

    def _surprises(self) -> tuple[np.ndarray, np.ndarray]:
        """How far each depth is from its guess, and the slope of that."""
        station = self._station
        noise = SHAPE_NOISE if station.is_guessed else FLAT_NOISE
        errors = (station.shortfall(self._used) - station.log_scale) / noise
        # Features lie on outlines, where a guess is often that of the other side.
        weights = (1 + errors**2) ** -0.5
        return weights * errors, weights / noise


def _summed(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    places = (rows * shape[1] + columns).ravel()
    return np.bincount(places, values.ravel(), shape[0] * shape[1]).reshape(shape)
