"""Reads OBJ, PLY and glTF meshes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import trimesh
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from bimloc_ros.errors import BimlocError
from bimloc_training.model import limits
from bimloc_training.model.names import is_void, surface_named
from bimloc_training.model.parts import Part, RawModel

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
SITE_FROM_FILE = {"z": np.eye(3), "y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])}
DEFAULT_UP = {".obj": "z", ".ply": "z", ".gltf": "y", ".glb": "y"}
_WELD_M = 1e-4


def read_mesh(path: Path, units: str, up: str) -> RawModel:
    scene = _load(path)
    nodes = [(node, *scene.graph[node]) for node in scene.graph.nodes_geometry]
    nodes = [node for node in nodes if isinstance(scene.geometry[node[2]], trimesh.Trimesh)]
    limits.check(sum(len(scene.geometry[key].faces) for *_, key in nodes), limits.TRIANGLES, "triangles")
    parts, voids = [], 0
    for node, file_from_node, key in nodes:
        mesh = scene.geometry[key]
        if is_void(str(node)) or is_void(str(key)):
            voids += len(mesh.faces)
            continue
        vertices = mesh.vertices @ file_from_node[:3, :3].T + file_from_node[:3, 3]
        triangles = np.asarray(vertices @ SITE_FROM_FILE[up].T * METRES_PER_UNIT[units])[mesh.faces]
        if not np.isfinite(triangles).all():
            raise BimlocError(f"{path.name} has coordinates that are not numbers; export it again")
        named = [surface_named(str(name)) for name in (node, key) if name != path.name]
        surface = next((surface for surface in named if surface is not None), None)
        parts += [Part(piece, surface) for piece in _pieces(triangles)]
    notes = [f"Dropped {voids} faces of openings and room volumes, which cannot be seen."] if voids else []
    return RawModel(parts, notes=notes)


def _load(path: Path) -> trimesh.Scene:
    try:
        return trimesh.load_scene(
            path, process=False, split_objects=True, split_groups=True, skip_materials=True
        )
    except Exception as error:  # The parsers raise whatever the damage happens to cause.
        raise BimlocError(
            f"{path.name} is damaged or cut short ({type(error).__name__}); export it again"
        ) from error


def _pieces(triangles: np.ndarray) -> Iterator[np.ndarray]:
    """The sets of faces that are joined at their corners."""
    if not len(triangles):
        return
    corners = np.unique(np.round(triangles.reshape(-1, 3) / _WELD_M), axis=0, return_inverse=True)[1].reshape(
        -1, 3
    )
    size = corners.max() + 1
    links = coo_matrix(
        (np.ones(2 * len(corners), bool), (corners[:, :2].ravel(), corners[:, 1:].ravel())), (size, size)
    )
    labels = connected_components(links, directed=False)[1][corners[:, 0]]
    order = np.argsort(labels, kind="stable")
    yield from np.split(triangles[order], np.flatnonzero(np.diff(labels[order])) + 1)
