"""Arrays of vectors, points and triangles."""

import numpy as np

UP = np.array([0.0, 0.0, 1.0])


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def transformed(points: np.ndarray, new_from_old: np.ndarray) -> np.ndarray:
    return points @ new_from_old[:3, :3].T + new_from_old[:3, 3]


def area_vectors(triangles: np.ndarray) -> np.ndarray:
    """Each face's normal, as long as its area."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def normals_of(triangles: np.ndarray) -> np.ndarray:
    return unit(area_vectors(triangles))


def compass(count: int) -> np.ndarray:
    """Level directions, evenly spread and starting along x."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)])
