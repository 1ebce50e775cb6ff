"""Picks the points of the floor at which a camera can stand."""

import numpy as np

from bimloc_training.model.parts import Mesh
from bimloc_training.model.rays import UP, Rays, compass

HEADROOM_M = 1.9
CLEARANCE_M = 0.2
_SILL_M = 0.05  # Rugs and thresholds are walked over.
_BODY_HEIGHTS_M = (0.4, 0.9, 1.3, 1.7)


def can_stand(points: np.ndarray, mesh: Mesh) -> np.ndarray:
    """Whether each point has headroom and is clear of walls and furniture."""
    rays = Rays(mesh.triangles)
    free = rays.cast(points + _SILL_M * UP, UP)[0] + _SILL_M >= HEADROOM_M
    for height_m in _BODY_HEIGHTS_M:
        for direction in compass(12):
            free[free] = rays.cast(points[free] + height_m * UP, direction)[0] >= CLEARANCE_M
    return free
