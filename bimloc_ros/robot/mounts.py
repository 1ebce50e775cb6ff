"""Fixed transforms between a robot's frames, as /tf_static gives them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from bimloc_ros.errors import BimlocError
from bimloc_ros.geometry import poses


class Mounts:
    def __init__(self, base_frame: str, mount: str = "") -> None:
        """An empty `base_frame` is a hand-held camera's own body axes. `mount` overrides /tf_static."""
        self.base_frame, self._base_from_camera = base_frame, _parse_mount(mount) if mount.strip() else None
        self._parents: dict[str, tuple[str, np.ndarray]] = {}
        if self._base_from_camera is not None and not base_frame:
            raise BimlocError("a mount needs a base_frame to be mounted on")

    def add(self, transforms: Iterable[Any]) -> None:
        """Take anything with the fields of geometry_msgs/TransformStamped. Like tf2, ignore invalid ones."""
        for stamped in transforms:
            parent_from_child = poses.from_message(stamped)
            if parent_from_child is not None:
                parent, child = stamped.header.frame_id.lstrip("/"), stamped.child_frame_id.lstrip("/")
                self._parents[child] = parent, parent_from_child

    def camera_from(self, camera_frame: str, body_frame: str = "") -> np.ndarray:
        """The pose of a frame that is fixed to the camera: by default, the base."""
        body_frame = body_frame or self.base_frame
        if not body_frame:
            return poses.BODY_FROM_OPTICAL.T
        (camera_root, root_from_camera), (body_root, root_from_body) = map(self._root, (camera_frame, body_frame))
        if self._base_from_camera is not None and body_frame != camera_frame:
            camera_root, root_from_base = self._root(self.base_frame)
            root_from_camera = root_from_base @ self._base_from_camera
        if camera_root != body_root:
            raise BimlocError(
                f"no mount: /tf_static does not join the image's frame {camera_frame!r} to {body_frame!r}; "
                "publish it, give `mount`, or set base_frame to '' for a hand-held camera"
            )
        return np.linalg.inv(root_from_camera) @ root_from_body

    def _root(self, frame: str) -> tuple[str, np.ndarray]:
        frame, root_from_frame, visited = frame.lstrip("/"), np.eye(4), set()
        while frame in self._parents and frame not in visited:
            visited.add(frame)
            frame, parent_from_child = self._parents[frame]
            root_from_frame = parent_from_child @ root_from_frame
        return frame, root_from_frame


def _parse_mount(text: str) -> np.ndarray:
    """As a URDF joint places a camera's link, whose x points forward."""
    try:
        numbers = np.array(re.split(r"[\s,;]+", text.strip("[]() ")), float).reshape(2, 3)
    except ValueError:
        numbers = np.full((2, 3), np.nan)
    if not np.isfinite(numbers).all() or np.abs(numbers[1]).max() > 2 * np.pi:
        raise BimlocError(f"a mount is 'x y z roll pitch yaw' in metres and radians, not {text!r}")
    return poses.compose(numbers[0], Rotation.from_euler("xyz", numbers[1])) @ poses.BODY_FROM_OPTICAL


def check_mount(camera_from_base: np.ndarray, site_heights_m: tuple[float, float]) -> None:
    """A base's origin may lie up to an axle's height above the floor."""
    mounted_m, (lowest_m, highest_m) = np.linalg.inv(camera_from_base)[2, 3], site_heights_m
    if camera_from_base[2, 2] > 0.95:
        raise BimlocError("the mount points the camera at the ceiling; the image's frame must be optical, z forward")
    if not lowest_m - 0.35 <= mounted_m <= highest_m + 0.1:
        raise BimlocError(
            f"the camera is mounted {mounted_m:.2f} m above the base, but the site is for {lowest_m:g} to "
            f"{highest_m:g} m above the floor; rebuild it with `bimloc build --camera-height`"
        )
