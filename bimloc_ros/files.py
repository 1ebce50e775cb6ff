"""Where files go, and writes that either happen whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


def cache_folder() -> Path:
    """For what is slow to make and safe to delete."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "bimloc")


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path at which to write a file or a folder, which replaces `target` if the block succeeds."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".staging-") as scratch:
        draft = Path(scratch) / target.name
        yield draft
        if target.is_dir():
            # A folder cannot be renamed over another, so the old one steps aside until the new one stands.
            previous = target.with_name(f".{target.name}.previous")
            shutil.rmtree(previous, ignore_errors=True)
            target.rename(previous)
            draft.rename(target)
            shutil.rmtree(previous)
        else:
            draft.replace(target)
