"""Finds storeys where a file states none, and shares the floor among them."""

import numpy as np

from bimloc_ros.building import Storey
from bimloc_ros.errors import BimlocError
from bimloc_training.model.parts import Level
from bimloc_training.model.survey import Floor

SPLIT_LEVEL_M = 0.9  # How far a floor may lie below its storey.
_LOWEST_STOREY_M = 2.1


def levels_of(floor: Floor, offset_z_m: float) -> list[Level]:
    """The heights that hold the most floor, at least a storey apart."""
    heights, which = np.unique(floor.points[:, 2].round(3), return_inverse=True)
    areas = np.bincount(which, floor.areas_m2)
    found: list[float] = []
    while areas.max() > 0 and (not found or areas.max() >= 4.0):
        found.append(float(heights[areas.argmax()]) + 0.0)
        areas[np.abs(heights - found[-1]) < _LOWEST_STOREY_M] = 0
    return [Level(f"Level {number}", z + offset_z_m, z) for number, z in enumerate(sorted(found), 1)]


def storey_indices(z_m: np.ndarray, levels: list[Level]) -> np.ndarray:
    """The nearest level that is not far overhead, or else the lowest."""
    heights = np.array([level.z_m for level in levels])
    switches = np.maximum((heights[:-1] + heights[1:]) / 2, heights[1:] - SPLIT_LEVEL_M)
    return np.searchsorted(switches, z_m).astype(np.int32)


def measure(floor: Floor, levels: list[Level]) -> tuple[Storey, ...]:
    areas = np.bincount(storey_indices(floor.points[:, 2], levels), floor.areas_m2, len(levels))
    return tuple(
        Storey(name=level.name, elevation_m=round(level.elevation_m, 4) + 0.0, area_m2=round(area, 1))
        for level, area in zip(levels, areas, strict=True)
    )


def named(name: str, levels: list[Level]) -> list[int]:
    """The indices of the storeys with this name, of which each building in a file may have one."""
    found = [index for index, level in enumerate(levels) if level.name.casefold() == name.strip().casefold()]
    if not found:
        choices = ", ".join(repr(level.name) for level in levels)
        raise BimlocError(f"the model has no storey {name!r}; its storeys are {choices}")
    return found
