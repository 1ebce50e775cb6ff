"""Work that releases the GIL, spread over the cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def cores() -> int:
    return len(os.sched_getaffinity(0))


def split_over_cores(count: int) -> list[slice]:
    size = -(-count // cores())
    return [slice(start, start + size) for start in range(0, count, size)]


@contextmanager
def in_parallel(work: Callable[[T], U], items: Iterable[T]) -> Iterator[Iterator[U]]:
    """The results in order, from a thread for each core. Leaving the block drops what has not started."""
    pool = ThreadPoolExecutor(cores())
    try:
        yield pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)


def map_on_cores(work: Callable[[T], U], items: Iterable[T]) -> list[U]:
    with in_parallel(work, items) as results:
        return list(results)
