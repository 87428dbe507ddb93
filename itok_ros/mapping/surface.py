"""An object's seen surface, as a bounded number of evenly spaced Gaussians."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, UInt8
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from itok_ros.geometry.transforms import Points

MAX_POINTS = 640
FINEST_SPACING = 0.008
MAX_VOTES = 4.0


@dataclass(frozen=True, eq=False)
class Surface:
    points: Points
    colors: UInt8[np.ndarray, "point 3"]
    votes: Float[np.ndarray, "point"]
    """The views that gave each point to this object, less those that gave it to another."""
    spacing: float

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, kept: Bool[np.ndarray, "point"]) -> "Surface":
        return Surface(self.points[kept], self.colors[kept], self.votes[kept], self.spacing)

    @property
    def area(self) -> float:
        return len(self) * self.spacing**2

    @cached_property
    def bounds(self) -> Float[np.ndarray, "2 3"]:
        return robust_bounds(self.points)

    def share_near(self, other: "Surface", slack: float) -> float:
        """How much of this surface lies on `other`."""
        reach = slack + 0.7 * other.spacing
        gaps, _ = KDTree(other.points).query(self.points, distance_upper_bound=reach)
        return float(np.isfinite(gaps).mean())

    def thinned(self) -> "Surface":
        """One point to a voxel, the best attested, in voxels just large enough to stay bounded."""
        order, spacing = np.argsort(-self.votes, kind="stable"), max(self.spacing, FINEST_SPACING)
        points = self.points[order]
        while True:
            voxels = (points - points.min(axis=0)) // spacing
            keys = voxels.astype(np.int64) @ (1, 2**21, 2**42)
            first = np.unique(keys, return_index=True)[1]
            if len(first) <= MAX_POINTS:
                return replace(self[order[first]], spacing=spacing)
            spacing *= max(1.1, (len(first) / MAX_POINTS) ** 0.45)

    def without_strays(self, gap: float) -> "Surface":
        """Drops small islands, which are mostly background caught at the edge of a mask."""
        pairs = KDTree(self.points).query_pairs(max(gap, 2.2 * self.spacing), output_type="ndarray")
        graph = coo_array((np.ones(len(pairs)), pairs.T), shape=(len(self), len(self)))
        _, island = connected_components(graph, directed=False)
        sizes = np.bincount(island, self.votes)
        return self[sizes[island] >= 0.25 * sizes.max()]


def united(surfaces: Sequence[Surface]) -> Surface:
    points, colors, votes = (
        np.concatenate([getattr(surface, name) for surface in surfaces])
        for name in ("points", "colors", "votes")
    )
    return Surface(points, colors, votes, max(surface.spacing for surface in surfaces)).thinned()


def robust_bounds(points: Points) -> Float[np.ndarray, "2 3"]:
    ordered, skipped = np.sort(points, axis=0), len(points) // 100
    return ordered[[skipped, -1 - skipped]]
