"""Follows corners from one picture into another, once a few matches have laid it over the first."""

import cv2
import numpy as np
from jaxtyping import Float, Integer, UInt8
from scipy.spatial import KDTree

Pixels = Float[np.ndarray, "n 2"]
Picture = UInt8[np.ndarray, "height width"]

CORNERS, SPACING = 450, 10
LEAST_SEEDS = 6
OFF_PLANE = 16.0
"""Pixels of parallax that optical flow can bridge by itself."""
WINDOW, SURROUND = (16, 16), (31, 31)
MOST_RETURN_MISS = 0.5
LEAST_LIKENESS = 0.7
LEAST_FOLLOWED = 12
"""Fewer may have been found by chance."""
MARGIN = 4
SMALL, BLOCKS = (192, 144), (16, 12)
TEXTURED = 12**2


def contrast(grey: Picture) -> Picture:
    """Faint texture counts as much as strong, and exposure not at all."""
    brightness = np.log(grey + np.float32(20))
    detail = brightness - cv2.blur(cv2.blur(brightness, SURROUND), SURROUND)
    detail /= np.sqrt(cv2.blur(detail**2, SURROUND).clip(0) + 0.02**2)
    return (128 + 45 * detail).clip(0, 255).astype(np.uint8)


def mostly_changed(old: Picture, new: Picture) -> bool:
    """Whether most of what has texture is no longer in its place, as when the camera has moved."""
    before, after = (_shrunk(one, SMALL) - np.float32(128) for one in (old, new))
    energy, change = _shrunk(before**2 + after**2, BLOCKS), _shrunk((before - after) ** 2, BLOCKS)
    textured = energy > 2 * TEXTURED
    return bool((change > energy / 4)[textured].sum() > 0.6 * textured.sum())


def _shrunk(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def more_corners(picture: Picture, taken: Pixels) -> Pixels:
    """New ones, away from those that there are."""
    free = np.full_like(picture, 255)
    free[tuple(taken.astype(int).T[::-1])] = 0
    free = cv2.erode(free, np.ones((2 * SPACING, 2 * SPACING), np.uint8))
    count = CORNERS - len(taken)
    found = cv2.goodFeaturesToTrack(picture, count, 0.003, SPACING, mask=free, blockSize=5)
    return np.zeros((0, 2)) if found is None else found[:, 0]


def followed(
    old: Picture, new: Picture, corners: Pixels, old_seeds: Pixels, new_seeds: Pixels
) -> tuple[Integer[np.ndarray, "n"], Pixels]:
    """Which of the old picture's corners are found in the new one, and where."""
    nothing = np.zeros(0, int), np.zeros((0, 2))
    if len(old_seeds) < LEAST_SEEDS or len(corners) < LEAST_FOLLOWED:
        return nothing
    plane, fits = cv2.findHomography(old_seeds, new_seeds, cv2.USAC_FAST, OFF_PLANE, maxIters=500)
    if plane is None or fits.sum() < LEAST_SEEDS:
        return nothing
    laid = cv2.warpPerspective(
        new, plane, old.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderValue=128
    )
    kept = np.flatnonzero(_inside(_mapped(plane, corners), new))
    if len(kept) < LEAST_FOLLOWED:
        return nothing
    starts = corners[kept].astype(np.float32)
    # What stands off the plane has moved about as its nearest seeds have.
    parallax = _mapped(np.linalg.pinv(plane), new_seeds) - old_seeds
    lead = np.median(parallax[KDTree(old_seeds).query(starts, 5)[1]], axis=1).astype(np.float32)
    ends = _flow(old, laid, starts, lead)
    alike = (_patches(old, starts) * _patches(laid, ends)).sum(axis=1) > LEAST_LIKENESS
    alike &= _inside(_mapped(plane, ends), new)
    if alike.sum() < LEAST_FOLLOWED:
        return nothing
    kept, starts, ends, lead = kept[alike], starts[alike], ends[alike], lead[alike]
    returned = np.linalg.norm(_flow(laid, old, ends, -lead) - starts, axis=1) < MOST_RETURN_MISS
    if returned.sum() < LEAST_FOLLOWED:
        return nothing
    return kept[returned], _mapped(plane, ends[returned])


def _mapped(homography: np.ndarray, pixels: Pixels) -> Pixels:
    return cv2.perspectiveTransform(pixels[None], homography)[0]


def _inside(pixels: Pixels, picture: Picture) -> np.ndarray:
    return np.minimum(pixels, np.subtract(picture.shape[::-1], 1) - pixels).min(axis=1) > MARGIN


def _flow(before: Picture, after: Picture, starts: Pixels, lead: Pixels) -> Pixels:
    return cv2.calcOpticalFlowPyrLK(
        before,
        after,
        starts,
        starts + lead,
        winSize=WINDOW,
        maxLevel=2,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 0.03),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )[0]


def _patches(picture: Picture, centres: Pixels) -> Float[np.ndarray, "n pixel"]:
    """Their dot product is a correlation."""
    rows, columns = np.indices(WINDOW, np.float32).reshape(2, -1) - (WINDOW[0] - 1) / 2
    values = cv2.remap(picture, centres[:, :1] + columns, centres[:, 1:] + rows, cv2.INTER_LINEAR)
    centred = values - values.mean(axis=1, keepdims=True, dtype=np.float32)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-6)
