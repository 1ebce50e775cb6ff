"""The last seconds of a robot's odometry, to be read at an image's time. Nothing here imports ROS."""

from bisect import bisect_left
from collections import deque
from threading import Lock

import numpy as np

from bimloc_ros import poses

_KEPT = 2000
_LARGEST_GAP_S = 0.5
_SLACK_S = 0.05


class Odometry:
    def __init__(self) -> None:
        self._samples: deque[tuple[float, np.ndarray]] = deque(maxlen=_KEPT)
        self._lock = Lock()
        self.frame = ""  # The frame whose pose is given.
        self.restarts = 0  # Counts the times that poses stopped being comparable with earlier ones.

    def add(self, time_s: float, frame: str, pose: np.ndarray) -> None:
        with self._lock:
            if self._samples and (time_s < self._samples[-1][0] or frame != self.frame):
                self._samples.clear()
                self.restarts += 1
            self.frame = frame
            self._samples.append((time_s, pose))

    def at(self, time_s: float) -> np.ndarray | None:
        with self._lock:
            samples = list(self._samples)
        if not samples or not samples[0][0] - _SLACK_S <= time_s <= samples[-1][0] + _SLACK_S:
            return None
        later = bisect_left(samples, time_s, key=lambda sample: sample[0])
        (start_s, start), (end_s, end) = samples[max(later - 1, 0)], samples[min(later, len(samples) - 1)]
        if end_s - start_s > _LARGEST_GAP_S and end_s - time_s > _SLACK_S:
            return None
        step = poses.difference(end, start) * ((time_s - start_s) / (end_s - start_s) if end_s > start_s else 0)
        return poses.moved(start, step)
