"""Render and compare: moves a rig until the model, as its cameras would see it, best fits the predictions."""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from bimloc_ros import poses
from bimloc_ros.structure.history import Rig
from bimloc_ros.structure.index import Shell
from bimloc_ros.structure.likelihood import NORMAL, WINDOW, normal_term, pixel_maps, surface_term

_RAYS = 1800  # Over all frames.
_FIRST_STEPS = np.array([0.12, 0.12, 0.06, math.radians(1.5)])
_OUTSIDE_M = 40.0


@dataclass(frozen=True)
class Fit:
    site_from_rig: np.ndarray
    floor_m: float
    score: float  # The weighted sum over frames of the mean over their pixels: 0 is perfect.
    render: tuple  # What that score was taken from.


class Comparison:
    def __init__(self, shell: Shell, rig: Rig, height_spread_m: float) -> None:
        self._shell, self._rig, self._height_spread_m = shell, rig, height_spread_m
        predictions = [frame.observation.prediction for frame in rig.frames]
        self._maps = np.array([pixel_maps(prediction) for prediction in predictions])
        self._lenses = np.array([(p.camera.fx, p.camera.fy, p.camera.cx, p.camera.cy) for p in predictions])
        self._heights_m = np.array([frame.observation.height_m for frame in rig.frames])
        # An even spread of pixels that lines up with no row or column, so that edges are sampled finely.
        count = min(700, _RAYS // len(predictions))
        pixels = (
            np.outer(np.arange(count) + 0.5, (1 / count, 0.6180339887)) % 1 * (np.array(self._maps.shape[2:0:-1]) - 1)
        )
        rays = np.dstack(
            [(pixels - self._lenses[:, None, 2:]) / self._lenses[:, None, :2], np.ones((len(predictions), count))]
        )
        self._directions = rays @ rig.rig_from_cameras[:, :3, :3].transpose(0, 2, 1)

    def start(self, floor_point: np.ndarray, heading_rad: float) -> Fit:
        position = floor_point + (0, 0, self._heights_m[-1])
        return self.at(poses.planar(position, heading_rad), floor_point[2])

    def improve(self, fit: Fit, halvings: int) -> Fit:
        """Search around the pose, then score the result on a fresh render."""
        x, y, z, turn = _descend(fit.render, halvings)
        pose = fit.site_from_rig @ poses.planar(np.array([x, y, z]), turn)
        return self.at(pose, fit.floor_m)

    def at(self, site_from_rig: np.ndarray, floor_m: float) -> Fit:
        render = self._problem(site_from_rig, floor_m)
        return Fit(site_from_rig, floor_m, float(_frame_scores(render, np.zeros(4)) @ self._rig.weights), render)

    def _problem(self, site_from_rig: np.ndarray, floor_m: float) -> tuple:
        """The model's points, normals and classes in the rig's frame, with all else that a score needs."""
        cameras, rotation, shape = self._rig.rig_from_cameras, site_from_rig[:3, :3], self._directions.shape
        origins = np.repeat(poses.position_of(site_from_rig @ cameras), shape[1], axis=0)
        hits = self._shell.rays.hits(origins, self._directions.reshape(-1, 3) @ rotation.T)
        points = cameras[:, None, :3, 3] + self._directions * np.minimum(hits.distances, _OUTSIDE_M).reshape(
            *shape[:2], 1
        )
        classes = np.where(hits.faces < 0, WINDOW, self._shell.classes[hits.faces]).reshape(shape[:2]).astype(np.int64)
        raised_m = site_from_rig[2, 3] - floor_m - self._heights_m[-1]
        model = points, (hits.normals @ rotation).reshape(shape), classes
        return (
            model,
            (cameras, self._lenses, self._maps, self._heights_m, self._rig.weights),
            raised_m,
            self._height_spread_m,
        )


@njit(cache=True, nogil=True, fastmath=True)
def _frame_scores(problem: tuple, move: np.ndarray) -> np.ndarray:
    (points, normals, classes), (cameras, lenses, maps, heights_m, _), raised_m, height_spread_m = problem
    cos, sin = math.cos(move[3]), math.sin(move[3])
    scores, pixel = np.zeros(len(cameras)), np.empty(maps.shape[3], np.float32)
    for frame in range(len(cameras)):
        c = cameras[frame].copy()
        c[0], c[1] = (
            cos * cameras[frame, 0] - sin * cameras[frame, 1],
            sin * cameras[frame, 0] + cos * cameras[frame, 1],
        )
        c[:3, 3] += move[:3]
        fx, fy, cx, cy = lenses[frame]
        height_m = max(heights_m[frame] + raised_m + move[2], 0.05)
        for ray in range(points.shape[1]):
            x, y, z = points[frame, ray, 0] - c[0, 3], points[frame, ray, 1] - c[1, 3], points[frame, ray, 2] - c[2, 3]
            depth = max(c[0, 2] * x + c[1, 2] * y + c[2, 2] * z, 0.02)
            u = min(max(fx * (c[0, 0] * x + c[1, 0] * y + c[2, 0] * z) / depth + cx, 0), maps.shape[2] - 1.001)
            v = min(max(fy * (c[0, 1] * x + c[1, 1] * y + c[2, 1] * z) / depth + cy, 0), maps.shape[1] - 1.001)
            left, top = int(u), int(v)
            across, down = np.float32(u - left), np.float32(v - top)
            for k in range(len(pixel)):
                upper = maps[frame, top, left, k] * (1 - across) + maps[frame, top, left + 1, k] * across
                lower = maps[frame, top + 1, left, k] * (1 - across) + maps[frame, top + 1, left + 1, k] * across
                pixel[k] = upper + (lower - upper) * down
            cosine = 0.0
            for k in range(3):
                turned = (
                    c[0, k] * normals[frame, ray, 0]
                    + c[1, k] * normals[frame, ray, 1]
                    + c[2, k] * normals[frame, ray, 2]
                )
                cosine += turned * pixel[NORMAL + k]
            scores[frame] += normal_term(pixel, cosine) + surface_term(
                pixel, classes[frame, ray], math.log(depth / height_m)
            )
    return scores / points.shape[1] - 0.02 * ((raised_m + move[2]) / height_spread_m) ** 2


@njit(cache=True, nogil=True)
def _descend(problem: tuple, halvings: int) -> np.ndarray:
    """A pattern search over x, y, z and heading. Edges make the score too rough for its gradient."""
    weights = problem[1][4]
    move, steps = np.zeros(4), _FIRST_STEPS.copy()
    best = (_frame_scores(problem, move) * weights).sum()
    for _ in range(halvings):
        for _ in range(3):
            before = best
            for axis in range(4):
                for sign in (1, -1):
                    tried = move.copy()
                    tried[axis] += sign * steps[axis]
                    # A sidestep with the turn that keeps the view ahead in place follows the score's valley.
                    if axis == 3:
                        tried[1] -= sign * steps[3] * 1.5 * (steps[3] < _FIRST_STEPS[3])
                    score = (_frame_scores(problem, tried) * weights).sum()
                    if score > best:
                        best, move = score, tried
                        break
            if best == before:
                break
        steps /= 2
    return move
