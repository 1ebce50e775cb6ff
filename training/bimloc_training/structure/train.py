"""Trains the structure head that ships in the package: python -m bimloc_training.structure.train FOLDER"""

from pathlib import Path
from typing import Annotated

import torch
import typer
from safetensors.torch import save_file

from bimloc_ros.console import track
from bimloc_training import team
from bimloc_training.structure.examples import made_up_examples
from bimloc_training.structure.fitting import fit_head, scene_records
from bimloc_training.structure.install import SHIPPED_HEAD
from bimloc_training.structure.network import Head

_VALIDATION_BUILDINGS = 20
_RATE = 3e-3


def train_head(
    folder: Annotated[Path, typer.Argument(help="For the features, checkpoint, curves and head.safetensors.")],
    buildings: int = 1000,
    epochs: int = 10,
    weights: Annotated[Path | None, typer.Option(help="DINOv2-S, to skip the download.")] = None,
) -> None:
    """Render made-up buildings, keep the frozen trunk's features, and fit the head. Run it again to resume."""
    with team.joined():
        records = scene_records(made_up_examples, _VALIDATION_BUILDINGS + buildings, folder, weights, track)
        torch.manual_seed(0)
        fit_head(head := Head(), records, _VALIDATION_BUILDINGS, epochs, _RATE, folder, track)
        if team.leads():
            save_file(
                {name: value.contiguous() for name, value in head.state_dict().items()}, folder / SHIPPED_HEAD.name
            )


if __name__ == "__main__":
    typer.run(train_head)
