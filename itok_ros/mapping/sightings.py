"""A batch's groups as objects that have no id yet."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage

from itok_ros.geometry.transforms import move
from itok_ros.language.meaning import Evidence
from itok_ros.mapping.objects import MAX_ANCHORS, MapObject, Portrait, distinct_looks, evenly
from itok_ros.mapping.surface import Surface, united
from itok_ros.scene.token_scene import TokenScene, View
from itok_ros.scene.visibility import sight
from itok_ros.sensors.frame import resize_nearest
from itok_ros.settings import Settings

SAMPLING_SIDE = 320
LEAST_PIXELS = 24
LEAST_QUALITY, LEAST_CUT_QUALITY = 0.8, 2.5
"""Roughly the root of the number of language patches that a thing must fill to be worth a name."""
THUMBNAIL_SIDE = 80


def reduced(view: View, max_range: float) -> View:
    """The view at the size at which the map samples it, without depth that is too far to trust."""
    frame = view.frame.fitted(SAMPLING_SIDE)
    assert frame.depth is not None
    depth = np.where(frame.depth < max_range, frame.depth, 0)
    return View(replace(frame, depth=depth), resize_nearest(view.ids, frame.size))


def find_sightings(
    scene: TokenScene, views: Sequence[View], evidence: Sequence[Evidence], settings: Settings
) -> dict[int, MapObject]:
    """By group. `views` are the scene's, `reduced`; groups with too little depth are left out."""
    assert scene.meaning
    surfaces = [_surfaces(view) for view in views]
    cut = [_cut_off(view) for view in views]
    heights = [one.points @ settings.up for found in surfaces for one in found.values()]
    bottom = np.percentile(np.concatenate(heights or [[0]]), 1)
    labels, basis = scene.labels.numpy(), scene.meaning.basis.numpy().astype(np.float16)
    windows = [ndimage.find_objects(view.ids) for view in views]
    sightings = {}
    for group in sorted(set().union(*surfaces)):
        seen_in = [number for number, found in enumerate(surfaces) if group in found]
        surface = united([surfaces[number][group] for number in seen_in]).without_strays(0.04)
        looks = np.stack([evidence[number][group].numpy() for number in seen_in])
        qualities = np.linalg.norm(looks, axis=1)
        cut_off = all(group in cut[number] for number in seen_in)
        if not qualities.all() or qualities.max() < (
            LEAST_CUT_QUALITY if cut_off else LEAST_QUALITY
        ):
            continue
        others = [view for number, view in enumerate(views) if number not in seen_in]
        if len(seen_in) == 1 and any(_denies(view, surface, group) for view in others):
            continue
        poses = np.array([views[number].frame.world_from_camera for number in seen_in])
        directions = surface.points.mean(axis=0) - poses[:, :3, 3]
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        best = seen_in[qualities.argmax()]
        anchors = _anchors_on(surface, scene.anchors.numpy(), labels == group)
        portrait = Portrait(
            quality=float(qualities.max()),
            lowest=bool(np.median(surface.points @ settings.up) < bottom + 0.08),
            viewpoint=poses[qualities.argmax()],
            thumbnail=_thumbnail(views[best].frame.color[windows[best][group]]),
            anchors=scene.anchors.numpy()[anchors],
            codes=scene.meaning.codes.numpy()[anchors].astype(np.float16),
            basis=basis,
        )
        stamps = [views[number].frame.stamp_ns for number in seen_in]
        sightings[group] = MapObject(
            0,
            surface,
            *distinct_looks(looks, directions),
            portrait,
            settings.up,
            min(stamps),
            max(stamps),
            len(seen_in),
        )
    return sightings


def _surfaces(view: View) -> dict[int, Surface]:
    frame, square = view.frame, np.ones((3, 3), np.uint8)
    assert frame.camera and frame.depth is not None and frame.world_from_camera is not None
    # At a mask's rim and at a jump in depth, a pixel may belong to either side or neither.
    inner = cv2.morphologyEx(view.ids, cv2.MORPH_GRADIENT, square) == 0
    steady = cv2.dilate(frame.depth, square) < 1.04 * frame.depth
    pixels = np.flatnonzero(inner & steady & (view.ids > 0))
    pixels = pixels[view.ids.flat[pixels].argsort(kind="stable")]
    ids, starts = np.unique(view.ids.flat[pixels], return_index=True)
    rays, colors = frame.camera.rays().reshape(-1, 3), frame.color.reshape(-1, 3)
    surfaces = {}
    for number, own in zip(ids.tolist(), np.split(pixels, starts[1:]), strict=False):
        if len(own) < LEAST_PIXELS:
            continue
        own = own[:: 1 + len(own) // 2500]
        depth = frame.depth.flat[own]
        points = move(frame.world_from_camera, rays[own] * depth[:, None])
        votes = np.ones(len(own), np.float32)
        spacing = float(np.median(depth)) / frame.camera.fx
        surfaces[number - 1] = Surface(points, colors[own], votes, spacing)
    return surfaces


def _denies(view: View, surface: Surface, group: int) -> bool:
    """Whether the view sees that surface, but as part of something else."""
    seen = sight(surface.points, view.frame)
    return bool((seen.on_surface & (view.ids[seen.pixels] != group + 1)).mean() > 0.4)


def _cut_off(view: View) -> set[int]:
    """Groups that run off the image, or mostly lack depth: a small one is a scrap of something."""
    assert view.frame.depth is not None
    ids = view.ids.astype(int)
    rim = np.concatenate([ids[0], ids[-1], ids[:, 0], ids[:, -1]])
    measured = np.bincount(ids.ravel(), view.frame.depth.ravel() > 0)
    hollow = np.flatnonzero(measured < 0.4 * np.bincount(ids.ravel()))
    return {id - 1 for id in np.union1d(rim, hollow).tolist()}


def _anchors_on(surface: Surface, anchors: np.ndarray, members: np.ndarray) -> np.ndarray:
    low, high = surface.bounds
    inside = ((anchors > low - surface.spacing) & (anchors < high + surface.spacing)).all(axis=1)
    return evenly(np.flatnonzero(members & inside), MAX_ANCHORS)


def _thumbnail(color: np.ndarray) -> bytes:
    scale = min(1, THUMBNAIL_SIDE / max(color.shape[:2]))
    size = [max(1, round(side * scale)) for side in color.shape[1::-1]]
    small = cv2.resize(color[..., ::-1], size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()
