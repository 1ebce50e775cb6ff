"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

SiteFolder = Annotated[Path, typer.Argument(metavar="SITE", help="A folder made by `bimloc build`.")]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Estimator = Annotated[str, typer.Option(help="auto, posenet or structure.")]
Backend = Annotated[str, typer.Option(help="auto, tensorrt, torch, int8 or onnxruntime.")]
Weights = Annotated[Path | None, typer.Option(help="The trunk's pretrained weights, to skip the download.")]
Calibration = Annotated[Path | None, typer.Option(help="A camera_info YAML or INI file, or a Kalibr chain.")]
Storey = Annotated[str | None, typer.Option(help="The storey's name, if it is known.")]
