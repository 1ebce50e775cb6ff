"""Conversions to ROS messages, and the qualities of service that they travel with."""

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseWithCovarianceStamped, Quaternion
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Header

from bimloc_ros import poses

NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
RECENT = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def pose_message(pose: np.ndarray) -> Pose:
    position, turn = poses.as_fields(pose)
    return Pose(position=Point(**position), orientation=Quaternion(**turn))


def uncertain_pose_message(header: Header, pose: np.ndarray, covariance: np.ndarray) -> PoseWithCovarianceStamped:
    message = PoseWithCovarianceStamped(header=header)
    message.pose.pose, message.pose.covariance = pose_message(pose), covariance.ravel()
    return message
