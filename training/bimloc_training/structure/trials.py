"""Harder trials for `bimloc evaluate`: python -m bimloc_training.structure.trials --help"""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import typer
from scipy.ndimage import gaussian_filter1d
from scipy.sparse.csgraph import dijkstra

from bimloc_ros import console, poses
from bimloc_ros.building import PLACE_SPACING_M, Building, Surface
from bimloc_ros.pose_table import write_pose_table
from bimloc_ros.site import Site
from bimloc_training.demo.run import CAMERA, drifting
from bimloc_training.render.dataset import Recipe
from bimloc_training.render.renderer import render_dataset
from bimloc_training.render.styles import FURNISHED
from bimloc_training.structure.install import install_structure

app = typer.Typer(add_completion=False)
_WALK_M, _FRAMES = 5.0, 10


@app.command()
def walks(site: Path, out: Path, count: int = 10) -> None:
    """A photo set of path-traced, furnished walks of 5 m from random places, with drifting odometry."""
    opened, rng = Site.open(site), np.random.default_rng(0)
    truths = [_random_walk(opened.building, rng) for _ in range(count)]
    counts = {"views": count * _FRAMES, "views_per_shard": _FRAMES}
    recipe = Recipe(style=FURNISHED.name, seed=4, source_camera=CAMERA, camera=CAMERA, route=None, **counts)
    names, sequences = [], []
    for number, view in enumerate(
        render_dataset(opened, out / "renders", recipe, console.track, np.vstack(truths)).all_views()
    ):
        names.append(f"{number:04}.png")
        sequences.append(f"walk_{number // _FRAMES}")
        cv2.imwrite(str(out / names[-1]), view.image[..., ::-1])
    CAMERA.save(out / "camera.yaml")
    write_pose_table(out / "poses.csv", names, sequences, np.vstack(truths))
    write_pose_table(out / "odometry.csv", names, sequences, np.vstack([drifting(walk) for walk in truths]))


def _random_walk(building: Building, rng: np.random.Generator) -> np.ndarray:
    """The shortest way to a place 5 m off, looking ahead and up to 35° to either side."""
    tree = building.place_tree
    steps = tree.sparse_distance_matrix(tree, 1.5 * PLACE_SPACING_M)
    while True:
        distances, previous = dijkstra(
            steps, indices=rng.integers(tree.n), limit=_WALK_M + 0.2, return_predecessors=True
        )
        if len(ends := np.flatnonzero(np.isfinite(distances) & (distances > _WALK_M))):
            break
    way = [rng.choice(ends)]
    while previous[way[-1]] >= 0:
        way.append(previous[way[-1]])
    points = building.places[way]
    ahead = np.gradient(gaussian_filter1d(points, 2, axis=0, mode="nearest"), axis=0)
    chosen = np.linspace(0, len(way) - 1, _FRAMES).astype(int)
    headings = np.degrees(np.arctan2(ahead[chosen, 1], ahead[chosen, 0])) + 35 * np.sin(np.arange(_FRAMES) * 0.8)
    angles = np.column_stack([headings, rng.normal((-4, 0), (4, 2), (_FRAMES, 2))])
    return poses.camera_pose(points[chosen] + (0, 0, 1.5), angles)


@app.command()
def imperfect(site: Path, out: Path, camera_height: float) -> None:
    """A copy of the site with its walls moved by 5 cm, a tenth of its doors walled up, and this camera height."""
    opened, rng = Site.open(site), np.random.default_rng(0)
    building = opened.building
    # Waves of a room's length move facing walls differently, and keep the corners closed.
    waves = np.sin(building.vertices[:, :2] @ rng.normal(0, 0.6, (2, 2)) + rng.uniform(0, 2 * np.pi, 2))
    doors = np.unique(building.elements[building.surfaces == Surface.DOOR])
    missing = np.isin(building.elements, rng.choice(doors, -(-len(doors) // 10), replace=False))
    building = replace(
        building,
        vertices=building.vertices + np.pad(0.05 * np.sqrt(2) * waves, ((0, 0), (0, 1))),
        surfaces=np.where(missing, Surface.WALL, building.surfaces).astype(np.uint8),
    )
    manifest = opened.manifest.model_copy(update={"camera_height_m": (camera_height, camera_height)})
    install_structure(Site.write(out, building, manifest).structure, building, None)


if __name__ == "__main__":
    app()
