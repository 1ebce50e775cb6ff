"""From a site's renders to its calibrated network."""

import hashlib
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np
import torch

from bimloc_ros import poses
from bimloc_ros.errors import BimlocError
from bimloc_ros.evaluation import summarise
from bimloc_ros.posenet import SAMPLES, Memory, Reading, Spec
from bimloc_ros.preprocessing import InputKind
from bimloc_ros.site import Site
from bimloc_training.optimising import CURVES, best_device
from bimloc_training.posenet.calibrating import calibrate
from bimloc_training.posenet.examples import Examples, Shard
from bimloc_training.posenet.export import export
from bimloc_training.posenet.feeds import Features, Feed, Images
from bimloc_training.posenet.fitting import Answers, Fitting
from bimloc_training.posenet.presets import Ingredients, Preset, preset_named
from bimloc_training.render.dataset import Dataset, find_dataset
from bimloc_training.render.renderer import render_companions
from bimloc_training.work import Track, exclusive, untracked

FEWEST_VIEWS = 100
_REMEMBERED_VIEWS = 8000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    held_back: Mapping[str, float | None]
    curves: Path


def train_site(
    site: Site,
    *,
    preset: str = "dinov2",
    style: str | None = None,
    kind: str = "gradmag",
    epochs: int | None = None,
    beta: float | None = None,
    weights: Path | None = None,
    track: Track = untracked,
) -> Trained:
    """Train, calibrate and export. The site's network is replaced only at the end; each recipe keeps its checkpoint."""
    chosen, dataset = preset_named(preset), find_dataset(site, style)
    if beta is not None and not chosen.as_published:
        raise BimlocError("--beta belongs to the paper's loss; add --preset paper")
    examples = _examples(chosen, dataset, kind.lower().replace("color", "colour"))
    device = best_device()
    epochs = epochs or (chosen.cpu_epochs if device.type == "cpu" else chosen.gpu_epochs)
    frozen = device.type == "cpu" and not chosen.as_published
    with exclusive(site):
        torch.manual_seed(0)
        network = chosen.build(Ingredients(examples, dataset, weights, beta)).to(device)
        held_back, elsewhere = render_companions(site, dataset, track)
        digest = hashlib.sha256(repr((dataset.recipe, examples.kind, epochs, beta, frozen)).encode())
        digest.update(weights.read_bytes() if weights else b"")
        folder = site.training / f"{chosen.name}-{dataset.recipe.style}-{digest.hexdigest()[:8]}"
        folder.mkdir(parents=True, exist_ok=True)
        log.info(
            "training %s on the %s, with its trunk %s",
            chosen.name,
            device.type,
            "frozen" if frozen else "tuned",
        )

        def feed(name: str, shards: list[Shard], augment: bool) -> Feed:
            if frozen:
                return Features(examples, shards, augment, network.trunk, folder / f"{name}.features", track)
            return Images(examples, shards, augment)

        (ours, ours_kept), (theirs, theirs_kept) = _split(dataset, 0.05), _split(elsewhere, 0.25)
        everything, validation = (
            feed("training", ours + theirs, True),
            feed("validation", ours_kept + theirs_kept, True),
        )
        fitting = Fitting(network, examples, device, folder, track)
        training = feed("training", ours, False) if chosen.as_published else everything
        fitting.run(training, validation, epochs, adagrad=chosen.as_published)

        torch.manual_seed(0)
        masks = network.draw_masks(SAMPLES)
        trained_on = fitting.answers(everything, [mask[:1] for mask in masks], _REMEMBERED_VIEWS)
        memory = Memory.of(trained_on.seen, trained_on.truths, trained_on.in_site)
        tested = fitting.answers(feed("held-back", _split(held_back, 0)[0], False), masks)
        others = fitting.answers(validation, masks)
        readings, other_readings = _readings(tested, memory), _readings(others, memory)
        others_right = others.in_site & poses.is_near(
            np.array([reading.pose for reading in other_readings]), others.truths
        )
        spec = Spec(
            preset=chosen.name,
            input=examples.kind,
            camera=examples.camera,
            source_camera=dataset.recipe.source_camera,
            centre_m=examples.centre_m,
            scale_m=examples.scale_m,
            dropout=network.dropout,
            calibration=calibrate(readings, tested.truths, other_readings, others_right),
        )
        export(
            network,
            masks,
            examples.read(ours[0], np.random.default_rng(0), False)["input"][0],
            memory,
            spec,
            site.posenet,
        )
        for features in folder.glob("*.features"):
            features.unlink()
    return Trained(
        summarise([reading.judged(spec.calibration) for reading in readings], tested.truths), folder / CURVES
    )


def _examples(preset: Preset, dataset: Dataset, kind: str) -> Examples:
    if kind not in get_args(InputKind):
        raise BimlocError(f"no input {kind!r}; choose from {', '.join(get_args(InputKind))}")
    if dataset.style.lines and kind != "gradmag":
        raise BimlocError(f"renders in the {dataset.style.name} style have no colour; use --input gradmag")
    if dataset.recipe.views < FEWEST_VIEWS:
        raise BimlocError(f"{dataset.recipe.views} views are too few to train on; render at least {FEWEST_VIEWS}")
    camera, positions = dataset.recipe.camera, poses.position_of(dataset.poses)
    scale_m = max(2.0, float(np.linalg.norm(positions.std(axis=0))))
    centre_m = tuple(positions.mean(axis=0).tolist())
    return Examples(camera.resized(*preset.size_for(camera)), kind, centre_m, scale_m)  # type: ignore[arg-type]


def _split(dataset: Dataset, kept_share: float) -> tuple[list[Shard], list[Shard]]:
    """Shards to train on, and shards kept for validation. Both are spread over the building."""
    shards = [(dataset, number) for number in np.random.default_rng(0).permutation(dataset.recipe.shard_count).tolist()]
    kept = min(math.ceil(kept_share * len(shards)), 50)
    return shards[kept:], shards[:kept]


def _readings(answers: Answers, memory: Memory) -> list[Reading]:
    return [Reading.of(samples, seen, memory) for samples, seen in zip(answers.samples, answers.seen, strict=True)]
