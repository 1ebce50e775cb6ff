"""Lays one occupancy map onto another. Points are complex numbers, x + iy."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.fft import irfft2, next_fast_len, rfft2
from scipy.optimize import least_squares
from scipy.spatial import KDTree

from bimloc_ros.errors import BimlocError
from bimloc_ros.maps.occupancy import FREE, OCCUPIED, OccupancyMap

CLOSE_M = 0.1
_LEAST_EXPLAINED = 0.35  # The share of the map's obstacles that must lie on the model. The rest may be furniture.
_RIVAL = 0.93  # Another placing that scores this share of the best makes the map ambiguous.
_TURNS, _CELLS, _CANDIDATES, _POINTS = 240, 160, 12, 3000


@dataclass(frozen=True)
class Placing:
    """Takes the map's points to the building's."""

    turn_rad: float
    shift: complex

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points * np.exp(1j * self.turn_rad) + self.shift


class Matching:
    def __init__(self, model: OccupancyMap, slam: OccupancyMap) -> None:
        self._walls, self.obstacles = _faces(model), _faces(slam)
        if min(len(self._walls), len(self.obstacles)) < 50:
            raise BimlocError("the map or the storey shows almost no walls beside free floor")
        self._tree, rng = KDTree(self._walls.view(float).reshape(-1, 2)), np.random.default_rng(0)
        self._sample = rng.permutation(self.obstacles)[:_POINTS]
        reach = 2 * round(2 * CLOSE_M / slam.resolution_m) + 1
        clear = cv2.erode((slam.cells == FREE).astype(np.uint8), np.ones((reach, reach)))
        self._clear = rng.permutation(slam.centres(clear > 0))[: 3 * _POINTS]

    def gaps_m(self, points: np.ndarray) -> np.ndarray:
        return self._tree.query(points.view(float).reshape(-1, 2))[0]

    def search(self) -> Placing:
        best, *others = sorted(map(self._refine, self._coarse_peaks()), key=self._score, reverse=True)
        advice = "check --storey and --laser-height, or give two points with --points"
        if (explained := np.mean(self.gaps_m(best(self._sample)) < CLOSE_M)) < _LEAST_EXPLAINED:
            raise BimlocError(f"at best {explained:.0%} of the map's obstacles lie on the model; {advice}")
        if any(self._differ(best, other) and self._score(other) > _RIVAL * self._score(best) for other in others):
            raise BimlocError(f"the map fits the model in several ways; {advice}")
        return best

    def refine_by_hand(self, placing: Placing) -> Placing:
        refined = self._refine(placing)
        return placing if self._differ(placing, refined) else refined

    def _differ(self, first: Placing, second: Placing) -> bool:
        return bool(np.abs(first(self._sample) - second(self._sample)).mean() > 0.5)

    def _score(self, placing: Placing) -> float:
        """Obstacles should lie on walls, and free floor should not."""
        hits = np.exp(-((self.gaps_m(placing(self._sample)) / CLOSE_M) ** 2)).mean()
        return hits - 3 * (self.gaps_m(placing(self._clear)) < CLOSE_M).sum() / max(len(self._clear), 1)

    def _refine(self, placing: Placing) -> Placing:
        pivot = self._sample.mean()

        def placed(x: np.ndarray) -> Placing:
            return Placing(x[0], complex(*x[1:]) - pivot * np.exp(1j * x[0]))

        start = placing(pivot)
        x = np.array([placing.turn_rad, start.real, start.imag])
        for scale_m in (3 * CLOSE_M, CLOSE_M / 2):
            x = least_squares(
                lambda x: self.gaps_m(placed(x)(self._sample)), x, loss="cauchy", f_scale=scale_m, max_nfev=25
            ).x
        return placed(x)

    def _coarse_peaks(self) -> list[Placing]:
        """The best shifts at every turn, by correlation."""
        pivot, low = self._sample.mean(), complex(self._walls.real.min(), self._walls.imag.min())
        radius_m = np.abs(self._sample - pivot).max()
        span_m = max(np.ptp(self._walls.real), np.ptp(self._walls.imag)) + 2 * radius_m
        cell_m = max(0.15, min(span_m / 2 / _CELLS, 0.5), span_m / 1500)
        side = next_fast_len(int(span_m / cell_m) + 8)

        def raster(points: np.ndarray) -> np.ndarray:
            cells = np.rint(points.view(float).reshape(-1, 2) / cell_m).astype(int) % side
            return np.bincount(cells @ (side, 1), minlength=side**2).reshape(side, side).astype(np.float32)

        corner = low - (1 + 1j) * (radius_m + 3 * cell_m)
        away = cv2.distanceTransform((raster(self._walls - corner) == 0).astype(np.uint8), cv2.DIST_L2, 3)
        walls, peaks = rfft2(np.exp(-((away / 1.5) ** 2))), []
        for turn_rad in np.linspace(0, 2 * np.pi, _TURNS, endpoint=False):
            turned = Placing(turn_rad, -pivot * np.exp(1j * turn_rad))
            seen = raster(turned(self._sample)) / len(self._sample)
            seen -= raster(turned(self._clear)) / max(len(self._clear), 1)
            scores = irfft2(walls * rfft2(seen).conj(), (side, side))
            for _ in range(3):
                x, y = np.unravel_index(scores.argmax(), scores.shape)
                peaks.append((scores[x, y], Placing(turn_rad, turned.shift + corner + complex(x, y) * cell_m)))
                scores[max(x - 5, 0) : x + 6, max(y - 5, 0) : y + 6] = -np.inf
        kept: list[Placing] = []
        for _, placing in sorted(peaks, key=lambda peak: -peak[0]):
            if len(kept) < _CANDIDATES and all(self._differ(placing, other) for other in kept):
                kept.append(placing)
        return kept


def _faces(grid: OccupancyMap) -> np.ndarray:
    """The obstacles that border on free floor."""
    beside_free = cv2.dilate((grid.cells == FREE).astype(np.uint8), np.ones((3, 3))) > 0
    return grid.centres((grid.cells == OCCUPIED) & beside_free)
