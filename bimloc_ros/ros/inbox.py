"""Hands the newest frame from the thread that listens to the one that works."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue

from rclpy.callback_groups import ReentrantCallbackGroup
from sensor_msgs.msg import CompressedImage, Image

WAKE_S = 0.1  # No thread waits longer, since a signal may be delivered to any of them.


class Inbox(ReentrantCallbackGroup):
    """The image subscriptions' group. While it is shut, DDS keeps their newest frame, and rclpy copies none."""

    def __init__(self) -> None:
        super().__init__()
        self.is_shut = False
        self._waiting: SimpleQueue[tuple[float, Image | CompressedImage]] = SimpleQueue()

    def can_execute(self, _: object) -> bool:
        return not self.is_shut

    def put(self, message: Image | CompressedImage, shut: bool) -> None:
        self.is_shut = shut
        with suppress(Empty):
            self._waiting.get_nowait()  # A frame that is still waiting is now out of date.
        self._waiting.put((time.monotonic(), message))

    def frames(self, wake_listener: Callable[[], None]) -> Iterator[tuple[float, Image | CompressedImage]]:
        """Each with the time at which it was heard. Asking for the next one opens the inbox."""
        while True:
            with suppress(Empty):
                yield self._waiting.get(timeout=WAKE_S)
                self.is_shut = False
                wake_listener()
