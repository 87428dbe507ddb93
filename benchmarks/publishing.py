"""The share of a core that `~/objects` takes, while the map changes five times a second.

python benchmarks/publishing.py [--objects 100 10000] [--seconds 60]
"""

import argparse
import sys
import time
from dataclasses import replace

import numpy as np
from rclpy.node import Node

from benchmarks.support.machine import describe
from itok_ros.language.vocabulary import word_embeddings
from itok_ros.mapping.ledger import Ledger
from itok_ros.mapping.object_map import ObjectMap
from itok_ros.mapping.objects import MapObject, Portrait
from itok_ros.mapping.surface import MAX_POINTS, Surface
from itok_ros.ros import local
from itok_ros.ros.outputs import Outputs
from itok_ros.ros.parameters import Parameters
from itok_ros.ros.repeater import Repeater

CHANGED = 10
"""Objects in each change."""
LISTENER = """
from itok_ros.ros import local, outputs
import contextlib, rclpy
with contextlib.suppress(KeyboardInterrupt), local.own_node("listener") as node:
    kind, qos = outputs.TOPICS["objects"]
    node.create_subscription(kind, "/itok/objects", lambda data: None, qos, raw=True)
    while True:
        rclpy.spin_once(node, timeout_sec=0.2)
"""


def scattered_map(count: int) -> ObjectMap:
    words, random = word_embeddings(), np.random.default_rng(0)
    shape = random.uniform(-0.2, 0.2, (MAX_POINTS, 3))
    surface = Surface(shape, np.zeros(shape.shape, np.uint8), np.ones(len(shape)), 0.02)
    portrait = Portrait(1.0, np.eye(4), b"", shape[:0], np.zeros((0, 8)), words[:8])
    objects = [
        MapObject(
            id=number,
            surface=replace(surface, points=shape + random.uniform(-50, 50, 3)),
            looks=words[[number % len(words)]],
            look_directions=np.eye(3)[:1],
            portrait=portrait,
            up=(0.0, 0.0, 1.0),
            first_seen_ns=1,
            last_seen_ns=2,
            sightings=2,
        )
        for number in range(1, count + 1)
    ]
    return ObjectMap(Ledger(objects, next_id=count + 1), "map")


def measure(node: Node, parameters: Parameters, count: int, seconds: float) -> None:
    random, outputs, costs = np.random.default_rng(0), Outputs(node, parameters), []
    object_map = scattered_map(count)

    def publish() -> None:
        before = time.thread_time()
        outputs.publish_map(object_map)
        costs.append(time.thread_time() - before)

    publish()
    first, changing = costs.pop(), 0.0
    began, spent = time.monotonic(), time.process_time()
    repeater = Repeater(publish, lambda: 1 / parameters["objects_rate"])
    while time.monotonic() - began < seconds:
        before = time.thread_time()
        for object_id in random.integers(1, count + 1, CHANGED):
            object_map.rename(int(object_id), "")
        changing += time.thread_time() - before
        time.sleep(0.2)
    repeater.stop()
    share = (time.process_time() - spent - changing) / seconds
    print(
        f"{count:>6} objects: {share:.1%} of a core, a snapshot every {seconds / len(costs):.1f} s "
        f"at {1000 * np.median(costs):.0f} ms each; the first took {first:.2f} s {repeater.problem}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, nargs="+", default=[100, 10_000])
    parser.add_argument("--seconds", type=float, default=60)
    arguments = parser.parse_args()
    print(f"{describe()}; all threads, with one subscriber")
    local.keep_to_this_machine()
    with local.running([sys.executable, "-c", LISTENER]), local.own_node("itok") as own:
        defaults = Parameters(own, lambda: True)
        for size in arguments.objects:
            measure(own, defaults, size, arguments.seconds)
