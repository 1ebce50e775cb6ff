"""The last centimetres: lays the model's visible edges onto the lines of the full images, in six degrees of freedom."""

import numpy as np
from numba import njit

from bimloc_ros import bvh, poses
from bimloc_ros.camera import Camera
from bimloc_ros.rays import UP
from bimloc_ros.structure.history import Rig
from bimloc_ros.structure.index import Shell
from bimloc_ros.structure.lines import Lines, unit

SCAN_SIZE = (32, 24)
_BISECTIONS = 5
_WIDTHS_RAD = np.radians([2.0, 1.5, 1.1, 0.8, 0.6, 0.5, 0.5])
_POINTS_PER_EDGE = 8  # Points on one edge share its errors.
CHANCE = 0.35  # The share of points that find a line at a wrong pose.
_SCORE_PER_POINT = 0.008
PARALLEL = np.sin(np.radians(4))


def align(shell: Shell, rig: Rig, site_from_rig: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, float]:
    """The better pose, given the 6 x 6 covariance of this one, and a score for how many edges found a line."""
    edges, pairs, expected = 0, [], 0.0
    for frame, camera, weight in zip(rig.frames, rig.rig_from_cameras, rig.weights, strict=True):
        view = site_from_rig @ camera
        points, directions = visible_edges(shell, frame.observation.prediction.camera.resized(*SCAN_SIZE), view)
        owners, normals = _pairs(points, directions, frame.observation.lines, view)
        centres = np.tile(camera[:3, 3], (len(owners), 1))
        pairs.append(
            (owners + edges, points[owners], normals @ camera[:3, :3].T, centres, np.full(len(owners), weight))
        )
        edges, expected = edges + len(points), expected + CHANCE * weight * len(points)
    owners, points, line_normals, centres, weights = map(np.concatenate, zip(*pairs, strict=True))

    pose, stiffness = site_from_rig, np.linalg.inv(prior)
    for width in _WIDTHS_RAD:
        hessian, gradient, votes = _normal_equations(owners, points, line_normals, centres, weights, pose, width)
        gradient += stiffness @ poses.difference(pose, site_from_rig)
        pose = poses.moved(pose, -np.linalg.solve(hessian + stiffness, gradient))
    return pose, _SCORE_PER_POINT * (votes - expected)


@njit(cache=True, nogil=True, fastmath=True)
def _normal_equations(
    owners: np.ndarray,
    points: np.ndarray,
    line_normals: np.ndarray,
    centres: np.ndarray,
    weights: np.ndarray,
    pose: np.ndarray,
    width: float,
) -> tuple[np.ndarray, np.ndarray, float]:
    """One Gauss-Newton step's matrix and gradient over the pairs of a point and a line, and their total vote."""
    count = len(owners)
    slopes, misses, votes = np.zeros((count, 6)), np.zeros(count), np.empty(count)
    totals, normal, lever = np.zeros(owners[-1] + 1 if count else 0), np.empty(3), np.empty(3)
    for pair in range(count):
        squared = 0.0
        for axis in range(3):
            lever[axis] = offset = points[pair, axis] - pose[axis, 3]
            normal[axis] = 0
            for k in range(3):
                normal[axis] += pose[axis, k] * line_normals[pair, k]
                offset -= pose[axis, k] * centres[pair, k]
            misses[pair] += normal[axis] * offset
            squared += offset * offset
        nearness = squared**-0.5
        for axis in range(3):
            first, second = (axis + 1) % 3, (axis + 2) % 3
            slopes[pair, axis] = -normal[axis] * nearness
            slopes[pair, 3 + axis] = (normal[first] * lever[second] - normal[second] * lever[first]) * nearness
        misses[pair] *= nearness
        votes[pair] = np.exp(-0.5 * (misses[pair] / width) ** 2)
        totals[owners[pair]] += votes[pair]
    hessian, gradient = np.zeros((6, 6)), np.zeros(6)
    for pair in range(count):
        # Each point shares itself out among the lines near it, and with having no line at all.
        votes[pair] *= weights[pair] / (totals[owners[pair]] + 0.1)
        for row in range(6):
            pull = slopes[pair, row] * votes[pair] / (_POINTS_PER_EDGE * width**2)
            gradient[row] += pull * misses[pair]
            for column in range(6):
                hessian[row, column] += pull * slopes[pair, column]
    return hessian, gradient, votes.sum()


def visible_edges(shell: Shell, camera: Camera, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points on the edges that the camera sees, and the edges' directions."""
    found = _scan(
        shell.rays.tree, shell.rays.normals, shell.classes, pose[:3, 3].copy(), camera.rays() @ pose[:3, :3].T
    )
    rays, first, second, sideways = np.split(found, (3, 7, 11), axis=1)
    first_m, second_m = (
        side[:, 3] / np.maximum(-np.einsum("ij,ij->i", side[:, :3], rays), 1e-3) for side in (first, second)
    )
    creases = np.cross(first[:, :3], second[:, :3])
    is_crease = (np.linalg.norm(creases, axis=1) > 0.3) & (np.abs(first_m - second_m) < 0.1 * first_m)
    # Any other edge, such as a door's outline, is upright if it was crossed sideways and level if not.
    level = np.cross(np.where((first_m < second_m)[:, None], first[:, :3], second[:, :3]), UP)
    directions = np.where(is_crease[:, None], creases, np.where(sideways, UP, level))
    depths = np.minimum(first_m, second_m)
    usable = (np.linalg.norm(directions, axis=1) > 0.3) & (depths > 0.2) & (depths < 50)
    return (pose[:3, 3] + rays * depths[:, None])[usable], unit(directions[usable])


@njit(cache=True, nogil=True)
def _surfaces(
    tree: tuple, normals: np.ndarray, classes: np.ndarray, origin: np.ndarray, rays: np.ndarray
) -> np.ndarray:
    """(N, 5) the normal, the distance and the class of the plane that each ray meets."""
    distances, faces = bvh.cast(tree, np.zeros_like(rays) + origin, rays)
    seen = np.empty((len(rays), 5))
    for ray, face in enumerate(faces):
        approach = normals[face, 0] * rays[ray, 0] + normals[face, 1] * rays[ray, 1] + normals[face, 2] * rays[ray, 2]
        for axis in range(3):
            seen[ray, axis] = -np.sign(approach) * normals[face, axis]
        seen[ray, 3], seen[ray, 4] = abs(approach) * distances[ray] if face >= 0 else 1e3, classes[face]
    return seen


@njit(cache=True, nogil=True)
def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    turn = max(abs(first[0] - second[0]), abs(first[1] - second[1]), abs(first[2] - second[2]))
    return turn > 0.3 or abs(first[3] - second[3]) > 0.03 or first[4] != second[4]


@njit(cache=True, nogil=True)
def _scan(tree: tuple, normals: np.ndarray, classes: np.ndarray, origin: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Bisects between neighbouring rays that meet different surfaces.

    A row for each edge: its ray, the planes on both sides, and whether it was crossed sideways.
    """
    rays, width = grid.reshape(-1, 3), grid.shape[1]
    seen = _surfaces(tree, normals, classes, origin, rays)
    starts, ends = [], []
    for start in range(len(rays)):
        for end in (start + 1 if (start + 1) % width else len(rays), start + width):
            if end < len(rays) and _differ(seen[start], seen[end]):
                starts.append(start)
                ends.append(end)
    first, second = np.array(starts), np.array(ends)
    before, after, near, far = rays[first], rays[second], seen[first], seen[second]
    for _ in range(_BISECTIONS):
        between = (before + after) / 2
        middle = _surfaces(tree, normals, classes, origin, between)
        for edge in range(len(first)):
            if _differ(near[edge], middle[edge]):
                after[edge], far[edge] = between[edge], middle[edge]
            else:
                before[edge] = between[edge]
    return np.hstack(((before + after) / 2, near[:, :4], far[:, :4], (second - first == 1).reshape(-1, 1) * 1.0))


def _pairs(points: np.ndarray, directions: np.ndarray, lines: Lines, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point with each line that runs its way near it: the point's number and the line's normal."""
    rays, directions = unit((points - pose[:3, 3]) @ pose[:3, :3]), directions @ pose[:3, :3]
    reach = 3 * _WIDTHS_RAD[0]
    is_pair = (np.abs(directions @ lines.normals.T) < PARALLEL) & (np.abs(rays @ lines.normals.T) < reach)
    is_pair &= np.abs(rays @ np.cross(lines.normals, lines.middles).T) < lines.half_lengths + 0.02
    owners, partners = np.nonzero(is_pair)
    return owners, lines.normals[partners]
