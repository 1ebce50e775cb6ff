"""What can be seen from where in a building."""

from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.spatial import KDTree
from trimesh.ray.ray_pyembree import RayMeshIntersector

from bimloc_ros.building import Building
from bimloc_training.render.shapes import normals_and_areas


@dataclass(frozen=True)
class Hits:
    faces: np.ndarray  # -1 where the ray leaves the building.
    distances: np.ndarray  # In lengths of the ray's direction; infinite where it leaves.
    normals: np.ndarray  # Turned towards the ray's origin.


class Sight:
    def __init__(self, building: Building) -> None:
        self.building = building
        self.triangles = building.triangles
        self.normals, self.areas = normals_and_areas(self.triangles)
        self.places = KDTree(building.places)
        self._rays = RayMeshIntersector(trimesh.Trimesh(building.vertices, building.faces, process=False))

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> Hits:
        origins, directions = (np.array(rays, dtype=float) for rays in np.broadcast_arrays(origins, directions))
        faces = self._rays.intersects_first(origins, directions)
        normals = self.normals[faces]
        approach = np.einsum("ij,ij->i", normals, directions)
        gap = np.einsum("ij,ij->i", normals, self.triangles[faces, 0] - origins)
        distances = np.divide(gap, approach, out=np.full(len(faces), np.inf), where=(faces >= 0) & (approach != 0))
        return Hits(faces, distances, -np.sign(approach)[:, None] * normals)

    def floor_heights(self, positions: np.ndarray) -> np.ndarray:
        """The z of the floor on which cameras at these positions stand."""
        below = self.cast(positions, np.array([0, 0, -1.0])).distances
        feet = positions - np.outer(np.minimum(below, 2.0), (0, 0, 1))
        return self.building.places[self.places.query(feet)[1], 2]
