"""Estimates against the truth."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from bimloc_ros import poses
from bimloc_ros.building import Building
from bimloc_ros.calibration import CHI2_95, squared_mahalanobis
from bimloc_ros.camera import Camera
from bimloc_ros.errors import BimlocError
from bimloc_ros.estimate import Estimate
from bimloc_ros.localizer import Localizer
from bimloc_ros.photos import locate_photos
from bimloc_ros.plan import draw_plan
from bimloc_ros.pose_table import PoseTable, read_pose_table

Summary = dict[str, float | None]


def evaluate_photo_set(localizer: Localizer, folder: Path, track: Callable[..., Iterable]) -> dict[str, Summary]:
    """Summaries of single images and, where the set has odometry, of fused frames and of the sequences' ends."""
    camera = Camera.load(folder / "camera.yaml")
    truth, odometry = (
        read_pose_table(path) if path.exists() else None for path in (folder / "poses.csv", folder / "odometry.csv")
    )
    listed = truth or odometry
    if not (listed and listed.images):
        raise BimlocError(f"{folder} has no poses.csv or odometry.csv with an image column")

    def run(steps: PoseTable | None) -> list[Estimate]:
        estimates = []
        for answer in track(locate_photos(localizer, listed.images, camera, steps), "Locating", len(listed.images)):
            if isinstance(answer, BimlocError):
                raise answer
            estimates.append(answer)
        return estimates

    def summary(estimates: list[Estimate], rows: Sequence[int]) -> Summary:
        chosen = [estimates[row] for row in rows]
        if truth:
            return summarise(chosen, truth.poses[list(rows)])
        return {"images": len(chosen), "accepted": sum(estimate.accepted for estimate in chosen)}

    everything = range(len(listed.images))
    summaries = {"single": summary(run(None), everything)}
    if odometry:
        fused, ends = run(odometry), {sequence: row for row, sequence in enumerate(listed.sequences)}
        summaries |= {"fused": summary(fused, everything), "sequence_ends": summary(fused, list(ends.values()))}
    return summaries


def summarise(estimates: Sequence[Estimate], truths: np.ndarray) -> Summary:
    """Errors are 3D distance and full rotation angle. An image with no guess at all counts as infinitely wrong."""
    metres, degrees = np.full((2, len(truths)), np.inf)
    covered = np.zeros(len(truths), bool)
    for number, (estimate, truth) in enumerate(zip(estimates, truths, strict=True)):
        if estimate.pose is not None and estimate.covariance is not None:
            metres[number], degrees[number] = poses.errors(estimate.pose, truth)
            offset = poses.difference(estimate.pose, truth)[:3]
            covered[number] = squared_mahalanobis(offset, estimate.covariance[:3, :3]) <= CHI2_95
    accepted = np.array([estimate.accepted for estimate in estimates])
    wrong = (metres > poses.WRONG_M) | (degrees > poses.WRONG_DEG)
    return {
        "images": len(truths),
        "median_m": _median(metres),
        "median_deg": _median(degrees),
        "within_50cm_10deg": int(((metres <= 0.5) & (degrees <= 10)).sum()),
        "within_25cm_5deg": int(((metres <= 0.25) & (degrees <= 5)).sum()),
        "accepted": int(accepted.sum()),
        "accepted_median_m": _median(metres[accepted]),
        "accepted_median_deg": _median(degrees[accepted]),
        "accepted_over_1m_or_30deg": int(wrong[accepted].sum()),
        "accepted_inside_95_ellipsoid": int(covered[accepted].sum()),
    }


def _median(values: np.ndarray) -> float | None:
    return round(float(np.median(values)), 3) if len(values) and np.isfinite(np.median(values)) else None


def save_picture(building: Building, estimates: Sequence[Estimate], truths: np.ndarray, path: Path) -> None:
    """True and accepted poses on the plan of each storey that was visited."""
    places = building.places_under(poses.position_of(truths))
    storeys = building.place_storeys[places]
    visited = np.unique(storeys)
    figure = Figure(figsize=(10, 8 * len(visited)))
    for axes, storey in zip(figure.subplots(len(visited), squeeze=False)[:, 0], visited, strict=True):
        draw_plan(axes, building, storey)
        accepted = (storeys == storey) & [estimate.accepted for estimate in estimates]
        answers = np.array([estimates[number].pose for number in np.flatnonzero(accepted)]).reshape(-1, 4, 4)
        links = np.stack([truths[accepted, :2, 3], answers[:, :2, 3]], axis=1)
        axes.add_collection(LineCollection(links, colors="#999999", linewidths=0.6))
        arrows = [
            axes.quiver(*shown[:, :2, 3].T, *shown[:, :2, 2].T, color=colour, label=label, scale=35, width=0.003)
            for shown, colour, label in (
                (truths[(storeys == storey) & ~accepted], "#a0a0a0", "true pose, refused"),
                (truths[accepted], "#14407a", "true pose"),
                (answers, "#d62728", "estimate"),
            )
        ]
        axes.legend(handles=arrows, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
    figure.savefig(path, dpi=110, bbox_inches="tight")
