"""Scores every place and heading.

A column of the image fits a wall by that wall's distance, facing and kind alone. So each column is scored
once against all such walls, and a pose's score is a sum of look-ups.
"""

import math

import numpy as np
from numba import njit

from bimloc_ros.building import PLACE_SPACING_M, Building
from bimloc_ros.structure.index import CEILINGS_M, DISTANCES_M, EYE_M, FACINGS_RAD, HEADINGS, Index, place_grid
from bimloc_ros.structure.likelihood import (
    CEILING,
    DOOR,
    FLOOR,
    NORMAL,
    WALL,
    WINDOW,
    normal_term,
    pixel_maps,
    surface_term,
)
from bimloc_ros.structure.observer import Observation

STEP_RAD = 2 * math.pi / HEADINGS
SCORE_RANGE = 1.6  # A frame's scores are cut off this far under its best, so that one bad frame cannot veto a pose.
_DOOR_TOP_M = 2.05


class Search:
    def __init__(self, building: Building, index: Index, allowed: np.ndarray) -> None:
        self._building, self._index, self._allowed = building, index, allowed
        self._ceilings, self._place_ceilings = np.unique(index.ceilings, return_inverse=True)
        self._grid, self._cells = place_grid(building)

    def scores(self, observation: Observation) -> np.ndarray:
        """(P, HEADINGS) uint8: 255 at the best pose, and 0 from SCORE_RANGE under it."""
        level, prediction = observation.level_from_camera, observation.prediction
        pixels = pixel_maps(prediction)[1::2]
        pixels[..., NORMAL : NORMAL + 3] = pixels[..., NORMAL : NORMAL + 3] @ level.T
        rays = prediction.camera.rays()[1::2].reshape(-1, 3) @ level.T
        bearings = np.rint(np.arctan2(rays[:, 1], rays[:, 0]) / STEP_RAD).astype(np.int64).clip(-40, 40)
        columns = bearings.max() - bearings
        tables = _tables(pixels.reshape(len(rays), -1), rays, columns, observation.height_m, CEILINGS_M[self._ceilings])
        index = self._index
        return _sweep(*tables, bearings.max(), index.distances, index.facings, index.uprights, self._place_ceilings)

    def shortfall(self, volume: np.ndarray, pose: np.ndarray) -> float:
        """How far under a frame's best score this pose of its camera lies."""
        heading = math.floor(math.atan2(pose[1, 2], pose[0, 2]) / STEP_RAD)
        around = volume[self._building.places_under(pose[:3, 3], 4)].take((heading, heading + 1), axis=1, mode="wrap")
        return SCORE_RANGE * (1 - int(around.max()) / 255)

    def fuse(self, volumes: list[np.ndarray], offsets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weighted sum of frames' scores. `offsets` holds each frame's x, y and heading from the pose scored."""
        fused = np.zeros(volumes[0].shape, np.float32)
        headings = np.exp(1j * STEP_RAD * np.arange(HEADINGS))
        for volume, (x, y, turn), weight in zip(volumes, offsets, weights, strict=True):
            shifts = np.rint((headings * (x + 1j * y) / PLACE_SPACING_M).view(float).reshape(-1, 2)).astype(np.int64)
            turned = (np.arange(HEADINGS) + round(turn / STEP_RAD)) % HEADINGS
            _add_shifted(fused, volume, weight * SCORE_RANGE / 255, shifts, turned, self._grid, self._cells)
        fused[~self._allowed] = -1
        return fused


@njit(cache=True, nogil=True, fastmath=True)
def _tables(
    pixels: np.ndarray, rays: np.ndarray, columns: np.ndarray, height_m: float, ceilings_m: np.ndarray
) -> tuple:
    count = columns.max() + 1
    walls = np.zeros((count, len(ceilings_m), len(DISTANCES_M), 3), np.float32)
    facings = np.zeros((len(FACINGS_RAD), count), np.float32)
    log_distances, overhead = np.log(DISTANCES_M / height_m), np.zeros(len(ceilings_m))
    for number, pixel in enumerate(pixels):
        column, (x, y, z) = columns[number], rays[number]
        run, is_upright = math.hypot(x, y) + 1e-6, abs(pixel[NORMAL + 2]) < 0.7
        log_run = math.log(run)
        # The normal of a pixel that the network takes for a floor or a ceiling fits no wall, whichever way it faces.
        as_level, as_wall = (normal_term(pixel, 0.0), 0.0) if is_upright else (0.0, normal_term(pixel, 0.0))
        if is_upright:
            facing = math.atan2(-pixel[NORMAL + 1], -pixel[NORMAL]) - math.atan2(y, x)
            for which, model_facing in enumerate(FACINGS_RAD):
                facings[which, column] += normal_term(pixel, math.cos(facing - model_facing))
        underfoot = as_level + surface_term(pixel, FLOOR, -math.log(max(-z, 1e-6)))
        for which, ceiling_m in enumerate(ceilings_m):
            rise = max(ceiling_m - height_m, 0.05) / height_m
            overhead[which] = as_level + surface_term(pixel, CEILING, math.log(rise / max(z, 1e-6)))
        for step, distance_m in enumerate(DISTANCES_M):
            above_floor_m, log_depth = height_m + distance_m * z / run, log_distances[step] - log_run
            wall = door = window = underfoot
            if above_floor_m > 0:
                wall = as_wall + surface_term(pixel, WALL, log_depth)
                door = as_wall + surface_term(pixel, DOOR, log_depth)
                window = as_wall + surface_term(pixel, WINDOW, log_depth)
                door = door if above_floor_m < _DOOR_TOP_M else max(door, wall)
                window = window if abs(above_floor_m - EYE_M) < 0.4 else max(window, wall)
            for which, ceiling_m in enumerate(ceilings_m):
                is_ceiling = above_floor_m > ceiling_m
                walls[column, which, step, 0] += overhead[which] if is_ceiling else wall
                walls[column, which, step, 1] += overhead[which] if is_ceiling else door
                walls[column, which, step, 2] += overhead[which] if is_ceiling else window
    share = np.float32(1 / len(pixels))
    return np.ascontiguousarray(walls.transpose(1, 2, 3, 0)) * share, facings * share


@njit(cache=True, nogil=True, fastmath=True)
def _sweep(
    walls: np.ndarray,
    facing_scores: np.ndarray,
    leftmost: int,
    distances: np.ndarray,
    facings: np.ndarray,
    uprights: np.ndarray,
    ceilings: np.ndarray,
) -> np.ndarray:
    count = facing_scores.shape[1]
    scores = np.zeros(distances.shape, np.float32)
    unrolled = np.zeros(HEADINGS + count, np.float32)
    wrapped = (np.arange(len(unrolled)) - leftmost) % HEADINGS
    for place in range(len(distances)):
        unrolled[:] = 0
        for way in range(HEADINGS):
            wall = walls[ceilings[place], distances[place, way], uprights[place, way]]
            facing, headings = facing_scores[facings[place, way]], unrolled[way:]
            for column in range(count):
                headings[column] += wall[column] + facing[column]
        for position, heading in enumerate(wrapped):
            scores[place, heading] += unrolled[position]
    return np.maximum((scores - scores.max()) * np.float32(255 / SCORE_RANGE) + np.float32(255.5), 0).astype(np.uint8)


@njit(cache=True, nogil=True, fastmath=True)
def _add_shifted(
    fused: np.ndarray,
    volume: np.ndarray,
    weight: float,
    shifts: np.ndarray,
    turned: np.ndarray,
    grid: np.ndarray,
    cells: np.ndarray,
) -> None:
    for place in range(len(cells)):
        storey = grid[cells[place, 0]]
        for heading in range(HEADINGS):
            x, y = cells[place, 1] + shifts[heading, 0], cells[place, 2] + shifts[heading, 1]
            if 0 <= x < storey.shape[0] and 0 <= y < storey.shape[1] and storey[x, y] >= 0:
                fused[place, heading] += weight * volume[storey[x, y], turned[heading]]
