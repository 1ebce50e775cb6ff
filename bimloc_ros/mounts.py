"""Fixed transforms between a robot's frames, as /tf_static gives them. Nothing here imports ROS."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bimloc_ros import poses
from bimloc_ros.errors import BimlocError


class Mounts:
    def __init__(self) -> None:
        self._parents: dict[str, tuple[str, np.ndarray]] = {}

    def add(self, transforms: Iterable[Any]) -> None:
        """Take anything with the fields of geometry_msgs/TransformStamped. Like tf2, ignore invalid ones."""
        for stamped in transforms:
            parent_from_child = poses.from_fields(stamped.transform.translation, stamped.transform.rotation)
            if parent_from_child is not None:
                parent, child = stamped.header.frame_id.lstrip("/"), stamped.child_frame_id.lstrip("/")
                self._parents[child] = parent, parent_from_child

    def camera_from_base(self, camera_frame: str, base_frame: str) -> np.ndarray:
        """An empty `base_frame` stands for a hand-held camera, whose base is its own body axes."""
        if not base_frame:
            return poses.BODY_FROM_OPTICAL.T
        (camera_root, root_from_camera), (base_root, root_from_base) = map(self._root, (camera_frame, base_frame))
        if camera_root != base_root:
            raise BimlocError(
                f"no mount: /tf_static does not join the image's frame {camera_frame!r} to {base_frame!r}; "
                "publish it, or set base_frame to '' for a hand-held camera"
            )
        return np.linalg.inv(root_from_camera) @ root_from_base

    def _root(self, frame: str) -> tuple[str, np.ndarray]:
        frame, root_from_frame, visited = frame.lstrip("/"), np.eye(4), set()
        while frame in self._parents and frame not in visited:
            visited.add(frame)
            frame, parent_from_child = self._parents[frame]
            root_from_frame = parent_from_child @ root_from_frame
        return frame, root_from_frame


def check_height(camera_from_base: np.ndarray, site_heights_m: tuple[float, float]) -> None:
    """A base's origin may lie up to an axle's height above the floor."""
    mounted_m, (lowest_m, highest_m) = np.linalg.inv(camera_from_base)[2, 3], site_heights_m
    if not lowest_m - 0.35 <= mounted_m <= highest_m + 0.1:
        raise BimlocError(
            f"the camera is mounted {mounted_m:.2f} m above the base, but the site is for {lowest_m:g} to "
            f"{highest_m:g} m above the floor; rebuild it with `bimloc build --camera-height`"
        )
