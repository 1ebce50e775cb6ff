"""Fits the structure head to the frozen trunk's features."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
import torch

from bimloc_ros.camera import Camera
from bimloc_ros.console import Track
from bimloc_ros.structure.prediction import IMAGE_SIZE, hints
from bimloc_training import team
from bimloc_training.optimising import Optimising, best_device
from bimloc_training.records import cached_records, inputs_of, shuffled, through_trunk
from bimloc_training.render.blender import Blenders
from bimloc_training.structure.examples import VIEWS_PER_SCENE
from bimloc_training.structure.network import Head, make_trunk, misses

FEATURES_FILE = "structure.features"
_BATCH = 24
_TRUTH = ("classes", "normals", "log_depths", "up")


def scene_records(
    examples: Callable[[Blenders, int], dict[str, np.ndarray]],
    count: int,
    folder: Path,
    weights: Path | None,
    track: Track,
) -> np.ndarray:
    with team.leader_first(), closing(Blenders()) as blenders:
        trunk = make_trunk(weights).to(best_device())
        folder.mkdir(parents=True, exist_ok=True)
        return cached_records(
            folder / FEATURES_FILE,
            lambda number: through_trunk(trunk, examples(blenders, number)),
            [VIEWS_PER_SCENE] * count,
            track,
        )


def fit_head(
    head: Head, records: np.ndarray, validation_scenes: int, epochs: int, rate: float, folder: Path, track: Track
) -> None:
    device = best_device()
    validation, training = np.split(records, [validation_scenes * VIEWS_PER_SCENE])
    head.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def measure(batch: np.ndarray) -> dict[str, torch.Tensor]:
        rng = np.random.default_rng(int(torch.randint(1 << 30, ())))
        told = torch.from_numpy(np.stack([_noisy_hints(record, rng) for record in batch])).to(device)
        truth = {name: torch.from_numpy(batch[name].copy()).to(device) for name in _TRUTH}
        cells, up = head.predict(inputs_of(batch, device), told)
        return misses(cells, up, truth)

    Optimising(head, [(list(head.parameters()), rate)], folder, track).run(
        epochs,
        steps=-(-len(training) // _BATCH),
        batches=lambda epoch, share: shuffled(training, _BATCH, epoch, share),
        loss=lambda batch: measure(batch)["loss"],
        validate=lambda: {name: float(value) for name, value in measure(validation).items() if name != "loss"},
    )


def _noisy_hints(record: np.void, rng: np.random.Generator) -> np.ndarray:
    fx, fy = record["lens"]
    camera = Camera.centred(*IMAGE_SIZE, fx).model_copy(update={"fy": fy})
    up = record["up"] + rng.normal(0, 0.01, 3) if rng.random() < 0.65 else None
    return hints(camera, up, record["height_m"] * rng.lognormal(0, 0.08))
