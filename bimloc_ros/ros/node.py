"""Images in, poses out."""

import logging
import math
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import rclpy
from geometry_msgs.msg import PoseWithCovarianceStamped
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from bimloc_ros import poses
from bimloc_ros.camera import Camera
from bimloc_ros.errors import BimlocError
from bimloc_ros.images import decode_compressed, decode_raw
from bimloc_ros.localizer import Localizer
from bimloc_ros.mounts import Mounts

# A queue of one holds only the newest frame while the last is being worked on, so no backlog can form.
NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_QUIET_S = 5.0


class LocalizerNode(Node):
    def __init__(self) -> None:
        super().__init__("localizer")
        _log_through(self)
        site = self._setting("site", "", "Folder made by `bimloc build` and `bimloc train`")
        estimator = self._setting("estimator", "auto", "auto or posenet")
        backend = self._setting("backend", "auto", "auto, tensorrt, torch or onnxruntime")
        self._map_frame = self._setting("map_frame", "map", "Name under which the site frame is published")
        self._base_frame = self._setting("base_frame", "base_link", "Frame to locate; empty for a hand-held camera")
        if not site:
            raise BimlocError("no site: pass site:=FOLDER to the launch file, or set the parameter `site`")
        self._localizer = Localizer(site, estimator=estimator, backend=backend)
        self._mounts = Mounts()
        self._camera_info: CameraInfo | None = None
        self._last_raw_s = -math.inf

        self._poses = self.create_publisher(PoseWithCovarianceStamped, "~/pose", 10)
        self.create_subscription(TFMessage, "/tf_static", lambda tf: self._mounts.add(tf.transforms), LATCHED)
        self.create_subscription(CameraInfo, "camera_info", self._on_camera_info, NEWEST)
        image_topic = self.create_subscription(Image, "image", self._on_image, NEWEST).topic_name
        # As in image_transport, the compressed topic follows a remapped `image` unless it is remapped itself.
        compressed_topic = self.resolve_topic_name("image/compressed")
        if compressed_topic == self.resolve_topic_name("image/compressed", only_expand=True):
            compressed_topic = f"{image_topic}/compressed"
        self.create_subscription(CompressedImage, compressed_topic, self._on_compressed, NEWEST)
        # image_proc names its output image_rect or image_rect_color, and CameraInfo does not tell.
        self._rectified = any("_rect" in topic for topic in (image_topic, compressed_topic))
        self.get_logger().info(f"ready: waiting for images on {image_topic}")

    def _setting(self, name: str, default: str, description: str) -> str:
        descriptor = ParameterDescriptor(description=description, read_only=True)
        return str(self.declare_parameter(name, default, descriptor).value)

    def _on_camera_info(self, info: CameraInfo) -> None:
        self._camera_info = info

    def _on_image(self, message: Image) -> None:
        self._answer(message.header, lambda: decode_raw(message))
        self._last_raw_s = time.monotonic()

    def _on_compressed(self, message: CompressedImage) -> None:
        # Many drivers send each frame both ways, and it must be answered only once.
        if time.monotonic() - self._last_raw_s > _QUIET_S:
            self._answer(message.header, lambda: decode_compressed(message.data))

    def _answer(self, header: Header, decode: Callable[[], np.ndarray]) -> None:
        try:
            if self._camera_info is None:
                raise BimlocError(f"no CameraInfo yet on {self.resolve_topic_name('camera_info')}")
            camera = Camera.from_camera_info(self._camera_info, self._rectified)
            camera_from_base = self._mounts.camera_from_base(header.frame_id, self._base_frame)
            estimate = self._localizer.update(decode(), camera)
        except BimlocError as error:
            self.get_logger().warning(f"frame dropped: {error}", throttle_duration_sec=_QUIET_S)
            return
        if not estimate.accepted:
            self.get_logger().info(f"refused: {estimate.reason}", throttle_duration_sec=_QUIET_S)
            return
        assert estimate.pose is not None and estimate.covariance is not None
        map_from_base, covariance = poses.carry(estimate.pose, estimate.covariance, camera_from_base)
        self._poses.publish(
            _pose_message(Header(stamp=header.stamp, frame_id=self._map_frame), map_from_base, covariance)
        )


def _pose_message(header: Header, pose: np.ndarray, covariance: np.ndarray) -> PoseWithCovarianceStamped:
    message = PoseWithCovarianceStamped(header=header)
    position, orientation = message.pose.pose.position, message.pose.pose.orientation
    position.x, position.y, position.z = poses.position_of(pose).tolist()
    orientation.x, orientation.y, orientation.z, orientation.w = (
        poses.rotation_of(pose).as_quat(canonical=True).tolist()
    )
    message.pose.covariance = covariance.ravel()
    return message


def _log_through(node: Node) -> None:
    class Forwarder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            node.get_logger().info(record.getMessage())

    core = logging.getLogger("bimloc_ros")
    core.handlers, core.level = [Forwarder()], logging.INFO


def main() -> None:
    # Python's own interrupt unwinds a running callback; rclpy's would close the context under it.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        with suppress(KeyboardInterrupt):
            node = LocalizerNode()
            node.create_timer(0.2, lambda: None)  # Python sees a signal only when the executor wakes.
            rclpy.spin(node)
    except BimlocError as error:
        sys.exit(f"localizer: {error}")
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Under `ros2 launch`, Ctrl-C can arrive twice.
        rclpy.try_shutdown()
