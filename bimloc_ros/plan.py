"""Floor plans, drawn in site metres."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from bimloc_ros.building import PLACE_SPACING_M, Building, Surface

_CUT_M = 1.25
_CUTS = (
    ("wall", "#222222", (Surface.WALL, Surface.CEILING)),  # A sloping roof is an attic's wall.
    ("window", "#1f8fe0", (Surface.WINDOW,)),
    ("door", "#e07b1f", (Surface.DOOR,)),
)


def section(triangles: np.ndarray, z_m: float) -> np.ndarray:
    """The (N, 2, 2) segments in which a level plane cuts the triangles."""
    above = triangles[..., 2] > z_m
    crossed = above != np.roll(above, -1, axis=1)
    starts, ends = triangles[crossed], np.roll(triangles, -1, axis=1)[crossed]
    along = (z_m - starts[:, 2:]) / (ends[:, 2:] - starts[:, 2:])
    return (starts + along * (ends - starts))[:, :2].reshape(-1, 2, 2)


def draw_plan(axes: Axes, building: Building, storey_index: int) -> None:
    """Draw a storey's walls, doors, windows, stairs, furniture and places, beneath whatever is drawn next."""
    storey = building.storeys[storey_index]
    places = building.places[building.place_storeys == storey_index]
    floor_m = float(np.median(places[:, 2])) if len(places) else storey.elevation_m + _datum_m(building)
    triangles, surfaces = building.triangles, building.surfaces
    heights = triangles[..., 2].mean(axis=1) - floor_m
    stairs = (surfaces == Surface.STAIR) & (np.abs(heights) < 2.0)
    furniture = (surfaces == Surface.FURNITURE) & (heights > 0) & (heights < 2.0)
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * PLACE_SPACING_M / 2
    _fill(axes, places[:, None, :2] + square, "#cfe8cf", "camera places")
    _fill(axes, triangles[stairs, :, :2], "#b9a3d6", "stair")
    _fill(axes, triangles[furniture, :, :2], "#c9c2b6", "furniture")
    for label, colour, classes in _CUTS:
        if len(lines := section(triangles[np.isin(surfaces, classes)], floor_m + _CUT_M)):
            axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.9, zorder=0.6, label=label))
    axes.autoscale_view()
    axes.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")
    axes.set_title(f"{storey.name[:80]}: {storey.elevation_m:+.2f} m, {storey.area_m2:,.0f} m²", parse_math=False)


def save_plan(building: Building, storey_index: int, path: Path) -> None:
    figure = Figure(figsize=(11, 9))
    axes = figure.add_subplot()
    draw_plan(axes, building, storey_index)
    if axes.collections:
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A storey may be named in any script.
        figure.savefig(path, dpi=130, bbox_inches="tight")


def _datum_m(building: Building) -> float:
    """The height in the site from which the storeys' elevations are measured."""
    elevations = np.array([storey.elevation_m for storey in building.storeys])
    return float(np.median(building.places[:, 2] - elevations[building.place_storeys]))


def _fill(axes: Axes, polygons: np.ndarray, colour: str, label: str) -> None:
    if len(polygons):
        axes.add_collection(
            PolyCollection(polygons, facecolors=colour, linewidths=0, antialiaseds=False, zorder=0.5, label=label)
        )
