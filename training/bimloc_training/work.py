"""What long jobs share: the cores, progress reports, and a lock on the site."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol, TypeVar

from filelock import FileLock, Timeout

from bimloc_ros.errors import BimlocError
from bimloc_ros.site import Site

T = TypeVar("T")
U = TypeVar("U")


class Track(Protocol):
    """Passes items through, and reports the progress."""

    def __call__(self, items: Iterable[T], description: str, total: int, /) -> Iterable[T]: ...


def untracked(items: Iterable[T], description: str, total: int, /) -> Iterable[T]:
    return items


def cores() -> int:
    return len(os.sched_getaffinity(0))


@contextmanager
def exclusive(site: Site) -> Iterator[None]:
    try:
        with FileLock(site.folder / ".lock", timeout=0):
            yield
    except Timeout as error:
        raise BimlocError(f"another bimloc command is working on {site.folder}") from error


@contextmanager
def in_parallel(work: Callable[[T], U], items: Iterable[T]) -> Iterator[Iterator[U]]:
    """The results in order, from a thread for each core. Leaving the block drops what has not started."""
    pool = ThreadPoolExecutor(cores())
    try:
        yield pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)
