"""ros2 launch bimloc_ros localize.launch.py site:=SITE"""

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchContext, LaunchDescription

OVERRIDES = ("storey", "base_frame", "mount", "calibration", "estimator")


def localizer(context: LaunchContext) -> list[Node]:
    given = [name for name in ("site", *OVERRIDES) if LaunchConfiguration(name).perform(context)]
    parameters = {name: ParameterValue(LaunchConfiguration(name), value_type=str) for name in given}
    return [
        Node(
            package="bimloc_ros",
            executable="localizer",
            name="localizer",
            output="screen",
            parameters=[
                LaunchConfiguration("params_file"),
                {**parameters, "use_sim_time": LaunchConfiguration("use_sim_time")},
            ],
            remappings=[(topic, LaunchConfiguration(topic)) for topic in ("image", "camera_info", "odom")],
        )
    ]


def generate_launch_description() -> LaunchDescription:
    defaults = PathJoinSubstitution([FindPackageShare("bimloc_ros"), "config", "localizer.yaml"])
    return LaunchDescription(
        [
            DeclareLaunchArgument("site", description="Folder made by `bimloc build`"),
            DeclareLaunchArgument("params_file", default_value=defaults, description="Node parameters"),
            DeclareLaunchArgument("image", default_value="image", description="Image topic"),
            DeclareLaunchArgument("camera_info", default_value="camera_info", description="CameraInfo topic"),
            DeclareLaunchArgument("odom", default_value="odom", description="Odometry topic, which joins frames"),
            DeclareLaunchArgument("use_sim_time", default_value="false", description="Follow /clock"),
            *(DeclareLaunchArgument(name, default_value="", description="Overrides params_file") for name in OVERRIDES),
            OpaqueFunction(function=localizer),
        ]
    )
