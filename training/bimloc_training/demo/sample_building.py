"""The sample building: a corridor and four rooms that differ in shape, windows and ceiling."""

from itertools import pairwise
from pathlib import Path

import shapely
from ifcopenshell.api import feature
from shapely import LineString, Point, Polygon

from bimloc_training.simulation.ifc_writer import IfcWriter

_WALL_M = 0.2
_HEIGHT_M = 3.6
# Each room's ceiling height, and its corners on the centre lines of the walls.
_ROOMS = {
    "Corridor": (2.6, [(0, 4), (12, 4), (12, 6), (0, 6)]),
    "Studio": (3.5, [(0, 4), (0, 1.5), (1.5, 0), (5.5, 0), (5.5, 4)]),
    "Workshop": (2.8, [(5.5, 4), (5.5, 0.8), (8.2, 0.8), (8.2, -1.2), (11.2, -1.2), (11.2, 4)]),
    "Library": (3.1, [(0.8, 6), (7, 6), (7, 10.4), (0.8, 9)]),
    "Office": (2.4, [(7, 6), (12, 6), (12, 9), (11, 9), (10.4, 10), (8.6, 10), (8, 9), (7, 9)]),
}
# The x and y of each opening's middle, then its width, sill and head.
_DOORS = [
    (0.0, 5.0, 1.3, 0.0, 2.3),
    (2.2, 6.0, 1.0, 0.0, 2.1),
    (3.4, 4.0, 1.2, 0.0, 2.1),
    (9.0, 4.0, 1.0, 0.0, 2.1),
    (10.6, 6.0, 0.9, 0.0, 2.1),
    (5.5, 2.4, 1.0, 0.0, 2.1),
    (7.0, 7.6, 0.9, 0.0, 2.1),
]
_WINDOWS = [
    (12.0, 5.2, 0.9, 0.9, 2.2),
    (3.6, 0.0, 2.8, 0.5, 2.9),
    (0.75, 0.75, 1.1, 1.4, 2.9),
    *[(11.2, y, 1.2, 1.8, 2.4) for y in (-0.2, 1.3, 2.8)],
    (9.3, -1.2, 0.9, 1.0, 1.9),
    *[(x, 9 + (x - 0.8) * 1.4 / 6.2, 0.45, 0.4, 2.7) for x in (1.8, 2.7, 3.6, 5.9)],
    (9.5, 10.0, 1.3, 0.8, 2.1),
    (10.7, 9.5, 0.6, 0.8, 2.1),
    (8.3, 9.5, 0.6, 0.8, 2.1),
    (12.0, 7.0, 0.7, 1.3, 2.0),
]
_COLUMNS = [
    Point(4.3, 7.2).buffer(0.2, quad_segs=6),
    shapely.box(5.6, 5.75, 6.1, 5.9),
    shapely.box(10.6, 3.4, 11.1, 3.9),
]
_STUDIO_BEAMS = [shapely.box(x, 0.1, x + 0.2, 3.9) for x in (1.9, 3.0, 4.4)]


def write_sample_building(path: Path) -> None:
    model = IfcWriter()
    rooms = {name: Polygon(corners) for name, (_, corners) in _ROOMS.items()}
    outline = shapely.union_all(list(rooms.values())).buffer(_WALL_M / 2, join_style="mitre")
    model.add("IfcSlab", "Floor", outline, -0.2, 0.0, "FLOOR")
    model.add("IfcSlab", "Roof", outline, _HEIGHT_M, _HEIGHT_M + 0.2, "ROOF")
    masonry = outline
    for name, (ceiling_m, _) in _ROOMS.items():
        inside = rooms[name].buffer(-_WALL_M / 2, join_style="mitre")
        model.add("IfcSpace", name, inside, 0.0, ceiling_m)
        model.add("IfcCovering", f"{name} ceiling", inside, ceiling_m, ceiling_m + 0.05, "CEILING")
        masonry -= inside
    walls = {}
    for line in shapely.get_parts(shapely.union_all([room.exterior for room in rooms.values()])):
        for axis in map(LineString, pairwise(line.coords)):
            strip = axis.buffer(_WALL_M / 2 + 1e-6, cap_style="square")
            plan = max(shapely.get_parts(strip & masonry), key=shapely.area)
            walls[axis] = model.add("IfcWall", "Wall", plan, 0.0, _HEIGHT_M)
            masonry -= strip
    for ifc_class, openings in (("IfcDoor", _DOORS), ("IfcWindow", _WINDOWS)):
        for x, y, width_m, sill_m, head_m in openings:
            axis = min(walls, key=Point(x, y).distance)
            span = axis & Point(x, y).buffer(width_m / 2)
            void = model.add("IfcOpeningElement", "Opening", span.buffer(_WALL_M, cap_style="flat"), sill_m, head_m)
            leaf = model.add(ifc_class, ifc_class[3:], span.buffer(0.02, cap_style="flat"), sill_m, head_m)
            feature.add_feature(model.file, feature=void, element=walls[axis])
            feature.add_filling(model.file, opening=void, element=leaf)
    for plan in _COLUMNS:
        model.add("IfcColumn", "Column", plan, 0.0, _HEIGHT_M)
    for plan in _STUDIO_BEAMS:
        model.add("IfcBeam", "Beam", plan, 3.1, 3.5)
    model.write(path)
