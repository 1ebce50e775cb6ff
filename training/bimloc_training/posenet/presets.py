"""The networks on offer, and how each is trained."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.cluster.vq import kmeans2

from bimloc_ros.camera import Camera
from bimloc_ros.errors import BimlocError
from bimloc_training import trunks
from bimloc_training.posenet.anchored import LEVER_M, AnchoredNetwork
from bimloc_training.posenet.examples import Examples
from bimloc_training.posenet.googlenet import PaperNetwork
from bimloc_training.posenet.network import Network
from bimloc_training.render.dataset import Dataset

PAPER_BETA = 500.0
_VIEWS_PER_ANCHOR = 30
_MOST_ANCHORS = 2048


@dataclass(frozen=True)
class Ingredients:
    examples: Examples
    dataset: Dataset
    weights: Path | None
    beta: float | None


@dataclass(frozen=True)
class Preset:
    name: str
    size_for: Callable[[Camera], tuple[int, int]]
    build: Callable[[Ingredients], Network]
    cpu_epochs: int
    gpu_epochs: int
    as_published: bool = False  # Adagrad at a fixed rate, the trunk always tuned, and no other buildings shown.


def _in_cells(cell_px: int, cells: int) -> Callable[[Camera], tuple[int, int]]:
    def size_for(camera: Camera) -> tuple[int, int]:
        rows = round(math.sqrt(cells * camera.height / camera.width))
        return cell_px * round(cells / rows), cell_px * rows

    return size_for


def _short_side_240(camera: Camera) -> tuple[int, int]:
    scale = 240 / min(camera.size)
    return round(camera.width * scale), round(camera.height * scale)


def _anchored(trunk: trunks.TimmTrunk, given: Ingredients) -> Network:
    examples, views = given.examples, given.dataset.poses
    metres = np.repeat([examples.scale_m, LEVER_M, LEVER_M], 3)
    count = int(np.clip(len(views) // _VIEWS_PER_ANCHOR, min(8, len(views)), _MOST_ANCHORS))
    rows = np.random.default_rng(0).permutation(examples.pose_rows(views) * metres)[: 20 * _MOST_ANCHORS]
    anchors = kmeans2(rows, rows[:count], minit="matrix")[0] / metres
    with torch.no_grad():
        shape = trunk.eval()(torch.zeros(1, 1, examples.camera.height, examples.camera.width)).shape[1:]
    return AnchoredNetwork(trunk, shape, torch.tensor(anchors, dtype=torch.float32), examples.scale_m)


def _dinov2(given: Ingredients) -> Network:
    size = given.examples.camera.size[::-1]
    return _anchored(trunks.TimmTrunk(trunks.DINOV2, (8,), given.examples.kind, given.weights, img_size=size), given)


def _mobile(given: Ingredients) -> Network:
    return _anchored(trunks.TimmTrunk(trunks.MOBILENET, (3,), given.examples.kind, given.weights), given)


def _paper(given: Ingredients) -> Network:
    googlenet, rng = trunks.pretrained_googlenet(given.weights), np.random.default_rng(0)
    shards = rng.permutation(given.dataset.recipe.shard_count)[:25]
    images = np.concatenate([given.examples.read((given.dataset, shard), rng, False)["input"] for shard in shards])
    mean_image = torch.from_numpy(images.mean(axis=0, dtype=np.float32))
    return PaperNetwork(googlenet, mean_image, given.examples.scale_m, PAPER_BETA if given.beta is None else given.beta)


PRESETS = {
    preset.name: preset
    for preset in (
        Preset("dinov2", _in_cells(14, 208), _dinov2, cpu_epochs=8, gpu_epochs=30),
        Preset("mobile", _in_cells(16, 192), _mobile, cpu_epochs=12, gpu_epochs=60),
        Preset("paper", _short_side_240, _paper, cpu_epochs=160, gpu_epochs=160, as_published=True),
    )
}


def preset_named(name: str) -> Preset:
    if name.lower() not in PRESETS:
        raise BimlocError(f"no preset {name!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[name.lower()]
