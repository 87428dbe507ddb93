"""Work on many surfaces at once gives what plain work on each would."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from itok_ros.mapping.boxes import extents
from itok_ros.mapping.surface import MAX_POINTS, Surface, Surfaces

seeds = st.integers(0, 10**6)
places = st.sampled_from([(0, 0, 0), (-30, 7, 2), (500_000, 5_400_000, 300)])


def surface(points, votes=1.0):
    count = len(points)
    return Surface(points, np.zeros((count, 3), np.uint8), np.full(count, votes, np.float32), 0.01)


@given(seeds, places)
def test_thinning_keeps_the_best_attested_point_of_each_voxel(seed, place):
    rng = np.random.default_rng(seed)
    clouds = [place + rng.random((count, 3)) * rng.random(3) for count in (1, 50, 3000)]
    given = [surface(cloud, rng.integers(1, 6, len(cloud))) for cloud in clouds]
    thinned = Surfaces.of(given).thinned()
    for number, whole in enumerate(given):
        thin = thinned[number]
        voxels, voxel = np.unique(
            np.floor(whole.points * (1 / thin.spacing)), axis=0, return_inverse=True
        )
        best = np.zeros(len(voxels))
        np.maximum.at(best, voxel.ravel(), whole.votes)
        assert len(thin) == len(voxels) <= MAX_POINTS
        assert sorted(thin.votes) == sorted(best)
        assert not KDTree(whole.points).query(thin.points)[0].any()


@given(seeds, places)
def test_strays_are_judged_within_their_own_surface(seed, place):
    rng = np.random.default_rng(seed)
    body, speck = place + 0.1 * rng.random((400, 3)), place + (0.2 + 0.01 * rng.random((9, 3)))
    both = Surfaces.of([surface(np.vstack([body, speck])), surface(speck)]).without_strays()
    assert np.array_equal(both[0].points, body)
    assert np.array_equal(both[1].points, speck)


@given(seeds, places)
def test_boxes_are_upright_and_fit(seed, place):
    rng = np.random.default_rng(seed)
    level = Rotation.random(random_state=seed)
    up, sizes = level.apply([0, 0, 1]), [(2, 0.5, 1), (0.3, 0.1, 0.02)]
    clouds = [place + level.apply(rng.choice([-0.5, 0.5], (300, 3)) * size) for size in sizes]
    centroids, bounds, poses, found = extents(Surfaces.of(list(map(surface, clouds))), tuple(up))
    assert np.allclose(centroids - place, [(cloud - place).mean(axis=0) for cloud in clouds])
    assert np.allclose(bounds[:, 1] - bounds[:, 0], [np.ptp(cloud, axis=0) for cloud in clouds])
    assert np.allclose(found, sizes, atol=1e-4)
    assert np.allclose(poses[:, :3, 3] - place, 0, atol=1e-4)
    assert np.allclose(poses[:, :3, 2], up)
    assert np.allclose(np.linalg.det(poses), 1)
