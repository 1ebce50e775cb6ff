"""Chooses the reader for a model file, and checks the file and the flags."""

from pathlib import Path

from bimloc_ros.errors import BimlocError
from bimloc_ros.geometry.vectors import area_vectors
from bimloc_training.model import ifc_file, limits
from bimloc_training.model.ifc_model import read_ifc
from bimloc_training.model.mesh_file import DEFAULT_UP, METRES_PER_UNIT, SITE_FROM_FILE, read_mesh
from bimloc_training.model.parts import RawModel
from bimloc_training.model.plausible import check_scale, check_upright
from bimloc_training.model.tidy import without_outliers


def read_model(path: Path, units: str | None, up: str | None) -> RawModel:
    _check_arguments(path, units, up)
    if (suffix := path.suffix.lower()) in ifc_file.SUFFIXES:
        if units or up:
            raise BimlocError("--units and --up are for meshes; an IFC file states its own")
        return without_outliers(_not_empty(read_ifc(path), path))
    model = _not_empty(read_mesh(path, units or "m", up or DEFAULT_UP[suffix]), path)
    check_upright(model.parts, up or DEFAULT_UP[suffix], insisted=up is not None)
    check_scale(model.parts, units or "m", insisted=units is not None)
    return model


def _check_arguments(path: Path, units: str | None, up: str | None) -> None:
    for flag, value, choices in (("--units", units, METRES_PER_UNIT), ("--up", up, SITE_FROM_FILE)):
        if value is not None and value not in choices:
            raise BimlocError(f"{flag} must be one of {', '.join(choices)}, not {value!r}")
    if not path.is_file():
        raise BimlocError(f"{path} is not a model file ({'it is a folder' if path.is_dir() else 'no such file'})")
    if path.suffix.lower() not in (suffixes := (*ifc_file.SUFFIXES, *DEFAULT_UP)):
        raise BimlocError(f"{path.name} is not in a known format; export the model as one of {', '.join(suffixes)}")
    if not path.stat().st_size:
        raise BimlocError(f"{path.name} is empty")
    limits.check(path.stat().st_size, limits.FILE_BYTES, "bytes")


def _not_empty(model: RawModel, path: Path) -> RawModel:
    if not any(area_vectors(part.triangles).any() for part in model.parts):
        raise BimlocError(f"{path.name} has no 3D faces; export the model with its geometry, as triangles or solids")
    return model
