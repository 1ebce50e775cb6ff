"""Turns a model file into a Building."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bimloc_ros.building import Building
from bimloc_ros.errors import BimlocError
from bimloc_training.model import storeys
from bimloc_training.model.classify import classify
from bimloc_training.model.mesh_file import DEFAULT_UP, read_mesh
from bimloc_training.model.places import can_stand
from bimloc_training.model.survey import indoor_floor


@dataclass(frozen=True)
class ImportedModel:
    building: Building
    notes: tuple[str, ...]  # What was dropped or supplied.


def import_model(
    path: Path, *, units: str | None = None, up: str | None = None, storey: str | None = None
) -> ImportedModel:
    model = read_mesh(path, units or "m", up or DEFAULT_UP[path.suffix.lower()])
    mesh = classify(model.parts)
    floor = indoor_floor(mesh)
    places = floor.points[can_stand(floor.points, mesh)]
    if not len(places):
        raise BimlocError(f"{path.name} has no indoor floor where a camera can stand")
    levels = storeys.levels_of(floor, 0.0)
    place_storeys = storeys.storey_indices(places[:, 2], levels)
    if storey is not None:
        chosen = np.isin(place_storeys, storeys.named(storey, levels))
        places, place_storeys = places[chosen], place_storeys[chosen]
    vertices, corners = np.unique(mesh.triangles.reshape(-1, 3), axis=0, return_inverse=True)
    faces = corners.reshape(-1, 3).astype(np.int32)
    building = Building(
        vertices, faces, mesh.surfaces, mesh.elements, places, place_storeys, storeys.measure(floor, levels)
    )
    return ImportedModel(building, tuple(model.notes))
