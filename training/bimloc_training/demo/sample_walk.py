"""A walk through every room of the sample building."""

import numpy as np
from scipy.interpolate import interp1d

from bimloc_ros.geometry import poses

WALK = [
    *[(0.9, 5.0), (9.8, 5.0), (10.6, 5.2), (10.6, 6.0)],  # The corridor.
    *[(10.6, 6.9), (10.2, 7.9), (9.3, 8.2), (7.9, 7.6), (7.0, 7.6)],  # The office.
    *[(6.1, 7.6), (5.0, 8.6), (3.0, 8.3), (2.2, 7.2), (2.2, 6.0)],  # The library.
    *[(2.2, 5.2), (3.4, 4.8), (3.4, 4.0)],  # Across the corridor.
    *[(3.4, 3.1), (2.2, 2.7), (1.9, 1.9), (2.8, 1.3), (3.8, 1.7), (4.6, 2.4), (5.5, 2.4)],  # The studio.
    *[(6.4, 2.4), (8.6, 2.0), (9.3, 0.5), (9.9, 0.5), (10.1, 1.7), (9.0, 3.1), (9.0, 4.0)],  # The workshop.
    *[(9.0, 4.8), (8.2, 5.0), (4.0, 5.0)],  # Back along the corridor.
]


def walk(frames: int, sway: float = 0.0) -> np.ndarray:
    """Poses of a hand-held camera that follows the sample's walk and looks where it goes."""
    corners = np.array(WALK, dtype=float)
    travelled = np.r_[0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum()]
    at = interp1d(travelled, corners, axis=0, fill_value="extrapolate")
    steps = np.linspace(0, travelled[-1], frames)
    ahead = at(steps + 0.8) - at(steps - 0.1)
    rng = np.random.default_rng(0)
    positions = np.column_stack([at(steps), np.full(frames, 1.5)]) + sway * rng.normal(0, 0.08, (frames, 3))
    angles = np.outer(np.degrees(np.arctan2(ahead[:, 1], ahead[:, 0])), (1, 0, 0))
    return poses.camera_pose(positions, angles + sway * rng.normal(0, (7, 4, 2), (frames, 3)))
