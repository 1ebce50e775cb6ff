"""What the PoseNet made of a rig's frames, as one more candidate and as evidence for candidates."""

import numpy as np

from bimloc_ros.geometry import poses
from bimloc_ros.structure.history import Rig

_ACCEPTED, _REFUSED = 0.4, 0.1  # What a proposal adds to the score of its own pose.
_REACH = np.repeat([0.8, np.radians(20)], 3)


class Proposals:
    def __init__(self, rig: Rig) -> None:
        made = [number for number, frame in enumerate(rig.frames) if frame.proposal.pose is not None]
        proposals = [rig.frames[number].proposal for number in made]
        cameras = np.array([proposal.pose for proposal in proposals]).reshape(-1, 4, 4)
        self._site_from_rigs = cameras @ np.linalg.inv(rig.rig_from_cameras[made])
        self._strengths = rig.weights[made] * [_ACCEPTED if proposal.accepted else _REFUSED for proposal in proposals]

    def support(self, site_from_rig: np.ndarray) -> float:
        if not len(self._strengths):
            return 0.0
        offsets = poses.difference(self._site_from_rigs, site_from_rig) / _REACH
        return float(self._strengths @ np.exp(-np.square(offsets).sum(axis=1)))

    def best(self) -> np.ndarray | None:
        return max(self._site_from_rigs, key=self.support, default=None)
