"""What real cameras do to a perfect picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from itok_ros.scene.token_scene import View
from itok_ros.sensors.frame import Color, Depth, Ids, resize_nearest
from itok_ros.training.simulator.textures import smooth_noise


def spoil_color(rng: np.random.Generator, color: Color, depth: Depth) -> Color:
    size = depth.shape[::-1]
    # Creases get less ambient light; a surface behind its surroundings is in one.
    recess = (depth - cv2.GaussianBlur(depth, (0, 0), rng.uniform(2, 6))).clip(0, 0.04)
    light = (1 - rng.uniform(0, 8) * recess) * np.exp(0.1 * smooth_noise(rng, (4, 3), size))
    if rng.random() < 0.3:
        glare = smooth_noise(rng, rng.integers(3, 12, 2).tolist(), size)
        light *= 1 + rng.uniform(0.2, 0.9) * ((glare - 0.8) * rng.uniform(1, 8)).clip(0, 1)
    image = color * (light[..., None] * rng.uniform(0.88, 1.12, 3).astype(np.float32))
    image *= (rng.uniform(85, 205) / max(image.mean(), 20)) ** 0.7 / 255
    image = 255 * image.clip(0, 1) ** rng.uniform(0.8, 1.35)
    if rng.random() < 0.22:
        streak, reach = np.zeros((11, 11), np.float32), rng.integers(-5, 6, 2)
        cv2.line(streak, (5 - reach).tolist(), (5 + reach).tolist(), 1.0)
        image = cv2.filter2D(image, -1, streak / streak.sum())
    image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 0.9))
    image += rng.uniform(0, 5) * rng.standard_normal(image.shape, np.float32)
    return image.clip(0, 255).astype(np.uint8)


def spoil_depths(rng: np.random.Generator, views: Sequence[View]) -> list[Depth]:
    return [spoil_depth(rng, v.frame.depth, v.frame.color, v.ids) for v in views]


def spoil_depth(rng: np.random.Generator, depth: Depth, color: Color, ids: Ids) -> Depth:
    size = depth.shape[::-1]
    if rng.random() < 0.1:
        return depth
    lost = _holes(rng, depth, color, ids)
    disparity = 1 / depth.clip(0.1)
    if rng.random() < 0.35:  # stereo and time-of-flight sensors round edges off
        disparity = cv2.GaussianBlur(disparity, (0, 0), rng.uniform(0.5, 1.8))
    grain = (np.array(size) / rng.uniform(1.5, 8)).astype(int).tolist()
    disparity += rng.uniform(0.0003, 0.002) * smooth_noise(rng, grain, size)
    disparity *= 1 + rng.uniform(0, 0.004) * smooth_noise(rng, (8, 6), size)
    if rng.random() < 0.6:
        step = rng.uniform(0.001, 0.004)
        disparity = (disparity / step).round() * step
    measured = np.where(lost, 0, 1 / disparity.clip(0.05)).astype(np.float32)
    # Ragged edges, and depth that sits a little beside the colour.
    rows, columns = np.indices(depth.shape, np.float32)
    ragged, offset = rng.uniform(0.2, 1.2), rng.normal(0, 5 if rng.random() < 0.25 else 1.3, 2)
    columns += offset[0] + ragged * smooth_noise(rng, grain, size)
    rows += offset[1] + ragged * smooth_noise(rng, grain, size)
    return cv2.remap(measured, columns, rows, cv2.INTER_NEAREST)


def _holes(rng: np.random.Generator, depth: Depth, color: Color, ids: Ids) -> np.ndarray:
    size = depth.shape[::-1]
    blotches = smooth_noise(rng, (24, 18), size)
    farthest = np.median(depth) * rng.uniform(1.25, 5)
    lost = (depth == 0) | (depth > farthest * (1 + 0.03 * blotches))
    slope = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    lost |= slope > depth * rng.uniform(0.015, 0.12) * (1 + 0.3 * blotches).clip(0.4)
    if rng.random() < 0.7:  # the projector's shadow falls on one side of near things
        reach = int(rng.integers(2, 9))
        corner = (int(rng.choice([0, reach - 1])), 0)
        lost |= cv2.erode(depth, np.ones((1, reach), np.uint8), anchor=corner) < 0.93 * depth
    if rng.random() < 0.35:
        lost |= cv2.blur(color.max(axis=2), (5, 5)) < rng.uniform(15, 50) + 8 * blotches
    shiny = rng.random(int(ids.max()) + 1) < 0.05
    lost |= shiny[ids] & (blotches > rng.uniform(-1.5, 1))
    if rng.random() < 0.3:
        lost |= resize_nearest(rng.random((size[1] // 2, size[0] // 2)), size) < rng.uniform(0, 0.2)
    if rng.random() < 0.5:
        top, bottom, left, right = rng.integers(1, 45, 4)
        lost[:top] = lost[-bottom:] = lost[:, :left] = lost[:, -right:] = True
    return lost
