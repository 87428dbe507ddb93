"""Camera topics and TF in, keyframes out."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from tf2_msgs.msg import TFMessage

from itok_ros.errors import ItokError
from itok_ros.ros.faults import explain
from itok_ros.ros.parameters import Parameters
from itok_ros.ros.topics import MatchedSubscription, profile
from itok_ros.sensors.assembler import CameraAssembler
from itok_ros.sensors.frame import Capture
from itok_ros.sensors.keyframes import Keyframe, KeyframePicker
from itok_ros.sensors.transform_buffer import TransformBuffer

SILENCE = 5.0
"""Seconds without an image after which a camera counts as stopped."""
_ROUTINE = {"offered", "keyframes", "nothing new", "blurred"}
"""The keyframe picker's counts that are no sign of trouble."""


class CameraInput:
    def __init__(
        self,
        node: Node,
        name: str,
        parameters: Parameters,
        transforms: TransformBuffer,
        take: Callable[[Keyframe], None],
    ) -> None:
        self.name = name
        self.latest: Capture | None = None
        self._parameters, self._take = parameters, take
        self._lock = threading.RLock()
        self._refusals, self._refusal, self._refused_at = 0, "", 0.0
        self._settings = parameters.settings()
        self._picker = KeyframePicker(self._settings)
        self._heard = self._completed = time.monotonic()

        def resolved(topic: str) -> str:
            # Remapping applies to the base name, as with image_transport.
            base = node.resolve_topic_name(f"{name}/{topic}".lstrip("/"))
            if topic not in ("image", "depth"):
                return base
            transport = parameters.of_camera(name, f"{topic}_transport")
            return (
                base if transport == "raw" else f"{base.removesuffix('/' + transport)}/{transport}"
            )

        options = parameters.camera_options(name)
        options = replace(options, image_topic=resolved("image"), depth_topic=resolved("depth"))
        self._assembler = CameraAssembler(options, transforms, name)
        images = (Image, CompressedImage)
        inputs: dict[str, tuple[tuple[type, ...], Callable]] = {
            "image": (images, self._add_image),
            "camera_info": ((CameraInfo,), self._assembler.add_camera_info),
        }
        if options.use_depth:
            inputs["depth"] = (images, self._assembler.add_depth)
            inputs["depth_info"] = ((CameraInfo,), self._assembler.add_depth_info)
        self._subscriptions = {}
        for topic, (kinds, add) in inputs.items():
            full = resolved(topic)
            if full.endswith(("/compressed", "/compressedDepth")):
                kinds = kinds[::-1]
            self._subscriptions[topic] = MatchedSubscription(
                node, full, kinds, partial(self._receive, add), 10, parameters.given()
            )

    @property
    def counts(self) -> dict[str, int]:
        with self._lock:
            return {**self._assembler.counts, **self._picker.counts, "refused": self._refusals}

    @property
    def is_running(self) -> bool:
        return self.latest is not None and time.monotonic() - self._completed < SILENCE

    @property
    def problem(self) -> str:
        """The first stage that is starved, and why."""
        now = time.monotonic()
        if self.is_running:
            return self._refusal * (now - self._refused_at < SILENCE) or self._assembler.problem
        for topic, subscription in self._subscriptions.items():
            if subscription.problem and topic != "depth_info":
                others = ", ".join(subscription.alternatives()[:8])
                return subscription.problem + (
                    f"; remap `{topic}` to one of {others}" * bool(others)
                )
        if now - self._heard > SILENCE:
            image = self._subscriptions["image"].topic
            return f"{image} has a publisher, but no image came for {now - self._heard:.0f} s"
        stalled = "no image has been paired with its depth, calibration and pose lately"
        return self._assembler.problem or stalled

    def poll(self) -> None:
        for capture in self._assembler.poll():
            self.latest, self._completed = capture, time.monotonic()
            try:
                keyframe = self._offer(capture)
            except Exception as error:
                self._refusal, self._refused_at = explain(error), time.monotonic()
                self._refusals += 1
                continue
            if keyframe is not None:
                self._refusal = ""
                self._take(keyframe)

    def keyframe_now(self) -> Keyframe:
        """The latest frame, whether or not it is a new view."""
        if self.latest is None or not self.is_running:
            raise ItokError(f"there is no recent frame: {self.problem}")
        keyframe = self._offer(self.latest, force=True)
        if keyframe is None:
            raise ItokError("the latest frame is blurred")
        return keyframe

    def forget(self, keyframe: Keyframe) -> None:
        with self._lock:
            self._picker.forget(keyframe)

    def look_again(self) -> None:
        """Makes every view new."""
        with self._lock:
            counts, self._settings = self._picker.counts, self._parameters.settings()
            self._picker = KeyframePicker(self._settings)
            self._picker.counts.update(counts)

    def refresh(self) -> None:
        for subscription in self._subscriptions.values():
            subscription.refresh()
        if self._parameters.settings() != self._settings:
            self.look_again()

    def close(self) -> None:
        for subscription in self._subscriptions.values():
            subscription.close()

    def _add_image(self, message: Image | CompressedImage) -> None:
        self._heard = time.monotonic()
        self._assembler.add_image(message)

    def _receive(self, add: Callable[[Any], None], message: Any) -> None:
        add(message)
        self.poll()

    def _offer(self, capture: Capture, force: bool = False) -> Keyframe | None:
        with self._lock:
            before = self._picker.counts.copy()
            keyframe = self._picker.offer(capture, force=force)
            for fault in (self._picker.counts - before).keys() - _ROUTINE:
                raise ItokError(f"frames are being skipped: {fault}")
            return keyframe


class Cameras:
    """All cameras, and the transforms that they share."""

    def __init__(
        self, node: Node, parameters: Parameters, take: Callable[[Keyframe], None]
    ) -> None:
        self.transforms = TransformBuffer()
        self.inputs = {
            name: CameraInput(node, name, parameters, self.transforms, take)
            for name in parameters["cameras"]
        }
        self._node = node
        self._moving = MatchedSubscription(
            node,
            node.resolve_topic_name("/tf"),
            (TFMessage,),
            partial(self._add_transforms, False),
            100,
            parameters.given(),
        )
        self._fixed = node.create_subscription(
            TFMessage, "/tf_static", partial(self._add_transforms, True), profile(100, latched=True)
        )

    def refresh(self) -> None:
        self._moving.refresh()
        for camera in self.inputs.values():
            camera.refresh()

    def close(self) -> None:
        self._moving.close()
        self._node.destroy_subscription(self._fixed)
        for camera in self.inputs.values():
            camera.close()

    def _add_transforms(self, static: bool, message: TFMessage) -> None:
        self.transforms.add_all(message, static)
        for camera in self.inputs.values():
            camera.poll()
