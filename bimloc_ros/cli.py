"""The `bimloc` command. Each subcommand imports what it needs, so that a robot needs no training packages."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from bimloc_ros import console
from bimloc_ros.errors import BimlocError

app = typer.Typer(
    help="Find a camera's pose in a building from the building's model.\n\n"
    "For example: bimloc build house.ifc --out site; bimloc locate site photo.jpg --camera camera.yaml",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

Model = Annotated[Path, typer.Argument(help="An IFC, ifcZIP, OBJ, PLY or glTF file.")]
SiteFolder = Annotated[Path, typer.Argument(metavar="SITE", help="A folder made by `bimloc build`.")]
Units = Annotated[str | None, typer.Option(help="A mesh's units: m, cm, mm, ft or in.")]
Up = Annotated[str | None, typer.Option(help="A mesh's up axis: y or z.")]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Estimator = Annotated[str, typer.Option(help="auto, posenet or structure.")]
Weights = Annotated[Path | None, typer.Option(help="The trunk's pretrained weights, to skip the download.")]
Backend = Annotated[str, typer.Option(help="auto, tensorrt, torch or onnxruntime.")]


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="Where to work.")] = Path("bimloc-demo"),
    posenet: Annotated[bool, typer.Option("--posenet", help="Render, train and use a PoseNet.")] = False,
) -> None:
    """Localise along a walk in a sample building, through the real node."""
    from bimloc_training.demo.run import run_demo

    summary, picture = run_demo(out, posenet, console.track)
    console.print_summary(summary)
    print(f"True and estimated poses: {picture}")


@app.command()
def inspect(model: Model, units: Units = None, up: Up = None, as_json: Json = False) -> None:
    """List a model's storeys, and what an import drops or supplies."""
    from bimloc_training.model.importer import import_model

    imported = import_model(model, units=units, up=up)
    building = imported.building
    if as_json:
        storeys = [storey.model_dump() for storey in building.storeys]
        facts = {"triangles": len(building.faces), "offset_m": building.offset_m, "notes": imported.notes}
        print(json.dumps({"storeys": storeys, **facts}))
    else:
        console.print_building(building, imported.notes)


@app.command()
def build(
    model: Model,
    out: Annotated[Path, typer.Option(metavar="SITE", help="The folder to make.")],
    storey: Annotated[str | None, typer.Option(help="Use only this storey.")] = None,
    camera_height: Annotated[float | None, typer.Option(help="Metres above the floor; else 1.2 to 1.8.")] = None,
    units: Units = None,
    up: Up = None,
    replace: Annotated[bool, typer.Option("--replace", help="Drop an old site's renders and network.")] = False,
    weights: Weights = None,
) -> None:
    """Make a site from a model."""
    from bimloc_training.build import build_site

    site = build_site(
        model, out, storey=storey, camera_height_m=camera_height, units=units, up=up, replace=replace, weights=weights
    )
    console.print_building(site.building, site.manifest.notes)
    print(f"Plans: {site.plans}")


@app.command()
def render(
    site: SiteFolder,
    camera: Annotated[Path, typer.Option(help="The camera's calibration, as ROS camera_info YAML.")],
    route: Annotated[Path | None, typer.Option(help="A CSV of poses to follow; else all free space.")] = None,
    style: Annotated[
        str,
        typer.Option(help="randomised, furnished, cartoonish, photorealistic, textured, gradmag or edges."),
    ] = "randomised",
    views: Annotated[int | None, typer.Option(help="How many; else the style's default.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Drop differing renders of this style.")] = False,
) -> None:
    """Render training images with Blender. Run it again to resume."""
    from bimloc_ros.camera import Camera
    from bimloc_ros.pose_table import read_pose_table
    from bimloc_ros.site import Site
    from bimloc_training.render.renderer import render_site
    from bimloc_training.render.styles import style_named

    dataset = render_site(
        Site.open(site),
        Camera.load(camera),
        style=style_named(style),
        route=read_pose_table(route).poses if route else None,
        views=views,
        replace=replace,
        track=console.track,
    )
    print(f"{dataset.recipe.views} views. Contact sheet: {dataset.contact_sheet}")


@app.command()
def train(
    site: SiteFolder,
    preset: Annotated[str, typer.Option(help="dinov2, mobile or paper.")] = "dinov2",
    style: Annotated[str | None, typer.Option(help="Which renders, if the site has several styles.")] = None,
    kind: Annotated[str, typer.Option("--input", help="gradmag or colour.")] = "gradmag",
    epochs: Annotated[int | None, typer.Option(min=1, help="Else the preset's default.")] = None,
    beta: Annotated[float | None, typer.Option(min=0, help="Weight of rotation in the loss.")] = None,
    weights: Weights = None,
) -> None:
    """Train the site's Bayesian PoseNet on its renders. Run it again to resume."""
    from bimloc_ros.site import Site

    opened = Site.open(site)
    from bimloc_training.posenet.trainer import train_site

    result = train_site(
        opened,
        preset=preset,
        style=style,
        kind=kind,
        epochs=epochs,
        beta=beta,
        weights=weights,
        track=console.track,
    )
    print("On the held-back renders of another style, from which the covariance was calibrated:")
    console.print_summary(result.held_back)
    print(f"Curves: {result.curves}")


@app.command()
def locate(
    site: SiteFolder,
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...")],
    camera: Annotated[Path | None, typer.Option(help="Their calibration; else the camera given to `render`.")] = None,
    odometry: Annotated[Path | None, typer.Option(help="A CSV of poses that joins images into sequences.")] = None,
    storey: Annotated[str | None, typer.Option(help="The storey that they were taken on.")] = None,
    near: Annotated[tuple[float, float, float] | None, typer.Option(metavar="X Y RADIUS", help="Their area.")] = None,
    estimator: Estimator = "auto",
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Print the pose of each image, or the reason for refusing it."""
    from bimloc_ros.camera import Camera
    from bimloc_ros.estimate import Estimate
    from bimloc_ros.localizer import Localizer
    from bimloc_ros.photos import locate_photos
    from bimloc_ros.pose_table import read_pose_table

    calibration, steps = Camera.load(camera) if camera else None, read_pose_table(odometry) if odometry else None
    localizer = Localizer(site, estimator=estimator, backend=backend, storey=storey, near=near)
    faults = []
    for image, answer in zip(
        images, locate_photos(localizer, list(map(Path, images)), calibration, steps), strict=True
    ):
        if isinstance(answer, BimlocError):
            faults.append(str(answer))
        if as_json:
            estimate = Estimate(reason=str(answer)) if isinstance(answer, BimlocError) else answer
            print(json.dumps({"image": image, **estimate.as_json()}))
        elif isinstance(answer, Estimate):
            print(console.describe(image, answer))
    if faults:
        raise BimlocError(faults[0] + (f" (and {len(faults) - 1} more images)" if faults[1:] else ""))


@app.command()
def evaluate(
    site: SiteFolder,
    photo_set: Annotated[Path, typer.Argument(help="A folder with camera.yaml, and poses.csv or odometry.csv.")],
    estimator: Estimator = "auto",
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Measure the errors on photos whose poses are known, each alone and as sequences."""
    from bimloc_ros.evaluation import evaluate_photo_set
    from bimloc_ros.localizer import Localizer

    summaries = evaluate_photo_set(Localizer(site, estimator=estimator, backend=backend), photo_set, console.track)
    print(json.dumps(summaries)) if as_json else console.print_summaries(summaries)


@app.command()
def bench(backend: Backend = "auto", as_json: Json = False) -> None:
    """Time GoogLeNet from a 640 x 480 image to a pose and covariance, beside the usual way."""
    from bimloc_training.bench import run_bench

    result = run_bench(backend)
    print(json.dumps(result)) if as_json else console.print_summary(result)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    for package in ("bimloc_ros", "bimloc_training"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        app()
    except (BimlocError, OSError) as error:
        sys.exit(f"bimloc: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"bimloc: this command needs {error.name}; in the project's folder, run pip install '.[training]'")
