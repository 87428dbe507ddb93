"""Turns "go to the sofa" into a goal on `goal_pose` that stands off from the object and faces it.

python3 examples/go_to.py "go to the sofa"
"""

import math
import re
import sys
import time

import cv2
import numpy as np
import rclpy
from cv_bridge import CvBridge
from geometry_msgs.msg import PoseStamped
from itok_ros.srv import GetObject
from rclpy.duration import Duration
from tf_transformations import quaternion_from_euler, quaternion_matrix

from itok_ros.errors import ItokError
from itok_ros.ros.client import Client

STAND_OFF = 0.6
"""Metres between the goal and the object's box."""


def goal_for(found: GetObject.Response) -> PoseStamped:
    """On the side that the robot saw the object from, since that side is likely to be free."""
    box, eye = found.object.box, found.object.viewpoint.position
    centre, turn = box.pose.position, box.pose.orientation
    heading = math.atan2(centre.y - eye.y, centre.x - eye.x)
    forward = np.array([math.cos(heading), math.sin(heading), 0.0])
    box_axes = quaternion_matrix([turn.x, turn.y, turn.z, turn.w])[:3, :3]
    reach = np.abs(forward @ box_axes) @ [box.size.x, box.size.y, box.size.z] / 2

    goal = PoseStamped(header=found.header)
    position, facing = goal.pose.position, goal.pose.orientation
    position.x = float(centre.x - (reach + STAND_OFF) * forward[0])
    position.y = float(centre.y - (reach + STAND_OFF) * forward[1])
    facing.x, facing.y, facing.z, facing.w = map(float, quaternion_from_euler(0, 0, heading))
    return goal


def main(order: str) -> None:
    rclpy.init()
    node = rclpy.create_node("go_to")
    goals = node.create_publisher(PoseStamped, "goal_pose", 1)
    client, thing = Client(), re.sub(r"^go to (the )?", "", order.strip(), flags=re.IGNORECASE)
    match = client.wait_for(thing, patience=10)
    if match is None:
        raise ItokError(f"no {thing} has been seen")
    found = client.get(match.object.id)
    goal = goal_for(found)
    cv2.imwrite("goal.png", CvBridge().compressed_imgmsg_to_cv2(found.thumbnail))
    print(f"going to ({goal.pose.position.x:.2f}, {goal.pose.position.y:.2f}); see goal.png")
    while not goals.get_subscription_count():
        node.get_logger().info("waiting for a navigator on goal_pose", once=True)
        time.sleep(0.1)
    goals.publish(goal)
    goals.wait_for_all_acked(Duration(seconds=5))


if __name__ == "__main__":
    try:
        main(" ".join(sys.argv[1:]))
    except ItokError as error:
        sys.exit(str(error))
