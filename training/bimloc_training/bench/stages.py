"""Every stage, through the interfaces that users call, in made-up buildings of several sizes."""

import logging
import time
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import torch

from bimloc_ros.camera import Camera
from bimloc_ros.console import untracked
from bimloc_ros.localizer import Localizer
from bimloc_ros.preprocessing import warp_between
from bimloc_ros.site import Site
from bimloc_ros.structure.index import INDEX
from bimloc_ros.structure.prediction import IMAGE_SIZE
from bimloc_training.bench.timing import command_cost, seconds_for, times_ms
from bimloc_training.demo.bag import write_bag
from bimloc_training.demo.ifc_writer import write_building
from bimloc_training.demo.walks import CAMERA, drifting, random_walk, render_walk
from bimloc_training.model.importer import import_model
from bimloc_training.posenet.trainer import FEWEST_VIEWS, train_site
from bimloc_training.render.random_building import random_building
from bimloc_training.render.renderer import draw_poses, render_site
from bimloc_training.render.sight import Sight
from bimloc_training.render.styles import FURNISHED, RANDOMISED, Style
from bimloc_training.structure.network import pretrained_trunk

Table = dict[str, dict[str, float]]
_CAMERAS = Camera.centred(640, 480, 450), Camera.centred(1920, 1080, 1350)
_RENDERED = Camera.centred(640, 480, 450)
_FRAMES = 16

log = logging.getLogger(__name__)


def time_stages(areas_m2: Sequence[int], backend: str) -> dict[str, Table]:
    by_area, others = {}, {"help_s": command_cost("--help")[0]}
    for number, area_m2 in enumerate(areas_m2):
        log.info("timing a building of %d m²", area_m2)
        with TemporaryDirectory(prefix="bimloc-") as scratch:
            folder = Path(scratch)
            by_area[f"{area_m2} m²"] = _time_building(folder, area_m2) | _time_locating(folder, backend)
            if not number:
                others |= _time_training(Site.open(folder / "site"), folder)
    return {"by_area": by_area, "others": {f"{areas_m2[0]} m²": others}}


def _time_building(folder: Path, area_m2: int) -> dict[str, float]:
    size_m = np.sqrt(1.06 * area_m2 * np.array([1.5, 1 / 1.5]))  # Walls take some of the floor.
    write_building(random_building(np.random.default_rng(area_m2), size_m), model := folder / "model.ifc")
    build_s, build_mb = command_cost("build", model, "--out", folder / "site")
    site = Site.open(folder / "site")
    return {
        "floor_m2": site.manifest.storeys[0].area_m2,
        "import_s": round(seconds_for(import_model, model), 2),
        "build_s": build_s,
        "build_mb": build_mb,
        "index_mb": round((site.structure / INDEX).stat().st_size / 2**20, 2),
    }


def _time_locating(folder: Path, backend: str) -> dict[str, float]:
    site, rng = Site.open(folder / "site"), np.random.default_rng(0)
    truths = random_walk(site.building, _FRAMES, rng)
    renders, odometry = render_walk(site, folder / "walk", truths, RANDOMISED, _RENDERED, untracked), drifting(truths)
    localizer, row = Localizer(site.folder, backend=backend), dict[str, float]()
    localizer.warm_up()
    for camera in _CAMERAS:
        images, size = [warp_between(_RENDERED, camera)(image) for image in renders], f"{camera.height}p"
        localizer.reset()
        alone = [seconds_for(localizer.update, image, camera) for image in images]
        fused = [
            seconds_for(localizer.update, image, camera, odom_from_camera=pose)
            for image, pose in zip(images, odometry, strict=True)
        ]
        row |= {f"one_image_{size}_ms": _median_ms(alone), f"fused_{size}_ms": _median_ms(fused[len(fused) // 2 :])}

        camera.save(folder / "camera.yaml")
        cv2.imwrite(str(folder / "photo.jpg"), images[0][..., ::-1])
        photo = folder / "photo.jpg", "--camera", folder / "camera.yaml", "--backend", backend
        row[f"locate_{size}_s"], row[f"locate_{size}_mb"] = command_cost("locate", site.folder, *photo)
        bag = write_bag(folder / size, images, camera, odometry, truths)
        row[f"bag_{size}_s"], row[f"bag_{size}_mb"] = command_cost("evaluate", site.folder, bag, "--backend", backend)
        if find_spec("rclpy"):
            start_s, added_ms = _time_node(localizer, images, camera, backend)
            row |= {f"node_first_answer_{size}_s": start_s, f"node_adds_{size}_ms": added_ms}
    return row


def _time_node(localizer: Localizer, images: list[np.ndarray], camera: Camera, backend: str) -> tuple[float, float]:
    """Seconds from its start to its first answer, and what it adds to the core's time for the same image."""
    from bimloc_training.demo.live import running_node

    start = time.perf_counter()
    with running_node(localizer.site.folder, backend=backend) as feeder:
        feeder.set_camera(camera)
        feeder.ask(images[0])
        start_s = round(time.perf_counter() - start, 2)
        added = [feeder.round_trip_s(image) - seconds_for(localizer.update, image, camera) for image in images]
    return start_s, _median_ms(added)


def _time_training(site: Site, folder: Path) -> dict[str, float]:
    def render_ms(style: Style, count: int) -> float:
        """For each finished image, Blender's start included."""
        views = draw_poses(site, Sight(site.building), None, count, seed=0)
        return round(
            1000 * seconds_for(render_walk, site, folder / style.name, views, style, CAMERA, untracked) / count, 1
        )

    traced_ms, randomised_ms = render_ms(FURNISHED, 40), render_ms(RANDOMISED, 800)
    dataset = render_site(site, CAMERA, views=2 * FEWEST_VIEWS)
    with torch.inference_mode():
        trunk, image = pretrained_trunk(None), torch.zeros(1, 3, *IMAGE_SIZE[::-1])
        eager_ms = float(np.median(times_ms(lambda: trunk(image), 15)))
    return {
        "path_traced_image_ms": traced_ms,
        "randomised_image_ms": randomised_ms,
        "its_next_look_ms": round(1000 * seconds_for(dataset.images) / dataset.recipe.views, 1),
        f"train_{dataset.recipe.views}_views_s": round(seconds_for(train_site, site), 1),
        "eager_dinov2_ms": round(eager_ms, 1),
    }


def _median_ms(times_s: Iterable[float]) -> float:
    return round(1000 * float(np.median(list(times_s))), 1)
