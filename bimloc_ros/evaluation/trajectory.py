"""TUM trajectories: on each line a time, a position and a quaternion x, y, z, w."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bimloc_ros.errors import BimlocError
from bimloc_ros.geometry import poses
from bimloc_ros.pose_table import POSE_COLUMNS, pose_values, read_lines

Trajectory = list[tuple[float, np.ndarray]]
_NUMBER = re.compile(r"[-+]?\.?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)


def rows_of(path: Path, numeric_column: int = 0) -> Iterator[tuple[str, list[str]]]:
    """Where each line is, and its words. Comments, empty lines and a title above the first row are left out."""
    started = False
    for number, line in enumerate(read_lines(path), start=1):
        separators = r"[\s;]+" if ";" in line or not re.search(r"\..*,|,.*\.|^\S+$", line.strip()) else r"[\s,]+"
        words = [word.strip('"') for word in re.split(separators, line.partition("#")[0]) if word]
        started = started or (len(words) > max(1, numeric_column) and bool(_NUMBER.fullmatch(words[numeric_column])))
        if started and words:
            yield f"{path}, line {number}", words


def time_in(word: str, where: str) -> float:
    try:
        return float(word.replace(",", ".") if _NUMBER.fullmatch(word) else "")
    except ValueError:
        raise BimlocError(f"{where}: the time is {word!r}, which is not a number") from None


def pose_in(words: list[str], columns: tuple[str, ...], where: str) -> np.ndarray:
    if len(words) != len(columns):
        raise BimlocError(f"{where}: {len(words)} values for the pose, where {' '.join(columns)} are expected")
    return poses.from_rows(np.array([pose_values(dict(zip(columns, words, strict=True)), where)]))[0]


def read_tum(path: Path) -> Trajectory:
    samples = [(time_in(words[0], where), pose_in(words[1:], POSE_COLUMNS, where)) for where, words in rows_of(path)]
    if not samples:
        raise BimlocError(f"{path} holds no lines of 'time {' '.join(POSE_COLUMNS)}'")
    return sorted(samples, key=lambda sample: sample[0])


def write_tum(path: Path, samples: Trajectory) -> None:
    rows = poses.as_rows(np.array([pose for _, pose in samples]))
    np.savetxt(path, np.column_stack([[time_s for time_s, _ in samples], rows]), fmt="%.6f")
