"""The real node in a process of its own, fed over DDS as a camera's driver would feed it."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import rclpy
from builtin_interfaces.msg import Time
from cv_bridge import CvBridge
from geometry_msgs.msg import PoseArray, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from bimloc_ros import poses
from bimloc_ros.camera import Camera
from bimloc_ros.errors import BimlocError
from bimloc_ros.estimate import Estimate
from bimloc_ros.ros.messages import pose_message

CAMERA_FRAME = "camera_optical"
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
        self.answers: list[PoseWithCovarianceStamped] = []
        self.images = node.create_publisher(Image, "image", qos_profile_sensor_data)
        self.camera_infos = node.create_publisher(CameraInfo, "camera_info", qos_profile_sensor_data)
        node.create_subscription(PoseWithCovarianceStamped, "localizer/pose", self.answers.append, 100)
        self.hypotheses: list[PoseArray] = []
        node.create_subscription(PoseArray, "localizer/hypotheses", self.hypotheses.append, 100)
        self._odometry = node.create_publisher(Odometry, "odom", qos_profile_sensor_data)
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)

    def wait(self, condition: Callable[[], object], timeout_s: float) -> bool:
        deadline = time.monotonic() + timeout_s
        while not condition() and time.monotonic() < deadline:
            if self.process.poll() is not None:
                raise BimlocError(f"the node stopped with exit status {self.process.returncode}")
            self._executor.spin_once(timeout_sec=0.01)
        return bool(condition())

    def set_camera(self, camera: Camera) -> None:
        """Announce an undistorted camera."""
        info = CameraInfo(width=camera.width, height=camera.height, k=camera.matrix.ravel())
        for _ in range(20):  # Delivery is best-effort.
            self.camera_infos.publish(info)
            self.wait(lambda: False, 0.1)

    def send(self, image: np.ndarray, odom_from_camera: np.ndarray | None = None) -> Time:
        header = Header(stamp=self.node.get_clock().now().to_msg(), frame_id=CAMERA_FRAME)
        if odom_from_camera is not None:
            odometry = Odometry(header=Header(stamp=header.stamp, frame_id="odom"), child_frame_id=CAMERA_FRAME)
            odometry.pose.pose = pose_message(odom_from_camera)
            self._odometry.publish(odometry)
            time.sleep(0.02)
        message = CvBridge().cv2_to_imgmsg(image, "rgb8")
        message.header = header
        self.images.publish(message)
        return header.stamp

    def answer_to(self, stamp: Time, timeout_s: float) -> Estimate:
        def has_come(messages: list) -> bool:
            return bool(messages) and messages[-1].header.stamp == stamp

        # Hypotheses come for a refused frame too, and just before the pose of an accepted one.
        self.wait(lambda: has_come(self.hypotheses), timeout_s)
        if not self.wait(lambda: has_come(self.answers), 0.3):
            return Estimate(reason="the node published no pose")
        answer = self.answers[-1].pose
        return Estimate(
            poses.from_fields(answer.pose.position, answer.pose.orientation), np.reshape(answer.covariance, (6, 6))
        )


@contextmanager
def running_node(
    site: Path, estimator: str, base_frame: str = CAMERA_FRAME, command: Sequence[str] = _NODE
) -> Iterator[Feeder]:
    keep_traffic_local()
    # Quoted, since ROS reads each value as YAML.
    settings = {"site": str(site).replace("'", "''"), "estimator": estimator, "base_frame": base_frame}
    arguments = [word for name, value in settings.items() for word in ("-p", f"{name}:='{value}'")]
    with ExitStack() as stack:
        context = rclpy.Context()
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(context.try_shutdown)
        node = Node("camera", context=context)
        stack.callback(node.destroy_node)
        process = stack.enter_context(subprocess.Popen([*command, "--ros-args", *arguments]))
        stack.callback(process.send_signal, signal.SIGINT)
        feeder = Feeder(node, process)
        if not feeder.wait(
            lambda: feeder.images.get_subscription_count() and node.count_publishers("localizer/pose"), 600
        ):
            raise BimlocError("the node did not start")
        yield feeder
