"""Starts the itok node and, with rviz:=true, RViz."""

from difflib import get_close_matches

from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import LifecycleNode, Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchContext, LaunchDescription

TOPICS = ("image", "camera_info", "depth", "depth_info", "/tf", "/tf_static")
TEXT_PARAMETERS = (
    *("model", "device", "up", "world_frame", "odom_frame", "optical_frame"),
    *("image_transport", "depth_transport", "map_path", "map_folder"),
)
OTHER_PARAMETERS = (
    *("autostart", "use_sim_time", "views", "max_range", "keyframe_distance", "keyframe_angle"),
    *("batch_timeout", "queue_size", "use_tf", "cameras", "use_depth", "use_camera_info"),
    *("depth_scale", "max_skew", "save_period", "objects_rate", "publish_tf", "fill_depth"),
)
PARAMETERS = TEXT_PARAMETERS + OTHER_PARAMETERS


def config(name: str) -> PathJoinSubstitution:
    return PathJoinSubstitution([FindPackageShare("itok_ros"), "config", name])


def node(context: LaunchContext) -> list[LifecycleNode]:
    # An argument that was not given must leave the file's value alone.
    given = {
        name: ParameterValue(
            LaunchConfiguration(name), value_type=str if name in TEXT_PARAMETERS else None
        )
        for name in PARAMETERS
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
            remappings=[(topic, LaunchConfiguration(topic.strip("/"))) for topic in TOPICS],
            output="screen",
        )
    ]


def misspellings(context: LaunchContext) -> list[LogInfo]:
    """launch ignores unknown arguments. They may be an including file's, so this only warns."""
    known = [*PARAMETERS, *(topic.strip("/") for topic in TOPICS), "params", "namespace", "rviz"]
    return [
        LogInfo(msg=f"itok ignores the argument {name!r}; did you mean {near!r}?")
        for name in context.launch_configurations.keys() - {*known, "ros_namespace"}
        for near in get_close_matches(name, known, 1, 0.7)
    ]


def generate_launch_description() -> LaunchDescription:
    def argument(name: str, default: object, description: str) -> DeclareLaunchArgument:
        return DeclareLaunchArgument(name, default_value=default, description=description)

    return LaunchDescription(
        [
            argument("params", config("itok.yaml"), "A parameter file."),
            argument("namespace", "", "The node's namespace."),
            argument("rviz", "false", "Also start RViz."),
            *(argument(topic.strip("/"), topic, "The topic to subscribe to.") for topic in TOPICS),
            *(argument(name, "", "Overrides this parameter of the file.") for name in PARAMETERS),
            OpaqueFunction(function=misspellings),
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
