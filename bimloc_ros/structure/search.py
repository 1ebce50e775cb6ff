"""Scores every place and heading.

A column of the image fits a wall by that wall's distance, facing and kind alone. So each column is scored
once against all such walls, and a pose's score is a sum of look-ups.
"""

import math

import numpy as np
from numba import njit

from bimloc_ros.building import PLACE_SPACING_M, Building
from bimloc_ros.geometry.poses import heading_of
from bimloc_ros.structure.index import (
    CEILINGS_M,
    DISTANCES_M,
    EYE_M,
    FACINGS_RAD,
    HEADINGS,
    STEP_RAD,
    Index,
    place_grid,
)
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
from bimloc_ros.structure.peaks import Fused, Peak
from bimloc_ros.threads import map_on_cores, split_over_cores

SCORE_RANGE = 1.6  # A frame's scores are cut off this far under its best, so that one bad frame cannot veto a pose.
_DOOR_TOP_M = 2.05
_UNITS = 2000  # To a score of 1, in the sweep's 16-bit sums.
_LANES = 16
_INTERLEAVED = 32
_PROMISING_BLOCKS = 1500
_PROPOSED_SPREAD = np.diag([0.25, 0.25, math.radians(4)]) ** 2


class Search:
    def __init__(self, building: Building, index: Index, allowed: np.ndarray) -> None:
        self._building, self._index, self._allowed = building, index, allowed
        self._ceilings, self._place_ceilings = np.unique(index.ceilings, return_inverse=True)
        self._grid, self._cells = place_grid(building)
        # Places in blocks of two by two, for which one stands in while frames are fused coarsely.
        self._candidates = np.flatnonzero(allowed)
        blocks = np.ravel_multi_index((self._cells[allowed] // (1, 2, 2)).T, self._grid.shape)
        _, first, self._blocks = np.unique(blocks, return_index=True, return_inverse=True)
        self._deputies = self._candidates[first]

    def scores(self, observation: Observation) -> np.ndarray:
        """(P, HEADINGS) uint8: 255 at the best pose, and 0 from SCORE_RANGE under it."""
        level, prediction = observation.level_from_camera, observation.prediction
        pixels = pixel_maps(prediction)[1::2]
        pixels[..., NORMAL : NORMAL + 3] = pixels[..., NORMAL : NORMAL + 3] @ level.T
        rays = prediction.camera.rays()[1::2].reshape(-1, 3) @ level.T
        bearings = np.rint(np.arctan2(rays[:, 1], rays[:, 0]) / STEP_RAD).astype(np.int64).clip(-40, 40)
        columns = bearings.max() - bearings
        tables = _tables(pixels.reshape(len(rays), -1), rays, columns, observation.height_m, CEILINGS_M[self._ceilings])
        walls, facings = map(_in_lanes, tables)
        fields = self._index.distances, self._index.facings, self._index.uprights, self._place_ceilings
        sums, volume = np.empty(fields[0].shape, np.int16), np.empty(fields[0].shape, np.uint8)
        parts, leftmost = split_over_cores(len(sums)), bearings.max() % HEADINGS

        def sweep(part: slice) -> int:
            return _sweep(walls, facings, leftmost, *(field[part] for field in fields), sums[part])

        best = max(map_on_cores(sweep, parts))
        map_on_cores(lambda part: _quantise(sums[part].ravel(), best, volume[part].ravel()), parts)
        return volume

    def shortfall(self, volume: np.ndarray, pose: np.ndarray) -> float:
        """How far under a frame's best score this pose of its camera lies."""
        heading = math.floor(heading_of(pose) / STEP_RAD)
        around = volume[self._building.places_under(pose[:3, 3], 4)].take((heading, heading + 1), axis=1, mode="wrap")
        return SCORE_RANGE * (1 - int(around.max()) / 255)

    def fuse(self, volumes: list[np.ndarray], offsets: np.ndarray, weights: np.ndarray) -> Fused:
        """The weighted sum of frames' scores. `offsets` holds each frame's x, y and heading from the pose scored."""
        ways = np.exp(1j * STEP_RAD * np.arange(HEADINGS))
        shifts = np.rint(np.outer(offsets[:, :2] @ (1, 1j), ways).view(float) / PLACE_SPACING_M).astype(np.int64)
        turned = (np.arange(HEADINGS) + np.rint(offsets[:, 2:] / STEP_RAD).astype(np.int64)) % HEADINGS
        frames = list(zip(volumes, weights * SCORE_RANGE / 255, shifts, turned, strict=True))

        def summed(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The scores of every heading, and of the best."""
            fused, cells = np.zeros((len(places), HEADINGS), np.float32), self._cells[places]

            def add(part: slice) -> np.ndarray:
                for volume, weight, shift, turn in frames:
                    _add_shifted(fused[part], volume, weight, shift.reshape(-1, 2), turn, self._grid, cells[part])
                return fused[part].max(axis=1)

            return fused, np.concatenate(map_on_cores(add, split_over_cores(len(places))))

        chosen, place_scores = self._candidates, np.full(len(self._allowed), -np.inf, np.float32)
        if len(self._deputies) > _PROMISING_BLOCKS:
            _, coarse = summed(self._deputies)
            place_scores[chosen] = coarse[self._blocks]
            chosen = chosen[place_scores[chosen] >= np.partition(coarse, -_PROMISING_BLOCKS)[-_PROMISING_BLOCKS]]
        fused, place_scores[chosen] = summed(chosen)
        return Fused(self._building.places[chosen], fused, place_scores)

    def peak_at(self, site_from_rig: np.ndarray) -> list[Peak]:
        """A candidate that was found some other way, unless the camera cannot be there."""
        place = self._building.places_under(site_from_rig[:3, 3])
        floor_point, heading = self._building.places[place], math.atan2(site_from_rig[1, 0], site_from_rig[0, 0])
        return [Peak(floor_point, heading, 0, _PROPOSED_SPREAD)] if self._allowed[place] else []


def _in_lanes(table: np.ndarray) -> np.ndarray:
    """In 16 bits, with rows that fill whole vector registers."""
    count = table.shape[-1]
    padded = np.zeros((*table.shape[:-1], -(-count // _LANES) * _LANES), np.int16)
    padded[..., :count] = np.rint(table * _UNITS)
    return padded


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
    sums: np.ndarray,
) -> int:
    """Fills `sums`, and returns the greatest."""
    count, best = facing_scores.shape[1], np.int16(-32768)
    # Several places take turns, since reading a sum that was only just written stalls the processor.
    unrolled = np.zeros((_INTERLEAVED, 2 * HEADINGS), np.int16)
    for first in range(0, len(distances), _INTERLEAVED):
        places = range(first, min(first + _INTERLEAVED, len(distances)))
        unrolled[:] = 0
        for way in range(HEADINGS):
            for place in places:
                wall = walls[ceilings[place], distances[place, way], uprights[place, way]]
                facing, headings = facing_scores[facings[place, way]], unrolled[place - first, way:]
                for column in range(count):
                    headings[column] += wall[column] + facing[column]
        for place in places:
            row, wrapped = unrolled[place - first], sums[place]
            for position in range(HEADINGS):
                row[position] += row[position + HEADINGS]
                best = max(best, row[position])
            for position in range(leftmost):
                wrapped[HEADINGS - leftmost + position] = row[position]
            for position in range(HEADINGS - leftmost):
                wrapped[position] = row[leftmost + position]
    return int(best)


@njit(cache=True, nogil=True, fastmath=True)
def _quantise(sums: np.ndarray, best: int, volume: np.ndarray) -> None:
    gain, top = np.float32(255 / SCORE_RANGE / _UNITS), np.float32(best)
    for cell in range(len(sums)):
        volume[cell] = np.int32(max((np.float32(sums[cell]) - top) * gain + np.float32(255.5), np.float32(0)))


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
    is_in_place, strength = not shifts.any(), np.float32(weight)
    for place in range(len(cells)):
        storey = grid[cells[place, 0]]
        if is_in_place:
            scores, sums, turn = volume[storey[cells[place, 1], cells[place, 2]]], fused[place], turned[0]
            for source, target in ((scores[turn:], sums), (scores[:turn], sums[HEADINGS - turn :])):
                for heading in range(len(source)):
                    target[heading] += strength * source[heading]
            continue
        for heading in range(HEADINGS):
            x, y = cells[place, 1] + shifts[heading, 0], cells[place, 2] + shifts[heading, 1]
            if 0 <= x < storey.shape[0] and 0 <= y < storey.shape[1] and storey[x, y] >= 0:
                fused[place, heading] += strength * volume[storey[x, y], turned[heading]]
