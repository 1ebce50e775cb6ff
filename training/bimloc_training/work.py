"""What long jobs share: progress reports and a lock on the site."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

from filelock import FileLock, Timeout

from bimloc_ros.errors import BimlocError
from bimloc_ros.site import Site

T = TypeVar("T")


class Track(Protocol):
    """Passes items through, and reports the progress."""

    def __call__(self, items: Iterable[T], description: str, total: int, /) -> Iterable[T]: ...


def untracked(items: Iterable[T], description: str, total: int, /) -> Iterable[T]:
    return items


@contextmanager
def exclusive(site: Site) -> Iterator[None]:
    try:
        with FileLock(site.folder / ".lock", timeout=0):
            yield
    except Timeout as error:
        raise BimlocError(f"another bimloc command is working on {site.folder}") from error
