"""The ROS shell: the only package that imports rclpy."""

from importlib.util import find_spec

from itok_ros.errors import ItokError

if find_spec("rclpy") is None or find_spec("itok_ros.msg") is None:
    raise ItokError(
        "this needs ROS 2 and the itok_ros messages: run `make setup`, "
        "or build with colcon and source install/setup.bash"
    )
