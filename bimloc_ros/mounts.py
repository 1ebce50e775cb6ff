"""Fixed transforms between a robot's frames, as /tf_static gives them. Nothing here imports ROS."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from bimloc_ros import poses
from bimloc_ros.errors import BimlocError


class Mounts:
    def __init__(self) -> None:
        self._parents: dict[str, tuple[str, np.ndarray]] = {}

    def add(self, transforms: Iterable[Any]) -> None:
        """Take anything with the fields of geometry_msgs/TransformStamped. Like tf2, ignore invalid ones."""
        for stamped in transforms:
            shift, turn = stamped.transform.translation, stamped.transform.rotation
            position, quaternion = (
                np.array([shift.x, shift.y, shift.z]),
                np.array([turn.x, turn.y, turn.z, turn.w]),
            )
            if np.isfinite(position).all() and abs(quaternion @ quaternion - 1) < 0.01:
                parent_from_child = poses.compose(position, Rotation.from_quat(quaternion))
                self._parents[stamped.child_frame_id.lstrip("/")] = (
                    stamped.header.frame_id.lstrip("/"),
                    parent_from_child,
                )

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
