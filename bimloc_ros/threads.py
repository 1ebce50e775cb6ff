"""Work that releases the GIL, spread over the cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def cores() -> int:
    return len(os.sched_getaffinity(0))


def split_over_cores(count: int) -> list[slice]:
    size = -(-count // cores())
    return [slice(start, start + size) for start in range(0, count, size)]


@contextmanager
def in_parallel(work: Callable[[T], U], items: Iterable[T], pool: Executor | None = None) -> Iterator[Iterator[U]]:
    """The results in order, from `pool` or a thread for each core. Leaving the block drops what has not started."""
    pool = pool or ThreadPoolExecutor(cores())
    try:
        yield pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)


def map_on_cores(work: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """For brief work, on threads that are kept. `work` must not call this again."""
    return list(_kept_pool(os.getpid()).map(work, items))


@cache
def _kept_pool(_process: int) -> ThreadPoolExecutor:
    """A forked process needs its own."""
    return ThreadPoolExecutor(cores())
