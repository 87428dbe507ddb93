"""A map's results as a ROS 2 bag, on the node's topics, written without ROS."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from rosbags import interfaces, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import itok_ros
from itok_ros.errors import ItokError
from itok_ros.files import replacing
from itok_ros.geometry.transforms import Pose, quaternion_xyzw
from itok_ros.mapping.objects import Event, MapObject
from itok_ros.sensors.messages import SECOND, Message

KEYFRAME = "itok_keyframe"
"""Not the camera's own frame, which has a parent already if the input is played alongside."""


def write_result_bag(
    folder: Path,
    world_frame: str,
    objects: Sequence[MapObject],
    events: Sequence[Event],
    keyframes: Sequence[tuple[int, Pose]],
) -> None:
    """`keyframes` holds each one's stamp and pose."""
    stamps = [stamp_ns for stamp_ns, _ in keyframes] + [event.stamp_ns for event in events]
    if max(stamps) >= 2**31 * SECOND:
        raise ItokError(f"cannot write {folder}: ROS 2 has no stamps past the year 2038")
    build = _Messages(world_frame)
    entries = [(stamp_ns, "/tf", build.tf(stamp_ns, pose)) for stamp_ns, pose in keyframes]
    entries += [(event.stamp_ns, "/itok/events", build.event(event)) for event in events]
    entries.append((max(stamps), "/itok/objects", build.objects(max(stamps), objects)))
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch) / folder.name
        with rosbag2.Writer(draft, version=8, storage_plugin=rosbag2.StoragePlugin.MCAP) as writer:
            connections = {
                topic: writer.add_connection(
                    topic,
                    kind,
                    typestore=build.store,
                    offered_qos_profiles=[_qos(latched=topic == "/itok/objects")],
                )
                for topic, kind in {topic: m.__msgtype__ for _, topic, m in entries}.items()
            }
            for stamp_ns, topic, message in sorted(entries, key=lambda entry: entry[0]):
                data = build.store.serialize_cdr(message, message.__msgtype__)
                writer.write(connections[topic], stamp_ns, data)
        for written in draft.iterdir():
            with replacing(folder / written.name) as target:
                shutil.copyfile(written, target)


def definitions_folder() -> Path:
    """msg/ in a checkout; pip and colcon both install it under their prefix's share/."""
    parents = Path(itok_ros.__file__).resolve().parents
    for folder in (parents[1] / "msg", *(parent / "share/itok_ros/msg" for parent in parents)):
        if (folder / "ObjectArray.msg").is_file():
            return folder
    raise ItokError("share/itok_ros/msg is missing from this installation; install it again")


class _Messages:
    def __init__(self, world_frame: str) -> None:
        self._world_frame, self.store = world_frame, get_typestore(Stores.ROS2_JAZZY)
        types: dict[str, Any] = {}
        for path in definitions_folder().glob("*.msg"):
            types |= get_types_from_msg(path.read_text("utf-8"), f"itok_ros/msg/{path.stem}")
        self.store.register(types)

    def tf(self, stamp_ns: int, pose: Pose) -> Message:
        shift = self._geometry("Vector3", pose[:3, 3])
        turn = self._geometry("Quaternion", quaternion_xyzw(pose))
        motion = self._new("geometry_msgs/Transform", shift, turn)
        link = self._new("geometry_msgs/TransformStamped", self._header(stamp_ns), KEYFRAME, motion)
        return self._new("tf2_msgs/TFMessage", [link])

    def event(self, event: Event) -> Message:
        return self._new(
            "itok_ros/ObjectEvent",
            header=self._header(event.stamp_ns),
            kind=getattr(self.store.types["itok_ros/msg/ObjectEvent"], event.kind.upper()),
            id=event.id,
            successor_id=event.successor_id,
            position=self._geometry("Point", event.position),
        )

    def objects(self, stamp_ns: int, objects: Sequence[MapObject]) -> Message:
        header, described = self._header(stamp_ns), list(map(self._object, objects))
        return self._new("itok_ros/ObjectArray", header=header, metric=True, objects=described)

    def _object(self, known: MapObject) -> Message:
        size = self._geometry("Vector3", known.box.size)
        return self._new(
            "itok_ros/Object",
            id=known.id,
            label=known.label,
            name=known.name,
            confidence=known.confidence,
            centroid=self._geometry("Point", known.centroid),
            box=self._new("itok_ros/Box", pose=self._pose(known.box.world_from_box), size=size),
            first_seen=self._time(known.first_seen_ns),
            last_seen=self._time(known.last_seen_ns),
            sightings=known.sightings,
            tentative=bool(known.tentative),
            structure=bool(known.structure),
            viewpoint=self._pose(known.viewpoint),
        )

    def _pose(self, pose: Pose) -> Message:
        position = self._geometry("Point", pose[:3, 3])
        orientation = self._geometry("Quaternion", quaternion_xyzw(pose))
        return self._new("geometry_msgs/Pose", position, orientation)

    def _header(self, stamp_ns: int) -> Message:
        return self._new("std_msgs/Header", self._time(stamp_ns), self._world_frame)

    def _time(self, stamp_ns: int) -> Message:
        return self._new("builtin_interfaces/Time", *divmod(int(stamp_ns), SECOND))

    def _geometry(self, name: str, values: ArrayLike) -> Message:
        return self._new(f"geometry_msgs/{name}", *np.asarray(values, float).tolist())

    def _new(self, kind: str, /, *values: Any, **fields: Any) -> Message:
        return self.store.types[kind.replace("/", "/msg/")](*values, **fields)


def _qos(latched: bool) -> interfaces.Qos:
    unlimited, durability = interfaces.QosTime(0, 0), interfaces.QosDurability
    return interfaces.Qos(
        history=interfaces.QosHistory.KEEP_LAST,
        depth=1 if latched else 1000,
        reliability=interfaces.QosReliability.RELIABLE,
        durability=durability.TRANSIENT_LOCAL if latched else durability.VOLATILE,
        deadline=unlimited,
        lifespan=unlimited,
        liveliness=interfaces.QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=unlimited,
        avoid_ros_namespace_conventions=False,
    )
