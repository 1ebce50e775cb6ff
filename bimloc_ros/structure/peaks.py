"""The distinct peaks of a search, each with its local spread."""

from dataclasses import dataclass

import numpy as np

from bimloc_ros.poses import WRONG_DEG, WRONG_M
from bimloc_ros.structure.search import STEP_RAD

_CANDIDATES = 20_000
_TEMPERATURE = 0.05


@dataclass(frozen=True)
class Peak:
    floor_point: np.ndarray
    heading_rad: float
    score: float
    spread: np.ndarray  # 3 x 3 over x, y and heading: long along a plain corridor.


def find_peaks(scores: np.ndarray, places: np.ndarray, count: int) -> list[Peak]:
    sample = scores.ravel()[::7]
    rank = max(0, len(sample) - _CANDIDATES // 7)
    cells = np.flatnonzero(scores >= max(0, np.partition(sample, rank)[rank]))
    cells = cells[np.argsort(-scores.ravel()[cells])[:_CANDIDATES]]
    values, (place, heading) = scores.ravel()[cells], np.unravel_index(cells, scores.shape)
    points, headings = places[place], heading * STEP_RAD
    peaks: list[Peak] = []
    free = np.ones(len(cells), bool)
    while free.any() and len(peaks) < count:
        top = free.argmax()
        shifts, turns = points - points[top], (headings - headings[top] + np.pi) % (2 * np.pi) - np.pi
        near = (np.einsum("ij,ij->i", shifts, shifts) < WRONG_M**2) & (np.abs(turns) < np.radians(WRONG_DEG))
        offsets = np.column_stack([shifts[near, :2], turns[near]])
        weights = np.exp(-np.abs(values[near] - values[top]) / _TEMPERATURE)
        peaks.append(Peak(points[top], headings[top], values[top], (offsets.T * weights) @ offsets / weights.sum()))
        free &= ~near
    return peaks
