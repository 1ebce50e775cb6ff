"""Conversions to and from ROS messages."""

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion

from bimloc_ros import poses


def pose_message(pose: np.ndarray) -> Pose:
    position, turn = poses.as_fields(pose)
    return Pose(position=Point(**position), orientation=Quaternion(**turn))


def seconds(stamp: Time) -> float:
    return stamp.sec + stamp.nanosec / 1e9
