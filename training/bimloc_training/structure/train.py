"""Trains the structure head that ships in the package: python -m bimloc_training.structure.train FOLDER"""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer

from bimloc_ros import console
from bimloc_ros.camera import Camera
from bimloc_ros.structure.prediction import HINTS, IMAGE_SIZE, TOKEN_SIZE, hints
from bimloc_training.export import save_onnx
from bimloc_training.optimising import Optimising, best_device
from bimloc_training.records import cached_records, inputs_of, shuffled, through_trunk
from bimloc_training.render.blender import Blenders
from bimloc_training.structure.examples import VIEWS_PER_BUILDING, building_examples
from bimloc_training.structure.network import FEATURES, Head, make_trunk, misses

_BATCH = 24
_TRUTH = ("classes", "normals", "log_depths", "up")
_VALIDATION_BUILDINGS = 20


def train_head(
    folder: Annotated[Path, typer.Argument(help="For the features, checkpoint, curves and head.onnx.")],
    buildings: int = 1000,
    epochs: int = 10,
    weights: Annotated[Path | None, typer.Option(help="DINOv2-S, to skip the download.")] = None,
) -> None:
    """Render made-up buildings, keep the frozen trunk's features, and fit the head. Run it again to resume."""
    device = best_device()
    trunk = make_trunk(weights).to(device)
    folder.mkdir(parents=True, exist_ok=True)
    with closing(Blenders()) as blenders:
        records = cached_records(
            folder / "structure.features",
            lambda number: through_trunk(trunk, building_examples(blenders, number)),
            [VIEWS_PER_BUILDING] * (_VALIDATION_BUILDINGS + buildings),
            console.track,
        )
    validation, training = np.split(records, [_VALIDATION_BUILDINGS * VIEWS_PER_BUILDING])
    torch.manual_seed(0)
    head = Head().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def measure(batch: np.ndarray) -> dict[str, torch.Tensor]:
        rng = np.random.default_rng(int(torch.randint(1 << 30, ())))
        told = torch.from_numpy(np.stack([_noisy_hints(record, rng) for record in batch])).to(device)
        truth = {name: torch.from_numpy(batch[name].copy()).to(device) for name in _TRUTH}
        cells, up = head.predict(inputs_of(batch, device), told)
        return misses(cells, up, truth)

    optimising = Optimising(head, [(list(head.parameters()), 3e-3)], folder, console.track)
    optimising.run(
        epochs,
        steps=-(-len(training) // _BATCH),
        batches=lambda epoch: shuffled(training, _BATCH, epoch),
        loss=lambda batch: measure(batch)["loss"],
        validate=lambda: {name: float(value) for name, value in measure(validation).items() if name != "loss"},
    )
    save_onnx(
        head, {"image": torch.zeros(1, FEATURES + HINTS, *TOKEN_SIZE[::-1])}, ("cells", "up"), folder / "head.onnx"
    )


def _noisy_hints(record: np.void, rng: np.random.Generator) -> np.ndarray:
    fx, fy = record["lens"]
    camera = Camera.centred(*IMAGE_SIZE, fx).model_copy(update={"fy": fy})
    up = record["up"] + rng.normal(0, 0.01, 3) if rng.random() < 0.65 else None
    return hints(camera, up, record["height_m"] * rng.lognormal(0, 0.08))


if __name__ == "__main__":
    typer.run(train_head)
