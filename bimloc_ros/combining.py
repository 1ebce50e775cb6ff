"""One answer from both estimators. The structure match has already weighed the PoseNet's proposal."""

from dataclasses import replace

import numpy as np

from bimloc_ros.estimate import Estimate
from bimloc_ros.geometry import poses


def combine(posenet: Estimate, structure: Estimate) -> Estimate:
    if posenet.pose is None or posenet.covariance is None:
        return structure
    if structure.pose is None or structure.covariance is None:
        return posenet
    surer = min(structure, posenet, key=lambda estimate: (not estimate.accepted, estimate.variance_m2))
    pose, agree = surer.ranked[0], poses.is_near(posenet.pose, structure.pose)
    if agree:
        # Both saw the same image, so their mean keeps the surer one's covariance and not a smaller one.
        own = structure.covariance if structure.peak_covariance is None else structure.peak_covariance
        gain = own @ np.linalg.inv(own + posenet.covariance)
        pose = poses.moved(structure.pose, gain @ poses.difference(posenet.pose, structure.pose))
    elif posenet.accepted:
        surer = replace(surer, reason="the PoseNet and the structure match disagree; turn towards another view")
    rivals = structure.ranked[~poses.is_near(structure.ranked, pose)]
    return replace(surer, pose=pose, hypotheses=np.array([pose, *rivals]), place_scores=structure.place_scores)
