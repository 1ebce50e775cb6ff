"""Rigid poses as 4 x 4 matrices, alone or stacked. Quaternions are x, y, z, w."""

from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

# A body frame has x forward, y left and z up; an optical frame has x right, y down and z forward.
BODY_FROM_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
_NEXT, _AFTER_NEXT = np.array([1, 2, 0]), np.array([2, 0, 1])
WRONG_M, WRONG_DEG = 1.0, 30.0  # An answer that is further off than either is wrong.
UNKNOWN = np.full((4, 4), np.nan)


def compose(position: np.ndarray, rotation: Rotation) -> np.ndarray:
    pose = np.tile(np.eye(4), (*np.shape(position)[:-1], 1, 1))
    pose[..., :3, :3] = rotation.as_matrix()
    pose[..., :3, 3] = position
    return pose


def from_message(message: Any) -> np.ndarray | None:
    """From anything that holds a geometry_msgs Pose or Transform, or None if its numbers are no pose."""
    while inner := getattr(message, "pose", None) or getattr(message, "transform", None):
        message = inner
    is_transform = hasattr(message, "rotation")
    at, turn = (message.translation, message.rotation) if is_transform else (message.position, message.orientation)
    point, quaternion = np.array([at.x, at.y, at.z]), np.array([turn.x, turn.y, turn.z, turn.w])
    is_valid = (np.abs(point) < 1e8).all() and abs(quaternion @ quaternion - 1) < 0.01
    return compose(point, Rotation.from_quat(quaternion)) if is_valid else None


def as_fields(stack: np.ndarray) -> list[tuple[dict[str, float], dict[str, float]]]:
    """The fields of each pose's point and quaternion."""
    return [
        (dict(zip("xyz", row[:3], strict=True)), dict(zip("xyzw", row[3:], strict=True)))
        for row in as_rows(stack).tolist()
    ]


def from_rows(rows: np.ndarray) -> np.ndarray:
    """From (N, 7) positions and quaternions."""
    return compose(rows[:, :3], Rotation.from_quat(rows[:, 3:]))


def as_rows(stack: np.ndarray) -> np.ndarray:
    return (
        np.hstack([position_of(stack), rotation_of(stack).as_quat(canonical=True)]) if len(stack) else np.empty((0, 7))
    )


def is_rigid(pose: np.ndarray) -> bool:
    if pose.shape != (4, 4) or not np.isfinite(pose).all():
        return False
    turn = pose[:3, :3]
    is_rotation = np.abs(turn @ turn.T - np.eye(3)).max() < 0.02 and np.linalg.det(turn) > 0
    return bool(is_rotation and np.abs(pose[3] - (0, 0, 0, 1)).max() < 1e-6)


def position_of(pose: np.ndarray) -> np.ndarray:
    return pose[..., :3, 3]


def rotation_of(pose: np.ndarray) -> Rotation:
    return Rotation.from_matrix(pose[..., :3, :3])


def heading_of(camera: np.ndarray) -> np.ndarray:
    """Of an optical frame, in radians from the x axis."""
    return np.arctan2(camera[..., 1, 2], camera[..., 0, 2])


def camera_pose(position: np.ndarray, yaw_pitch_roll_deg: np.ndarray) -> np.ndarray:
    """The optical frame of a camera that heads `yaw` from the x axis and looks `pitch` above the horizon."""
    angles = np.asarray(yaw_pitch_roll_deg) * (1, -1, 1)
    return compose(position, Rotation.from_euler("ZYX", angles, degrees=True)) @ BODY_FROM_OPTICAL


def difference(pose: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """(..., 6) offsets in ROS covariance order: x, y, z, then rotations about the parent frame's axes."""
    # Rotation.as_rotvec, without the checks that take ten times as long.
    turn = pose[..., :3, :3] @ np.swapaxes(reference[..., :3, :3], -1, -2)
    axis = turn[..., _AFTER_NEXT, _NEXT] - turn[..., _NEXT, _AFTER_NEXT]
    axis[~axis.any(axis=-1)] = 1e-30  # No turn and a half turn need an axis too.
    sine = np.sqrt((axis * axis).sum(axis=-1, keepdims=True))
    angle = np.arctan2(sine, np.einsum("...ii", turn)[..., None] - 1)
    return np.concatenate([position_of(pose) - position_of(reference), axis * (angle / sine)], axis=-1)


def moved(pose: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """The reverse of `difference`, for one pose."""
    result = np.eye(4)
    result[:3, :3], result[:3, 3] = rotation_matrix(offset[3:]) @ pose[:3, :3], pose[:3, 3] + offset[:3]
    return result


def rotation_matrix(rotation_vector: np.ndarray) -> np.ndarray:
    """In a twentieth of the time that SciPy takes."""
    return cv2.Rodrigues(np.asarray(rotation_vector, float))[0]


def planar(position: np.ndarray, heading_rad: float) -> np.ndarray:
    return moved(np.eye(4), np.array([*position, 0, 0, heading_rad]))


def errors(pose: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distance in metres and full rotation angle in degrees."""
    offset = difference(pose, truth)
    return np.linalg.norm(offset[..., :3], axis=-1), np.degrees(np.linalg.norm(offset[..., 3:], axis=-1))


def is_near(pose: np.ndarray, other: np.ndarray, metres: float = WRONG_M, degrees: float = WRONG_DEG) -> np.ndarray:
    cosine = ((pose[..., :3, :3] * other[..., :3, :3]).sum(axis=(-1, -2)) - 1) / 2
    distance = np.linalg.norm(position_of(pose) - position_of(other), axis=-1)
    return (distance <= metres) & (cosine >= np.cos(np.radians(degrees)) - 1e-12)


def from_axes(rows: np.ndarray) -> np.ndarray:
    """Poses from (N, 9) rows of a position, an x axis and a z axis, which need be neither unit nor square."""
    pose = np.zeros((len(rows), 4, 4))
    right, down, forward, position = pose[:, :3].transpose(2, 0, 1)
    position[:], right[:], forward[:], pose[:, 3, 3] = rows[:, :3], rows[:, 3:6], rows[:, 6:], 1
    for axis, first, second in ((down, forward, right), (right, down, forward)):
        axis[:] = first[:, _NEXT] * second[:, _AFTER_NEXT] - first[:, _AFTER_NEXT] * second[:, _NEXT]
    pose[:, :3, :3] /= np.sqrt(np.square(pose[:, :3, :3]).sum(axis=1, keepdims=True))
    return pose


def mean_and_covariance(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the 6 x 6 covariance of (N, 4, 4) poses. The mean rotation is the nearest to all their matrices."""
    mean = samples.mean(axis=0)
    left, _, right = np.linalg.svd(mean[:3, :3])
    mean[:3, :3] = left * (1, 1, np.linalg.det(left @ right)) @ right
    offsets = difference(samples, mean)
    return mean, offsets.T @ offsets / (len(samples) - 1)


def carry(pose: np.ndarray, covariance: np.ndarray, camera_from_base: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pose and covariance of a frame that is fixed to the camera, lever arm included."""
    lever = pose[:3, :3] @ position_of(camera_from_base)
    jacobian = np.eye(6)
    jacobian[:3, 3:] = np.cross(np.eye(3), lever).T
    return pose @ camera_from_base, jacobian @ covariance @ jacobian.T
