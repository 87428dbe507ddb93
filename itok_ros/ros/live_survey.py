"""Listens to every camera topic, TF and the clock of a running system."""

import time
from functools import partial
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from tf2_msgs.msg import TFMessage

from itok_ros.ros.topics import MatchedSubscription, type_name
from itok_ros.sensors.survey import Survey

_KINDS = {type_name(kind): kind for kind in (Image, CompressedImage, CameraInfo, TFMessage, Clock)}
_DISCOVERY_PERIOD = 0.25


def survey_graph(node: Node, seconds: float) -> Survey:
    """Listens for `seconds` after the last topic was found or first heard, up to thrice that."""
    survey, subscriptions = Survey(), dict[str, MatchedSubscription]()
    began = last_found = time.monotonic()

    def hear(topic: str, kind: str, message: Any) -> None:
        nonlocal last_found
        # A reliable stream can start seconds after it was matched, at its next heartbeat.
        if not survey.add_topic(topic, kind).count:
            last_found = time.monotonic()
        survey.add(topic, kind, message, time.time_ns())

    def discover() -> None:
        nonlocal last_found
        for topic, _ in node.get_topic_names_and_types():
            offers = node.get_publishers_info_by_topic(topic)
            if not offers or (kind := offers[0].topic_type) not in _KINDS:
                continue
            policies = [
                policy.name.lower()
                for offer in offers
                for policy in (offer.qos_profile.reliability, offer.qos_profile.durability)
            ]
            survey.add_topic(topic, kind, ", ".join(dict.fromkeys(policies)))
            if topic not in subscriptions:
                last_found = time.monotonic()
                subscriptions[topic] = MatchedSubscription(
                    node, topic, [_KINDS[kind]], partial(hear, topic, kind), 30
                )
            subscriptions[topic].refresh()

    node.create_timer(_DISCOVERY_PERIOD, discover)
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while time.monotonic() < min(last_found + seconds, began + 3 * seconds):
        executor.spin_once(_DISCOVERY_PERIOD)
    return survey
