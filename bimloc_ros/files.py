"""Where files go, and writes that either happen whole or not at all."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bimloc_ros.errors import BimlocError

STAGING = ".staging-"


def cache_folder() -> Path:
    """For what is slow to make and safe to delete."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "bimloc")


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path at which to write a file or a folder, which replaces `target` if the block succeeds."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=STAGING) as scratch:
        draft = Path(scratch) / target.name
        yield draft
        if target.is_dir() and draft.is_dir():
            _swap(draft, target)
        else:
            draft.replace(target)


def _swap(first: Path, second: Path) -> None:
    """In one step, so that a killed process leaves one of the two folders standing. NFS needs two."""
    here, exchange = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
    if ctypes.CDLL(None).renameat2(here, bytes(first), here, bytes(second), exchange):
        second.rename(first.with_name(f"{first.name}.previous"))
        first.rename(second)


def check_output_folder(folder: Path, mark: str) -> None:
    """Results go only into a new folder, an empty one, or one that holds earlier results: a file like `mark`."""
    if folder.exists() and not (folder.is_dir() and (any(folder.glob(mark)) or not any(folder.glob("[!.]*")))):
        raise BimlocError(f"{folder} exists and holds something else; name a new or empty folder")
