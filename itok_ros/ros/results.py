"""The pipeline's results as this package's messages."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage
from sensor_msgs.msg import RegionOfInterest
from std_msgs.msg import Header

import itok_ros.msg as msg
from itok_ros.geometry.transforms import Pose, move
from itok_ros.mapping.messages import MapWire
from itok_ros.ros import messages

if TYPE_CHECKING:
    from itok_ros.mapping.search import Match
    from itok_ros.pipeline import BatchResult
    from itok_ros.scene.token_scene import View

_WIRE = MapWire(messages.generated)
box, map_object, event = _WIRE.box, _WIRE.map_object, _WIRE.event


def view_header(view: View) -> Header:
    return messages.header(view.frame.stamp_ns, view.frame.frame_id)


def instance_array(
    result: BatchResult, world_frame: str | None, embedding_model: str
) -> msg.InstanceArray:
    """`world_frame` is None for a batch without poses."""
    views = result.scene.views
    header = view_header(views[0])
    if world_frame is not None:
        header = messages.header(views[-1].frame.stamp_ns, world_frame)
    instances = {
        instance.group: msg.Instance(
            id=int(instance.id),
            label=instance.label,
            confidence=float(instance.confidence),
            centroid=messages.point(instance.centroid),
            box=box(instance.box),
            embedding=messages.floats(instance.embedding),
        )
        for instance in result.instances
    }
    described = []
    for index, view in enumerate(views):
        ids = view.frame.to_source(view.ids)
        described.append(_view(view, ids.shape, is_new=index >= len(views) - result.new_views))
        for group, window in enumerate(ndimage.find_objects(ids)):
            if window is not None and group in instances:
                instances[group].masks.append(
                    _mask(index, described[-1].header, window, ids[window] == group + 1)
                )
    return msg.InstanceArray(
        header=header,
        posed=world_frame is not None,
        metric=result.scene.metric,
        embedding_model=embedding_model,
        views=described,
        instances=list(instances.values()),
    )


def id_image(result: BatchResult, view: View) -> np.ndarray:
    """Map ids in the published image's pixels. Outside the map, instances count from 1."""
    if not any(instance.id for instance in result.instances):
        numbered = (replace(one, id=place) for place, one in enumerate(result.instances, 1))
        result = replace(result, instances=tuple(numbered))
    return view.frame.to_source(result.object_ids(view))


def match(source: Match, frame_from_world: Pose) -> msg.Match:
    return msg.Match(
        object=map_object(source.object, frame_from_world),
        score=float(source.score),
        point=messages.point(move(frame_from_world, source.point)),
    )


def _view(view: View, shape: tuple[int, ...], is_new: bool) -> msg.View:
    frame = view.frame
    assert frame.camera is not None and frame.world_from_camera is not None
    return msg.View(
        header=view_header(view),
        camera=frame.stream,
        pose=messages.pose(frame.world_from_camera),
        width=shape[1],
        height=shape[0],
        k=frame.camera.matrix.ravel(),
        is_new=is_new,
    )


def _mask(view: int, header: Header, window: tuple[slice, slice], pixels: np.ndarray) -> msg.Mask:
    (rows, columns), (height, width) = window, pixels.shape
    roi = RegionOfInterest(x_offset=columns.start, y_offset=rows.start, height=height, width=width)
    return msg.Mask(view=view, roi=roi, image=messages.png(header, pixels * np.uint8(255)))
