"""Starts the itok node and, with rviz:=true, RViz."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import LifecycleNode, Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchContext, LaunchDescription

TOPICS = ("image", "camera_info", "depth", "depth_info")
PARAMETERS = {
    "autostart": bool,
    "use_sim_time": bool,
    "device": str,
    "world_frame": str,
    "odom_frame": str,
    "optical_frame": str,
    "use_tf": bool,
    "use_depth": bool,
    "use_camera_info": bool,
    "image_transport": str,
    "depth_transport": str,
    "depth_scale": float,
    "max_skew": float,
    "map_path": str,
}


def config(name: str) -> PathJoinSubstitution:
    return PathJoinSubstitution([FindPackageShare("itok_ros"), "config", name])


def node(context: LaunchContext) -> list[LifecycleNode]:
    # An argument that was not given must leave the file's value alone.
    given = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, kind in PARAMETERS.items()
        if context.launch_configurations[name]
    }
    return [
        LifecycleNode(
            package="itok_ros",
            executable="itok_node",
            name="itok",
            namespace=LaunchConfiguration("namespace"),
            # As an argument, a missing file is an error. Under `parameters` it would be skipped.
            ros_arguments=["--params-file", LaunchConfiguration("params")],
            parameters=[given],
            remappings=[(topic, LaunchConfiguration(topic)) for topic in TOPICS],
            output="screen",
        )
    ]


def generate_launch_description() -> LaunchDescription:
    def argument(name: str, default: object, description: str) -> DeclareLaunchArgument:
        return DeclareLaunchArgument(name, default_value=default, description=description)

    return LaunchDescription(
        [
            argument("params", config("itok.yaml"), "A parameter file."),
            argument("namespace", "", "The node's namespace."),
            argument("rviz", "false", "Also start RViz."),
            *(argument(topic, topic, "The topic to subscribe to.") for topic in TOPICS),
            *(argument(name, "", "Overrides this parameter of the file.") for name in PARAMETERS),
            OpaqueFunction(function=node),
            Node(
                package="rviz2",
                executable="rviz2",
                namespace=LaunchConfiguration("namespace"),
                arguments=["--display-config", config("itok.rviz")],
                condition=IfCondition(LaunchConfiguration("rviz")),
            ),
        ]
    )
