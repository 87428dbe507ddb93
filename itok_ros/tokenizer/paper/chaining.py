"""Unposed batches each have a frame and a scale of their own. A shared view joins them."""

from dataclasses import replace

import numpy as np

from itok_ros.errors import ItokError
from itok_ros.geometry.transforms import invert, level_axes, look_at, rigid
from itok_ros.scene.edit import transform
from itok_ros.scene.token_scene import TokenScene
from itok_ros.settings import Vector
from itok_ros.tokenizer.paper.placement import scale_from_depth


def started(scene: TokenScene, up: Vector) -> TokenScene:
    """`scene` in a world whose origin is its first camera, taken to be level and facing x."""
    forward = level_axes(up)[:, 0]
    return transform(scene, look_at(np.zeros(3), forward, up))


def continued(scene: TokenScene, previous: TokenScene) -> TokenScene:
    """`scene` in the frame and scale of `previous`, whose last view must be its first.

    Nothing corrects drift: each batch's error is handed on to the next.
    """
    then, now = previous.views[-1].frame, scene.views[0].frame
    if (then.stream, then.stamp_ns, then.name) != (now.stream, now.stamp_ns, now.name):
        raise ItokError(f"a batch that starts at frame {now.name} cannot follow frame {then.name}")
    assert then.world_from_camera is not None and now.world_from_camera is not None
    assert now.depth is not None
    metric = scene.metric and previous.metric
    scale = 1.0 if metric else scale_from_depth([then.depth], [now.depth])
    if scale is None:
        raise ItokError(f"two batches agree on too little of frame {now.name} to be joined")
    own_from_camera = rigid(now.world_from_camera[:3, :3], scale * now.world_from_camera[:3, 3])
    previous_from_own = then.world_from_camera @ invert(own_from_camera)
    return replace(transform(scene, previous_from_own, scale), metric=metric)
