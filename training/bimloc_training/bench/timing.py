"""Clocks for calls and for whole commands."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from statistics import median

from bimloc_ros.errors import BimlocError


def seconds_for(work: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def times_ms(work: Callable[[], object], count: int) -> list[float]:
    """After one call that warms up."""
    work()
    return [1000 * seconds_for(work) for _ in range(count)]


def median_ms(times_s: Iterable[float]) -> float:
    return round(1000 * median(times_s), 1)


def command_cost(*arguments: object) -> tuple[float, int]:
    """The seconds and the peak megabytes of a `bimloc` command."""
    # A child's peak, as the kernel reports it, starts from its parent's. This one is read from the child's own memory.
    script = (
        "import atexit, sys; from bimloc_ros.cli import main; "
        "atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr)); main()"
    )
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)
    said, _, status = done.stderr.rpartition("Name:\t")
    if done.returncode:
        raise BimlocError(f"`bimloc {arguments[0]}` failed: {said.strip().rpartition(os.linesep)[2]}")
    return round(time.perf_counter() - start, 2), int(status.partition("VmHWM:")[2].split()[0]) // 1024
