"""Conversions to ROS messages, and the qualities of service that they travel with."""

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseWithCovarianceStamped, Quaternion
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Header

from bimloc_ros.geometry import poses

NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
RECENT = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def pose_messages(stack: np.ndarray) -> list[Pose]:
    return [Pose(position=Point(**point), orientation=Quaternion(**turn)) for point, turn in poses.as_fields(stack)]


def uncertain_pose_message(header: Header, pose: np.ndarray, covariance: np.ndarray) -> PoseWithCovarianceStamped:
    message = PoseWithCovarianceStamped(header=header)
    message.pose.pose, message.pose.covariance = pose_messages(pose[None])[0], covariance.ravel()
    return message
