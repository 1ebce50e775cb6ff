"""The distinct peaks of a search, each with its local spread."""

from dataclasses import dataclass

import numpy as np

from bimloc_ros.poses import WRONG_DEG, WRONG_M
from bimloc_ros.structure.index import STEP_RAD

_CANDIDATES = 20_000
_TEMPERATURE = 0.05


@dataclass(frozen=True)
class Peak:
    floor_point: np.ndarray
    heading_rad: float
    score: float
    spread: np.ndarray  # 3 x 3 over x, y and heading: long along a plain corridor.


@dataclass(frozen=True)
class Fused:
    """Scores of every heading at the most promising places."""

    places: np.ndarray  # (K, 3)
    scores: np.ndarray  # (K, HEADINGS)
    place_scores: np.ndarray  # Of the best heading, for all of the site's places.

    def peaks(self, count: int) -> list[Peak]:
        scores = self.scores.ravel()
        rank = max(0, len(scores[::7]) - _CANDIDATES // 7)
        cells = np.flatnonzero(scores >= np.partition(scores[::7], rank)[rank])
        cells = cells[np.argsort(-scores[cells])[:_CANDIDATES]]
        values, (place, heading) = scores[cells], np.unravel_index(cells, self.scores.shape)
        peaks: list[Peak] = []
        free = np.ones(len(cells), bool)
        while free.any() and len(peaks) < count:
            top = free.argmax()
            shifts = self.places - self.places[place[top]]
            near = np.flatnonzero((np.einsum("ij,ij->i", shifts, shifts) < WRONG_M**2)[place])
            turns = ((heading[near] - heading[top]) * STEP_RAD + np.pi) % (2 * np.pi) - np.pi
            near, turns = (column[np.abs(turns) < np.radians(WRONG_DEG)] for column in (near, turns))
            offsets = np.column_stack([shifts[place[near], :2], turns])
            weights = np.exp(-np.abs(values[near] - values[top]) / _TEMPERATURE)
            spread = (offsets.T * weights) @ offsets / weights.sum()
            peaks.append(Peak(self.places[place[top]], heading[top] * STEP_RAD, values[top], spread))
            free[near] = False
        return peaks
