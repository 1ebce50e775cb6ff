"""Ray casts against a set of triangles."""

import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene

UP = np.array([0.0, 0.0, 1.0])
SKIN_M = 0.002  # Faces closer than this count as one.


class Rays:
    def __init__(self, triangles: np.ndarray) -> None:
        self._scene = EmbreeScene(robust=True)
        self._centre = np.zeros(3)
        if len(triangles):
            self._centre = triangles.mean(axis=(0, 1))  # Embree works in single precision.
            TriangleMesh(self._scene, (triangles - self._centre).astype(np.float32))

    def cast(self, origins: np.ndarray, direction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance to the first face and its index; inf and -1 for a miss."""
        starts = np.ascontiguousarray(origins - self._centre, np.float32)
        directions = np.ascontiguousarray(np.broadcast_to(direction, starts.shape), np.float32)
        hits = self._scene.run(starts, directions, output=1)
        faces = np.where(hits["geomID"] < 0, -1, hits["primID"])
        return np.where(faces < 0, np.inf, hits["tfar"].astype(float)), faces

    def gap(self, points: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """The distance to the next face, past any that the points lie on."""
        return self.cast(points + SKIN_M * direction, direction)[0] + SKIN_M

    def pierce(self, tops: np.ndarray) -> np.ndarray:
        """Every point at which a plumb line from one of `tops` meets a face."""
        layers = [np.empty((0, 3))]
        while len(tops):
            drop = self.gap(tops, -UP)
            tops = tops[drop < np.inf] - drop[drop < np.inf, None] * UP
            layers.append(tops)
        return np.concatenate(layers)


def compass(count: int) -> np.ndarray:
    """Level directions, evenly spread and starting along x."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)])
