"""Everything that runs while the node is active."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rclpy.node import Node

from itok_ros.errors import ItokError
from itok_ros.geometry.transforms import Pose
from itok_ros.mapping.messages import SAME_FRAME
from itok_ros.ros.cameras import Cameras
from itok_ros.ros.outputs import Outputs
from itok_ros.ros.parameters import Parameters
from itok_ros.ros.repeater import Repeater
from itok_ros.ros.worker import Worker
from itok_ros.sensors.messages import frame_name

if TYPE_CHECKING:
    from itok_ros.pipeline import Pipeline
    from itok_ros.ros.map_store import MapStore

_FOLLOW_PERIOD = 0.2


class Session:
    def __init__(
        self,
        node: Node,
        parameters: Parameters,
        outputs: Outputs,
        pipeline: Pipeline,
        store: MapStore,
    ) -> None:
        self.parameters, self.outputs = parameters, outputs
        self.pipeline, self.store = pipeline, store
        self.cameras = Cameras(node, parameters, lambda keyframe: self.worker.put(keyframe))
        self.worker = Worker(
            pipeline,
            parameters,
            lambda result: outputs.publish_batch(result, pipeline.language.name),
        )
        self.repeaters = {
            "following odom": Repeater(self._follow, lambda: _FOLLOW_PERIOD),
            "publishing": Repeater(
                lambda: outputs.publish_map(pipeline.map), lambda: 1 / parameters["objects_rate"]
            ),
            "saving": Repeater(
                lambda: store.autosave(pipeline.map), lambda: parameters["save_period"]
            ),
        }

    def from_world(self, frame: str) -> Pose:
        """The latest transform into `frame`. Empty is the world frame."""
        world = self.parameters["world_frame"]
        if frame_name(frame) in ("", world):
            return SAME_FRAME
        return self.cameras.transforms.lookup(frame_name(frame), world, None)

    def look_again(self) -> None:
        for camera in self.cameras.inputs.values():
            camera.look_again()

    def refresh(self) -> None:
        self.cameras.refresh()
        while self.worker.lost:
            keyframe = self.worker.lost.popleft()
            self.cameras.inputs[keyframe.frame.stream].forget(keyframe)

    def stop(self, wait: bool = True) -> None:
        self.cameras.close()
        self.worker.stop(wait)
        for repeater in self.repeaters.values():
            repeater.stop(wait)

    def _follow(self) -> None:
        world, odom = self.parameters["world_frame"], self.parameters["odom_frame"]
        if not self.parameters["use_tf"] or odom in ("", world):
            return
        try:
            world_from_odom = self.cameras.transforms.lookup(world, odom, None)
        except ItokError:
            return  # Many robots have no localiser, and so no such link.
        stamps = [
            camera.latest.stamp_ns for camera in self.cameras.inputs.values() if camera.latest
        ]
        if stamps:
            self.outputs.publish_events(self.pipeline.map.follow(world_from_odom, max(stamps)))
