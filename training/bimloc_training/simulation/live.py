"""The real node in a process of its own, fed over DDS as a camera's driver would feed it."""

import json
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from builtin_interfaces.msg import Time
from cv_bridge import CvBridge
from geometry_msgs.msg import PoseArray, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from bimloc_ros.camera import Camera
from bimloc_ros.errors import BimlocError
from bimloc_ros.estimate import Estimate
from bimloc_ros.geometry import poses
from bimloc_ros.ros.client import own_node, spin_until
from bimloc_ros.ros.messages import pose_messages
from bimloc_training.simulation.bag import CAMERA_FRAME

_ANSWER_S = 20.0
_NODE = (sys.executable, "-m", "bimloc_ros.ros")


def keep_traffic_local() -> None:
    """For this process and its children, so that no robot on the network hears made-up poses."""
    os.environ.setdefault("AMENT_PREFIX_PATH", sys.prefix)
    os.environ.update(
        ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
        ROS_DOMAIN_ID=str(50 + os.getpid() % 50),
        RMW_IMPLEMENTATION="rmw_fastrtps_cpp",
        FASTRTPS_DEFAULT_PROFILES_FILE=str(Path(__file__).with_name("loopback.xml")),
    )


class Feeder:
    def __init__(self, node: Node, process: subprocess.Popen) -> None:
        self.node, self.process = node, process
        self.images = node.create_publisher(Image, "image", qos_profile_sensor_data)
        self.camera_infos = node.create_publisher(CameraInfo, "camera_info", qos_profile_sensor_data)
        self.odometry = node.create_publisher(Odometry, "odom", qos_profile_sensor_data)
        self.answers = self.listen(PoseWithCovarianceStamped, "localizer/pose")
        self.hypotheses = self.listen(PoseArray, "localizer/hypotheses")
        self._camera_info: CameraInfo | None = None
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)

    def listen(self, kind: type, topic: str) -> list:
        """The list to which the topic's messages are added."""
        heard: list = []
        self.node.create_subscription(kind, topic, heard.append, 100)
        return heard

    def wait(self, condition: Callable[[], object], timeout_s: float) -> bool:
        is_met = spin_until(self._executor, lambda: condition() or self.process.poll() is not None, timeout_s)
        if self.process.poll() is not None:
            raise BimlocError(f"the node stopped with exit status {self.process.returncode}")
        return is_met

    def set_camera(self, camera: Camera) -> None:
        """An undistorted camera, which is announced before each image from now on."""
        self._camera_info = CameraInfo(width=camera.width, height=camera.height, k=camera.matrix.ravel())

    def send(self, image: np.ndarray, odom_from_camera: np.ndarray | None = None, stamp: Time | None = None) -> Time:
        message = CvBridge().cv2_to_imgmsg(image, "rgb8")
        message.header = Header(stamp=stamp or self.node.get_clock().now().to_msg(), frame_id=CAMERA_FRAME)
        if self._camera_info:
            self.camera_infos.publish(self._camera_info)
        if odom_from_camera is not None:
            odometry = Odometry(header=Header(stamp=message.header.stamp, frame_id="odom"), child_frame_id=CAMERA_FRAME)
            [odometry.pose.pose] = pose_messages(odom_from_camera[None])
            self.odometry.publish(odometry)
        time.sleep(0.01)  # Topics are not delivered in order.
        self._sent_s = time.perf_counter()
        self.images.publish(message)
        self.publishing_s = time.perf_counter() - self._sent_s
        return message.header.stamp

    def answer_to(self, stamp: Time, timeout_s: float = _ANSWER_S) -> Estimate:
        # Hypotheses come for every frame, just after the pose of an accepted one.
        self.wait(lambda: _has_come(self.hypotheses, stamp), timeout_s)
        if not self.wait(lambda: _has_come(self.answers, stamp), 0.1):
            return Estimate(reason="the node published no pose")
        answer = self.answers[-1].pose
        return Estimate(poses.from_message(answer), np.reshape(answer.covariance, (6, 6)))

    def ask(self, image: np.ndarray, odom_from_camera: np.ndarray | None = None) -> Estimate:
        return self.answer_to(self.send(image, odom_from_camera))

    def round_trip_s(self, image: np.ndarray, timeout_s: float = _ANSWER_S) -> float:
        """From publishing an image to hearing its hypotheses; infinite if they do not come."""
        stamp = self.send(image)
        has_come = self.wait(lambda: _has_come(self.hypotheses, stamp), timeout_s)
        return time.perf_counter() - self._sent_s if has_come else math.inf


def _has_come(messages: list, stamp: Time) -> bool:
    return bool(messages) and messages[-1].header.stamp == stamp


@contextmanager
def running_node(site: Path, command: Sequence[str] = _NODE, **parameters: object) -> Iterator[Feeder]:
    keep_traffic_local()
    # As JSON, since ROS reads each value as YAML.
    settings = {"site": str(site), "base_frame": CAMERA_FRAME, **parameters}
    arguments = [
        word for name, value in settings.items() for word in ("-p", f"{name}:={json.dumps(value, ensure_ascii=False)}")
    ]
    with own_node("camera") as node, subprocess.Popen([*command, "--ros-args", *arguments]) as process:
        try:
            feeder, dark = Feeder(node, process), np.zeros((2, 2, 3), np.uint8)
            # Best-effort messages are lost until both ends have found each other, so ask until one is answered.
            if not feeder.wait(feeder.images.get_subscription_count, 600) or not any(
                feeder.round_trip_s(dark, 0.1) < math.inf for _ in range(300)
            ):
                raise BimlocError("the node did not start")
            yield feeder
        finally:
            process.send_signal(signal.SIGINT)
