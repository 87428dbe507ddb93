"""The node's publishers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import MarkerArray

import itok_ros.msg as msg
from itok_ros.pictures import overlay
from itok_ros.ros import messages, results, visualization
from itok_ros.ros.topics import advertise, profile

if TYPE_CHECKING:
    from itok_ros.mapping.object_map import ObjectMap
    from itok_ros.mapping.objects import Event, MapObject
    from itok_ros.pipeline import BatchResult
    from itok_ros.ros.parameters import Parameters

TOPICS = {
    "instances": (msg.InstanceArray, profile(10)),
    "objects": (msg.ObjectArray, profile(1, latched=True)),
    "events": (msg.ObjectEvent, profile(1000)),
    "masks": (Image, profile(8)),
    "overlay": (Image, profile(8)),
    "markers": (MarkerArray, profile(1, latched=True)),
    "cloud": (PointCloud2, profile(1, latched=True)),
    "detections": (Detection3DArray, profile(1, latched=True)),
}


class Outputs:
    def __init__(self, node: Node, parameters: Parameters) -> None:
        self.answers: tuple[int, ...] = ()
        """The last query's objects, which the markers highlight."""
        self._node, self._parameters = node, parameters
        self._publishers = {
            name: advertise(node, kind, f"~/{name}", qos) for name, (kind, qos) in TOPICS.items()
        }
        self._tf = node.create_publisher(TFMessage, "/tf", profile(100))
        self.clear()

    def clear(self) -> None:
        """Lets go of the map."""
        self._shown: dict[str, object] = {}
        self._objects: list[MapObject] = []
        self._converted: dict[int, msg.Object] = {}

    def shows(self, object_map: ObjectMap) -> bool:
        return self._shown.get("objects") == (object_map, object_map.revision)

    def header(self, frame: str = "") -> Header:
        now = self._node.get_clock().now().nanoseconds
        return messages.header(now, frame or self._parameters["world_frame"])

    def publish_batch(self, result: BatchResult, embedding_model: str) -> None:
        posed = self._parameters["use_tf"] or any(instance.id for instance in result.instances)
        world_frame = self._parameters["world_frame"] if posed else None
        self._publishers["instances"].publish(
            results.instance_array(result, world_frame, embedding_model)
        )
        self.publish_events(result.events)
        for view in result.scene.views[len(result.scene.views) - result.new_views :]:
            header, ids = results.view_header(view), results.id_image(result, view)
            if self._heard("masks"):
                self._publishers["masks"].publish(messages.image(header, ids))
            if self._heard("overlay"):
                picture = overlay(view.frame.to_source(view.frame.color), ids)
                self._publishers["overlay"].publish(messages.image(header, picture))

    def publish_events(self, events: Iterable[Event]) -> None:
        for event in events:
            message = results.event(event, self._parameters["world_frame"])
            self._publishers["events"].publish(message)

    def publish_map(self, object_map: ObjectMap) -> None:
        """Sends each topic that is behind the map. All but `~/objects` wait for a listener."""
        state, header, answers = (object_map, object_map.revision), self.header(), self.answers
        if self._shown.get("objects") != state:
            self._convert(object_map.objects())
        objects = list(self._converted.values())
        builders: dict[str, Callable[[], Any]] = {
            "objects": lambda: msg.ObjectArray(
                header=header, metric=object_map.metric, objects=objects
            ),
            "markers": lambda: visualization.markers(header, objects, answers),
            "cloud": lambda: visualization.cloud(header, self._objects),
            "detections": lambda: visualization.detections(header, objects),
        }
        for name, build in builders.items():
            wanted = (state, answers) if name == "markers" else state
            if self._shown.get(name) != wanted and (name == "objects" or self._heard(name)):
                self._publishers[name].publish(build())
                self._shown[name] = wanted
        if self._parameters["publish_tf"]:
            prefix = self._node.get_fully_qualified_name().lstrip("/")
            self._tf.publish(visualization.frames(header, objects, prefix))

    def _convert(self, objects: list[MapObject]) -> None:
        # Objects are immutable, and `_objects` keeps the old ones alive, so identity is a safe key.
        known = self._converted
        self._converted = {
            id(thing): known.get(id(thing)) or results.map_object(thing) for thing in objects
        }
        self._objects = objects

    def _heard(self, name: str) -> bool:
        return self._publishers[name].get_subscription_count() > 0
