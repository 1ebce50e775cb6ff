"""From an IFC file to poses on a ROS topic."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.interpolate import interp1d

from bimloc_ros import poses
from bimloc_ros.camera import Camera
from bimloc_ros.evaluation import save_picture, summarise
from bimloc_ros.files import staged
from bimloc_training.build import build_site
from bimloc_training.demo.live import running_node
from bimloc_training.demo.sample_building import WALK, write_sample_building
from bimloc_training.render.dataset import Recipe
from bimloc_training.render.renderer import render_dataset, render_site
from bimloc_training.render.styles import FURNISHED
from bimloc_training.work import Track

CAMERA = Camera.centred(320, 240, focal_px=200)
_TRAINING_VIEWS = 3000
_WALK_FRAMES = 60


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


def drifting(truths: np.ndarray) -> np.ndarray:
    """Odometry that starts at the origin, and errs by 2% of each step and half a degree a metre."""
    rng, odometry = np.random.default_rng(0), [poses.moved(truths[0], np.r_[(0, 0, 1.5) - truths[0, :3, 3], 0, 0, 1.0])]
    for before, after in pairwise(truths):
        slip = rng.normal(0, (0.02, 0.02, 0, 0, 0, np.radians(0.5))) * poses.errors(after, before)[0]
        odometry.append(poses.moved(odometry[-1] @ np.linalg.inv(before) @ after, slip))
    return np.array(odometry)


def run_demo(folder: Path, posenet: bool, track: Track) -> tuple[Mapping[str, float | None], Path]:
    """Returns the errors, and the picture of true and estimated poses. A rerun skips finished steps."""
    model, picture = folder / "sample.ifc", folder / "poses.png"
    if not model.exists():
        with staged(model) as draft:
            write_sample_building(draft)
    site = build_site(model, folder / "site")
    if posenet:
        from bimloc_training.posenet.trainer import train_site

        render_site(site, CAMERA, route=walk(200), views=_TRAINING_VIEWS, track=track)
        train_site(site, track=track)

    truths = walk(_WALK_FRAMES, sway=1.0)
    counts = {"views": _WALK_FRAMES, "views_per_shard": _WALK_FRAMES // 2}
    recipe = Recipe(style=FURNISHED.name, seed=2, source_camera=CAMERA, camera=CAMERA, route=None, **counts)
    frames = zip(
        render_dataset(site, folder / "walk", recipe, track, truths).all_views(), drifting(truths), strict=True
    )
    with running_node(site.folder, "posenet" if posenet else "structure") as feeder:
        feeder.set_camera(CAMERA)
        estimates = [
            feeder.answer_to(feeder.send(frame.image, odometry), timeout_s=5.0)
            for frame, odometry in track(frames, "Publishing the walk to the node", _WALK_FRAMES)
        ]
    save_picture(site.building, estimates, truths, picture)
    # The node publishes nothing for a refused frame, so only the accepted ones have an error.
    summary = summarise(estimates, truths)
    return {name: value for name, value in summary.items() if name.startswith(("images", "accepted"))}, picture
