"""A building as one classified triangle mesh, with its storeys and the places where a camera can stand."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from pydantic import BaseModel
from scipy.spatial import KDTree

PLACE_SPACING_M = 0.25


class Surface(IntEnum):
    """What a face shows. The numbers are stored in sites."""

    WALL = 0  # Also columns, beams and opaque cladding.
    FLOOR = 1
    CEILING = 2
    DOOR = 3
    WINDOW = 4  # Anything see-through, with its frame.
    STAIR = 5  # Also ramps and railings.
    FURNITURE = 6  # Also fittings, pipes and equipment.


class Storey(BaseModel, frozen=True):
    name: str
    elevation_m: float  # As the model file states it.
    area_m2: float  # Indoor floor between the walls, furniture ignored.


@dataclass(frozen=True)
class Building:
    """Geometry in the site frame: metres, z up. Faces may be wound either way."""

    vertices: np.ndarray  # (V, 3) float64
    faces: np.ndarray  # (F, 3) int32
    surfaces: np.ndarray  # (F,) uint8, a Surface for each face
    elements: np.ndarray  # (F,) int32, from 0: which wall, door or desk each face belongs to
    places: np.ndarray  # (P, 3) float64, points on the floor, on a grid of PLACE_SPACING_M
    place_storeys: np.ndarray  # (P,) int32, into storeys
    storeys: tuple[Storey, ...]
    offset_m: tuple[float, float, float] = (0.0, 0.0, 0.0)  # model coordinates = site coordinates + offset

    @cached_property
    def place_tree(self) -> KDTree:
        return KDTree(self.places)

    def places_under(self, cameras: np.ndarray, count: int = 1) -> np.ndarray:
        """The number of the place at which each camera stands, or those of the nearest few."""
        return self.place_tree.query(cameras - (0, 0, 1), min(count, len(self.places)))[1]

    @property
    def triangles(self) -> np.ndarray:
        return self.vertices[self.faces]
