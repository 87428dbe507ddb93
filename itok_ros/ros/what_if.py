"""A picture of the map as it would be after some edits."""

from collections.abc import Sequence

import numpy as np

from itok_ros.errors import ItokError
from itok_ros.geometry.camera import Camera
from itok_ros.geometry.transforms import Pose, invert
from itok_ros.mapping.object_map import ObjectMap
from itok_ros.scene import edit
from itok_ros.scene.render import render
from itok_ros.sensors.frame import Color, Depth, Ids

Placements = Sequence[tuple[int, Pose]]
"""Object ids, each with the new pose of its box."""


def render_edited(
    object_map: ObjectMap,
    camera: Camera,
    world_from_camera: Pose,
    removed: Sequence[int],
    moved: Placements,
    inserted: Placements,
) -> tuple[Color, Depth, Ids]:
    original, ids = object_map.token_scene()
    groups = {object_id: group for group, object_id in enumerate(ids)}

    def located(object_id: int) -> tuple[int, Pose]:
        thing = object_map.get(object_id)
        if thing.id not in groups:
            raise ItokError(f"object {object_id} changed while it was being drawn; ask again")
        return groups[thing.id], invert(thing.box.world_from_box)

    changed = [located(object_id)[0] for object_id in (*removed, *(one[0] for one in moved))]
    if len(set(changed)) < len(changed):
        raise ItokError("an object can be removed or moved only once in a picture")
    scene, shown_ids = original, [0, *ids]
    for object_id, world_from_box in moved:
        group, box_from_world = located(object_id)
        scene = edit.move(scene, [group], world_from_box @ box_from_world)
    for object_id, world_from_box in inserted:
        group, box_from_world = located(object_id)
        scene = edit.insert(scene, original, [group], world_from_box @ box_from_world)
        shown_ids.append(ids[group])
    picture = render(edit.remove(scene, changed[: len(removed)]), camera, world_from_camera)
    depth = np.where(picture.depth > 0, picture.depth, np.float32("nan"))
    return picture.color, depth, np.array(shown_ids, np.int32)[picture.ids]
