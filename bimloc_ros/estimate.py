"""The answer for one image."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bimloc_ros import poses


@dataclass(frozen=True)
class Estimate:
    """A refusal gives its reason, and still carries the best guess if there is one."""

    pose: np.ndarray | None = None  # 4 x 4 site_from_camera, of the optical frame.
    covariance: np.ndarray | None = None  # 6 x 6: x, y, z in metres, then radians about the site's axes.
    reason: str | None = None
    hypotheses: np.ndarray | None = None  # (N, 4, 4) distinct poses, best first, where the estimator ranks any.

    @property
    def accepted(self) -> bool:
        return self.reason is None

    @property
    def variance_m2(self) -> float:
        return np.inf if self.covariance is None else float(self.covariance[:3, :3].trace())

    def as_json(self) -> dict[str, Any]:
        position = orientation = covariance = None
        if self.pose is not None and self.covariance is not None:
            point, orientation = poses.as_fields(self.pose)
            position, covariance = list(point.values()), self.covariance.ravel().tolist()
        verdict = {"accepted": self.accepted, "reason": self.reason}
        return {**verdict, "position": position, "orientation": orientation, "covariance": covariance}
