"""Simple solids, as (N, 3, 3) arrays of triangles."""

from collections.abc import Sequence

import numpy as np

Vector = Sequence[float] | np.ndarray

_CUBE_CORNERS = np.array([[x, y, z] for z in (0, 1) for x, y in ((-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5))])
_CUBE_QUADS = np.array([[0, 1, 2, 3], [4, 5, 6, 7], [0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7]])
_HALVES = [[0, 1, 2], [0, 2, 3]]
_CUBE = _CUBE_CORNERS[_CUBE_QUADS[:, _HALVES].reshape(-1, 3)]


def box(size: Vector, foot: Vector = (0, 0, 0)) -> np.ndarray:
    """`foot` is the middle of its underside."""
    return _CUBE * size + foot


def lathe(radii: Vector, heights: Vector, sides: int = 10) -> np.ndarray:
    """A profile turned about the z axis and closed at both ends."""
    radii, heights = np.r_[0, radii, 0], np.r_[heights[0], heights, heights[-1]]
    angles = np.linspace(0, 2 * np.pi, sides + 1)
    rings = np.stack(
        np.broadcast_arrays(np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles)), heights[:, None]),
        -1,
    )
    quads = np.stack([rings[:-1, :-1], rings[:-1, 1:], rings[1:, 1:], rings[1:, :-1]], axis=2)
    return quads[:, :, _HALVES].reshape(-1, 3, 3)


def blades(roots: np.ndarray, tips: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Diamond-shaped leaves."""
    middle = (roots + tips) / 2
    return np.stack([roots, middle + across, tips, middle - across], axis=1)[:, _HALVES].reshape(-1, 3, 3)


def placed(triangles: np.ndarray, position: Vector, yaw_rad: float) -> np.ndarray:
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    return triangles @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) + position
