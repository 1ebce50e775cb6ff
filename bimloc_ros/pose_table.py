"""CSV files of camera poses: routes, and the truth of photo sets."""

import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bimloc_ros.errors import BimlocError
from bimloc_ros.geometry import poses

POSE_COLUMNS = ("tx", "ty", "tz", "qx", "qy", "qz", "qw")


@dataclass(frozen=True)
class PoseTable:
    poses: np.ndarray  # (N, 4, 4) site_from_camera
    images: tuple[Path, ...]  # Empty where the file has no image column.
    sequences: tuple[str, ...]

    @cached_property
    def _rows(self) -> dict[Path, int]:
        return {image.resolve(): row for row, image in enumerate(self.images)}

    def row_of(self, image: Path) -> int:
        if image.resolve() not in self._rows:
            raise BimlocError(f"the CSV has no row for {image}; its image paths count from its own folder")
        return self._rows[image.resolve()]


def read_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise BimlocError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise BimlocError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def read_pose_table(path: Path) -> PoseTable:
    lines = read_lines(path)
    header_line, separator, names = _find_header(path, lines)
    values, images, sequences = [], [], []
    for number, line in enumerate(lines[header_line:], start=header_line + 1):
        cells = _cells(line, separator)
        if not any(cells) or cells[0].startswith("#") or [cell.lower() for cell in cells] == names:
            continue
        where = f"{path}, line {number}"
        if any(cells[len(names) :]):
            raise BimlocError(f"{where}: {len(cells)} values under {len(names)} headings")
        row = dict(zip(names, cells, strict=False))
        values.append(pose_values(row, where))
        sequences.append(row.get("sequence", ""))
        if "image" in names:
            images.append(path.parent / row.get("image", "").replace("\\", "/"))
    if not values:
        raise BimlocError(f"{path} holds no poses")
    return PoseTable(poses.from_rows(np.array(values)), tuple(images), tuple(sequences))


def write_pose_table(
    path: Path, images: Sequence[str], sequences: Sequence[str], site_from_cameras: np.ndarray
) -> None:
    numbers = poses.as_rows(site_from_cameras)
    rows = ((image, sequence, *row) for image, sequence, row in zip(images, sequences, numbers.tolist(), strict=True))
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("image", "sequence", *POSE_COLUMNS), *rows])


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))]


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines, start=1):
        for separator in ",;\t| ":
            names = _cells(line.lower().lstrip("# "), separator)
            if set(POSE_COLUMNS) <= set(names):
                if twice := [name for name in (*POSE_COLUMNS, "image") if names.count(name) > 1]:
                    raise BimlocError(f"{path}, line {number}: column {twice[0]} stands twice")
                return number, separator, names
    raise BimlocError(f"{path} has no header row that names the columns {', '.join(POSE_COLUMNS)}")


def pose_values(row: dict[str, str], where: str) -> list[float]:
    values = []
    for name in POSE_COLUMNS:
        text = row.get(name, "")
        try:
            values.append(float(text.replace(",", ".").replace("−", "-")))
        except ValueError:
            values.append(math.nan)
        if not math.isfinite(values[-1]):
            raise BimlocError(f"{where}: {name} is {text!r}, which is not a number")
    if abs((norm := math.hypot(*values[3:])) - 1) > 0.1:
        raise BimlocError(f"{where}: the quaternion's length is {norm:.3g}, not 1")
    return values
