"""Images in, poses out."""

import logging
import math
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, Thread

import numpy as np
import rclpy
from geometry_msgs.msg import PoseArray, PoseWithCovarianceStamped
from nav_msgs import msg as nav_msgs
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from bimloc_ros import poses
from bimloc_ros.camera import Camera
from bimloc_ros.errors import BimlocError
from bimloc_ros.estimate import Estimate
from bimloc_ros.images import decode_compressed, decode_raw
from bimloc_ros.localizer import Localizer
from bimloc_ros.mounts import Mounts, check_height
from bimloc_ros.odometry import Odometry
from bimloc_ros.ros.messages import pose_message, seconds

NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
RECENT = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_QUIET_S = 5.0
_WAKE_S = 0.1  # No thread waits longer, since a signal may be delivered to any of them.


class LocalizerNode(Node):
    """Callbacks only take note of messages. `work`, on another thread, answers whichever frame is newest."""

    def __init__(self) -> None:
        super().__init__("localizer")
        _log_through(self)
        site = self._setting("site", "", "Folder made by `bimloc build`")
        estimator = self._setting("estimator", "auto", "auto, posenet or structure")
        backend = self._setting("backend", "auto", "auto, tensorrt, torch or onnxruntime")
        storey = self._setting("storey", "", "The storey that the camera is on, if known")
        self._map_frame = self._setting("map_frame", "map", "Name under which the site frame is published")
        self._base_frame = self._setting("base_frame", "base_link", "Frame to locate; empty for a hand-held camera")
        if not site:
            raise BimlocError("no site: pass site:=FOLDER to the launch file, or set the parameter `site`")
        self._localizer = Localizer(site, estimator=estimator, backend=backend, storey=storey)
        self._localizer.warm_up()
        self._mounts, self._odometry, self._odometry_restarts = Mounts(), Odometry(), 0
        self._camera_info: CameraInfo | None = None
        self._waiting: SimpleQueue[tuple[Header, Callable[[], np.ndarray]]] = SimpleQueue()
        self._last_raw_s = -math.inf

        self._poses = self.create_publisher(PoseWithCovarianceStamped, "~/pose", 10)
        self._hypotheses = self.create_publisher(PoseArray, "~/hypotheses", 1)
        self.create_subscription(TFMessage, "/tf_static", lambda tf: self._mounts.add(tf.transforms), LATCHED)
        self.create_subscription(nav_msgs.Odometry, "odom", self._on_odometry, RECENT)
        self.create_subscription(CameraInfo, "camera_info", self._on_camera_info, NEWEST)
        image_topic = self.create_subscription(Image, "image", self._on_image, NEWEST).topic_name
        # As in image_transport, the compressed topic follows a remapped `image` unless it is remapped itself.
        compressed_topic = self.resolve_topic_name("image/compressed")
        if compressed_topic == self.resolve_topic_name("image/compressed", only_expand=True):
            compressed_topic = f"{image_topic}/compressed"
        self.create_subscription(CompressedImage, compressed_topic, self._on_compressed, NEWEST)
        # image_proc names its output image_rect or image_rect_color, and CameraInfo does not tell.
        self._rectified = any("image_rect" in topic for topic in (image_topic, compressed_topic))
        self.get_logger().info(f"ready: waiting for images on {image_topic}")

    def work(self) -> None:
        while True:
            try:
                header, decode = self._waiting.get(timeout=_WAKE_S)
                self._answer(header, decode())
            except Empty:
                continue
            except BimlocError as error:
                self.get_logger().warning(f"frame dropped: {error}", throttle_duration_sec=_QUIET_S)

    def _setting(self, name: str, default: str, description: str) -> str:
        descriptor = ParameterDescriptor(description=description, read_only=True)
        return str(self.declare_parameter(name, default, descriptor).value)

    def _on_camera_info(self, info: CameraInfo) -> None:
        self._camera_info = info

    def _on_odometry(self, message: nav_msgs.Odometry) -> None:
        pose = poses.from_fields(message.pose.pose.position, message.pose.pose.orientation)
        if pose is not None:
            self._odometry.add(seconds(message.header.stamp), message.child_frame_id, pose)

    def _on_image(self, message: Image) -> None:
        self._last_raw_s = time.monotonic()
        self._offer(message.header, partial(decode_raw, message))

    def _on_compressed(self, message: CompressedImage) -> None:
        # Many drivers send each frame both ways, and it must be answered only once.
        if time.monotonic() - self._last_raw_s > _QUIET_S:
            self._offer(message.header, partial(decode_compressed, message.data))

    def _offer(self, header: Header, decode: Callable[[], np.ndarray]) -> None:
        with suppress(Empty):
            self._waiting.get_nowait()  # A frame that is still waiting is now out of date.
        self._waiting.put((header, decode))

    def _answer(self, header: Header, image: np.ndarray) -> None:
        if self._camera_info is None:
            raise BimlocError(f"no CameraInfo yet on {self.resolve_topic_name('camera_info')}")
        camera = Camera.from_camera_info(self._camera_info, self._rectified)
        camera_from_base = self._mounts.camera_from_base(header.frame_id, self._base_frame)
        up = None
        if self._base_frame not in ("", header.frame_id):
            check_height(camera_from_base, self._localizer.site.manifest.camera_height_m)
            up = camera_from_base[:3, 2]
        estimate = self._localizer.update(image, camera, odom_from_camera=self._odom_from_camera(header), up=up)
        self._publish(Header(stamp=header.stamp, frame_id=self._map_frame), estimate, camera_from_base)

    def _odom_from_camera(self, header: Header) -> np.ndarray | None:
        odom_from_body = self._odometry.at(seconds(header.stamp))
        if odom_from_body is None:
            return None
        if self._odometry_restarts != self._odometry.restarts:
            self._odometry_restarts = self._odometry.restarts
            self._localizer.reset()
        try:
            camera_from_body = self._mounts.camera_from_base(header.frame_id, self._odometry.frame or self._base_frame)
        except BimlocError as error:
            self.get_logger().warning(f"odometry ignored: {error}", throttle_duration_sec=_QUIET_S)
            return None
        return odom_from_body @ np.linalg.inv(camera_from_body)

    def _publish(self, header: Header, estimate: Estimate, camera_from_base: np.ndarray) -> None:
        if estimate.pose is not None and estimate.covariance is not None:
            rivals = [estimate.pose] if estimate.hypotheses is None else estimate.hypotheses
            self._hypotheses.publish(
                PoseArray(header=header, poses=[pose_message(rival @ camera_from_base) for rival in rivals])
            )
            if estimate.accepted:
                map_from_base, covariance = poses.carry(estimate.pose, estimate.covariance, camera_from_base)
                message = PoseWithCovarianceStamped(header=header)
                message.pose.pose, message.pose.covariance = pose_message(map_from_base), covariance.ravel()
                self._poses.publish(message)
        if not estimate.accepted:
            self.get_logger().info(f"refused: {estimate.reason}", throttle_duration_sec=_QUIET_S)


def _log_through(node: Node) -> None:
    class Forwarder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            node.get_logger().info(record.getMessage())

    core = logging.getLogger("bimloc_ros")
    core.handlers = [Forwarder()]
    core.setLevel(logging.INFO)


def main() -> None:
    # Python's own interrupt unwinds the work in hand; rclpy's would close the context under it.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    executor, stopping = SingleThreadedExecutor(), Event()

    def listen() -> None:
        while not stopping.is_set():
            executor.spin_once(timeout_sec=_WAKE_S)

    listener = Thread(target=listen)
    try:
        with suppress(KeyboardInterrupt):
            node = LocalizerNode()
            executor.add_node(node)
            listener.start()
            node.work()
    except BimlocError as error:
        sys.exit(f"localizer: {error}")
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Under `ros2 launch`, Ctrl-C can arrive twice.
        stopping.set()
        if listener.is_alive():
            listener.join()
        executor.shutdown()
        rclpy.try_shutdown()
