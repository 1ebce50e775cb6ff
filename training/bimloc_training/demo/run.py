"""From an IFC file to poses on a ROS topic."""

from collections.abc import Mapping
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
from bimloc_training.posenet.trainer import train_site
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


def run_demo(folder: Path, track: Track) -> tuple[Mapping[str, float | None], Path]:
    """Returns the errors, and the picture of true and estimated poses. A rerun skips finished steps."""
    model, picture = folder / "sample.ifc", folder / "poses.png"
    if not model.exists():
        with staged(model) as draft:
            write_sample_building(draft)
    site = build_site(model, folder / "site")
    training = render_site(site, CAMERA, route=walk(200), views=_TRAINING_VIEWS, track=track)
    train_site(site, track=track)

    changes = {
        "style": FURNISHED.name,
        "views": _WALK_FRAMES,
        "views_per_shard": _WALK_FRAMES // 2,
        "seed": 2,
    }
    truths = walk(_WALK_FRAMES, sway=1.0)
    filmed = render_dataset(site, folder / "walk", training.recipe.model_copy(update=changes), track, truths)
    with running_node(site.folder) as feeder:
        feeder.set_camera(filmed.recipe.camera)
        frames = track(filmed.all_views(), "Publishing the walk to the node", _WALK_FRAMES)
        estimates = [feeder.answer_to(feeder.send(frame.image), timeout_s=1.0) for frame in frames]
    save_picture(site.building, estimates, truths, picture)
    # The node publishes nothing for a refused frame, so only the accepted ones have an error.
    return {
        name: value for name, value in summarise(estimates, truths).items() if not name.startswith("median")
    }, picture
