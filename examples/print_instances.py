"""Prints the objects of each batch, with the size of their masks."""

import contextlib

import rclpy
from itok_ros.msg import InstanceArray
from rclpy.executors import ExternalShutdownException

from itok_ros.ros.client import decode_mask


def show(batch: InstanceArray) -> None:
    print(f"{len(batch.views)} views, in the frame {batch.header.frame_id}:")
    for instance in batch.instances:
        at = instance.centroid
        pixels = sum(decode_mask(mask, batch).sum() for mask in instance.masks)
        print(
            f"  {instance.id} {instance.label} ({at.x:.2f}, {at.y:.2f}, {at.z:.2f}) {pixels} pixels"
        )


if __name__ == "__main__":
    rclpy.init()
    node = rclpy.create_node("print_instances")
    node.create_subscription(InstanceArray, "itok/instances", show, 10)
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
