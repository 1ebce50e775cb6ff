"""ros2 launch bimloc_ros localize.launch.py site:=SITE"""

from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    def config(name: str) -> PathJoinSubstitution:
        return PathJoinSubstitution([FindPackageShare("bimloc_ros"), "config", name])

    return LaunchDescription(
        [
            DeclareLaunchArgument("site", description="Folder made by `bimloc build`"),
            DeclareLaunchArgument("params_file", default_value=config("localizer.yaml"), description="Node parameters"),
            DeclareLaunchArgument("image", default_value="image", description="Image topic"),
            DeclareLaunchArgument("camera_info", default_value="camera_info", description="CameraInfo topic"),
            DeclareLaunchArgument("odom", default_value="odom", description="Odometry topic, which joins frames"),
            DeclareLaunchArgument("use_sim_time", default_value="false", description="Follow /clock"),
            Node(
                package="bimloc_ros",
                executable="localizer",
                name="localizer",
                output="screen",
                parameters=[
                    LaunchConfiguration("params_file"),
                    {
                        "site": ParameterValue(LaunchConfiguration("site"), value_type=str),
                        "use_sim_time": LaunchConfiguration("use_sim_time"),
                    },
                ],
                remappings=[(topic, LaunchConfiguration(topic)) for topic in ("image", "camera_info", "odom")],
            ),
        ]
    )
