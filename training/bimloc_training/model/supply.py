"""Supplies the floors and ceilings that a model leaves out."""

from dataclasses import dataclass

import numpy as np
import shapely

from bimloc_ros.building import PLACE_SPACING_M, Surface
from bimloc_training.model.grid import points_on
from bimloc_training.model.outlines import enclosed_by, footprint, sheet, walls_at, without_slivers
from bimloc_training.model.parts import Level, Mesh, stack
from bimloc_training.model.rays import UP, Rays
from bimloc_training.model.storeys import SPLIT_LEVEL_M
from bimloc_training.model.survey import EYE_M

_SLAB_M = 0.1
_LOWEST_CEILING_M = 2.2
_SMALLEST_M2 = 2.0


@dataclass(frozen=True)
class Outline:
    """The part of a storey that may be indoors."""

    level: Level
    area: shapely.Geometry
    rooms: shapely.Geometry  # The part known to be indoors, which is empty where the file marks none.


def walled_outline(mesh: Mesh, level: Level, spaces: list[np.ndarray]) -> Outline:
    walls = walls_at(mesh, level.z_m)
    bottoms = [
        space[space[..., 2].max(axis=1) < level.z_m + SPLIT_LEVEL_M]
        for space in spaces
        if abs(space[..., 2].min() - level.z_m) < SPLIT_LEVEL_M
    ]
    rooms = footprint(stack(bottoms)).buffer(0.3, join_style="mitre")  # Reaches into the walls.
    area = enclosed_by(walls)
    return Outline(level, area, rooms & area)


def open_outline(mesh: Mesh, level: Level) -> Outline:
    """For a storey without its outer walls: all that lies among the walls that it has."""
    area = without_slivers(walls_at(mesh, level.z_m).convex_hull)
    return Outline(level, area, area)


def supply(mesh: Mesh, outlines: list[Outline]) -> tuple[Mesh, list[str]]:
    """The mesh with its missing floors and ceilings, and a note for each. Outlines go from the lowest up."""
    notes = []
    outlines = [outline for outline in outlines if outline.area.area >= _SMALLEST_M2]
    for outline in outlines:
        if (missing := _missing_floor(mesh, outline)).area >= _SMALLEST_M2:
            z_m = outline.level.z_m
            mesh = mesh.with_element(
                {Surface.FLOOR: sheet(missing, z_m), Surface.CEILING: sheet(missing, z_m - _SLAB_M)}
            )
            notes.append(f"Supplied {missing.area:,.0f} m² of floor on {outline.level.name!r}.")
    cover = Rays(mesh.shell.triangles)
    for outline in reversed(outlines):  # A ceiling supplied above also covers the storeys below.
        name, z_m = outline.level.name, outline.level.z_m
        points = points_on(sheet(outline.area, z_m + EYE_M))
        if np.isinf(cover.gap(points, UP)).sum() * PLACE_SPACING_M**2 < _SMALLEST_M2:
            continue
        above = mesh.shell.triangles
        bare = without_slivers(outline.area - footprint(above[above[..., 2].max(axis=1) > z_m + EYE_M]))
        roofless = outline.rooms.is_empty and bare.area > outline.area.area / 2
        missing = bare if roofless else without_slivers(bare & outline.rooms)
        if missing.area >= _SMALLEST_M2:
            height_m = _wall_height(mesh, z_m)
            mesh = mesh.with_element({Surface.CEILING: sheet(missing, z_m + height_m)})
            cover = Rays(mesh.shell.triangles)
            notes.append(f"Supplied {missing.area:,.0f} m² of ceiling, {height_m:.2f} m high, on {name!r}.")
        elif bare.area >= 5 * _SMALLEST_M2:
            notes.append(f"Took {bare.area:,.0f} m² on {name!r} as outdoors: it has walls but no roof.")
    return mesh, notes


def _missing_floor(mesh: Mesh, outline: Outline) -> shapely.Geometry:
    z_m = outline.level.z_m
    floors = mesh.only(Surface.FLOOR).triangles
    heights = floors[..., 2].mean(axis=1) - z_m
    missing = without_slivers(outline.area - footprint(floors[np.abs(heights) <= SPLIT_LEVEL_M]))
    if missing.area < _SMALLEST_M2:
        return missing
    stairs = mesh.only(Surface.STAIR).triangles
    depths = z_m - stairs[..., 2].mean(axis=1)
    missing -= footprint(stairs[(depths > _SLAB_M) & (depths < _LOWEST_CEILING_M)]).buffer(0.05, quad_segs=1)
    if missing.area < 0.9 * outline.area.area:
        # The storey has slabs, so a hole over a lower floor is meant: an atrium or a shaft.
        missing -= footprint(floors[heights < 0])
    return without_slivers(missing)


def _wall_height(mesh: Mesh, z_m: float) -> float:
    walls = mesh.only(Surface.WALL)
    heights = walls.triangles[..., 2] - z_m
    standing = np.unique(walls.elements[(heights.min(axis=1) < EYE_M) & (heights.max(axis=1) > EYE_M)])
    tops = np.zeros(mesh.elements.max() + 1)
    np.maximum.at(tops, walls.elements, heights.max(axis=1))
    return max(float(np.median(tops[standing])) if len(standing) else 0.0, _LOWEST_CEILING_M)
