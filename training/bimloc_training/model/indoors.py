"""Completes a model and finds its indoor floor."""

import numpy as np
from scipy.spatial import cKDTree

from bimloc_ros.building import Surface
from bimloc_training.model import storeys
from bimloc_training.model.outlines import sheet
from bimloc_training.model.parts import Level, Mesh, area_vectors, is_level, stack
from bimloc_training.model.supply import open_outline, supply, walled_outline
from bimloc_training.model.survey import Floor, indoor_floor

_DOOR_TO_FLOOR_M = 1.2
_FEWEST_DOORS = 3


def find_indoors(mesh: Mesh, levels: list[Level], spaces: list[np.ndarray]) -> tuple[Mesh, Floor, list[str]]:
    """The mesh with what it lacked, its indoor floor, and notes of what was supplied or assumed."""
    levels = storeys.with_rooms(levels) or _likely_levels(mesh)
    outlines = [walled_outline(mesh, level, spaces) for level in levels]
    completed, notes = supply(mesh, outlines)
    floor = indoor_floor(completed, stack(spaces))
    unenclosed = _unenclosed(mesh, floor, levels)
    if not unenclosed:
        return completed, floor, notes
    for index in unenclosed:
        outlines[index] = open_outline(mesh, levels[index])
    completed, notes = supply(mesh, outlines)
    assumed = [sheet(outlines[index].area, levels[index].z_m) for index in unenclosed]
    notes += [
        f"The rooms on {levels[index].name!r} are not enclosed; took all among its walls as indoors."
        for index in unenclosed
        if not outlines[index].area.is_empty
    ]
    return completed, indoor_floor(completed, stack(spaces + assumed)), notes


def _likely_levels(mesh: Mesh) -> list[Level]:
    """The heights of the floors, or else of the feet of the walls."""
    floors = mesh.only(Surface.FLOOR).triangles
    floors = floors[is_level(floors)]
    levels = storeys.levels_of(floors[..., 2].mean(axis=1), np.abs(area_vectors(floors)[:, 2]))
    lowest_m = float(mesh.triangles[..., 2].min())
    if levels and levels[0].z_m < mesh.triangles[..., 2].max() - storeys.LOWEST_STOREY_M:
        return levels
    return [Level("Level 1", lowest_m, lowest_m)]


def _unenclosed(mesh: Mesh, floor: Floor, levels: list[Level]) -> list[int]:
    """The levels on which most doors lead from outdoors to outdoors, or all where nothing is indoors."""
    if not len(floor.points):
        return list(range(len(levels)))
    doors = mesh.only(Surface.DOOR)
    numbers, which = np.unique(doors.elements, return_inverse=True)
    low, high = np.full((len(numbers), 3), np.inf), np.full((len(numbers), 3), -np.inf)
    np.minimum.at(low, which, doors.triangles.min(axis=1))
    np.maximum.at(high, which, doors.triangles.max(axis=1))
    thresholds = np.column_stack([(low + high)[:, :2] / 2, low[:, 2]])
    stranded = cKDTree(floor.points).query(thresholds)[0] > _DOOR_TO_FLOOR_M
    on_level = storeys.storey_indices(thresholds[:, 2], levels)
    counts = np.bincount(on_level, stranded, len(levels))
    most = 2 * counts > np.bincount(on_level, minlength=len(levels))
    return np.flatnonzero(most & (counts >= _FEWEST_DOORS)).tolist()
