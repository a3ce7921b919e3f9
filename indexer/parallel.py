"""One pool of threads for all arithmetic.

BLAS, OpenMP and OpenCV each bring a pool whose idle threads spin, and on a few cores they starve one another. So they
are held to one thread, and Resight splits the work itself. Everything run here releases the GIL.
"""

import ctypes
import math
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from indexer.environment import whole_number

T = TypeVar("T")
R = TypeVar("R")

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -2, -3, -8  # from malloc.h


@cache
def cores() -> int:
    """How many threads to keep busy: `RESIGHT_THREADS`, or else as many cores as this process may use."""
    if (chosen := whole_number("RESIGHT_THREADS")) is not None:
        return max(1, chosen)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *cpu_quotas()])


def cpu_quotas(root: Path = Path("/")) -> Iterator[int]:
    """The cores' worth of time that Linux grants this process's control groups, as a container or systemd sets them.

    A group is also bound by those above it. A container sees its own group at the top, whatever its name is outside.
    """
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, name = line.split(":", 2)  # the second version of control groups names no controllers
        group = Path(name.lstrip("/"))
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        for level in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / ("cpu" if "cpu" in controllers.split(",") else controllers) / level
            with suppress(OSError, ValueError):  # no such file, or the quota is `max`
                quota, period = map(int, " ".join((folder / file).read_text() for file in files).split())
                if quota > 0:
                    yield math.ceil(quota / period)


@cache
def pool() -> ThreadPoolExecutor:
    """The shared pool: a thread for each core but the caller's."""
    threadpool_limits(1, user_api="blas")
    keep_freed_memory()
    return ThreadPoolExecutor(max(1, cores() - 1), thread_name_prefix="resight")


def keep_freed_memory() -> None:
    """glibc hands large blocks back at once, and SIFT then spends a third of its time on faults for new pages. It also
    gives each of a server's many threads a heap, though only a few work at a time."""
    if sys.platform == "linux":
        sizes = {M_MMAP_THRESHOLD: 32 << 20, M_TOP_PAD: 64 << 20, M_TRIM_THRESHOLD: 256 << 20, M_ARENA_MAX: cores()}
        for option, size in sizes.items():
            ctypes.CDLL(None).mallopt(option, size)


def once(make: Callable[[], T]) -> Callable[[], T]:
    """`functools.cache` for something so costly that two threads must not both make it."""
    lock, cached = threading.Lock(), cache(make)

    def get() -> T:
        with lock:
            return cached()

    return get


def each(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`function` of every item, in order. The caller works too, so tasks may nest and a busy pool stalls none."""
    helpers, items = pool(), list(items)
    if cores() == 1 or len(items) == 1:
        return [function(item) for item in items]
    tasks = [(item, helpers.submit(function, item)) for item in items]
    try:
        own = {}
        for place, (item, task) in reversed(list(enumerate(tasks))):  # from the end, which the pool reaches last
            if task.cancel():
                own[place] = function(item)
        return [own[place] if place in own else task.result() for place, (_, task) in enumerate(tasks)]
    finally:
        for _, task in tasks:  # after a failure or Ctrl-C
            task.cancel()


def side_by_side(*tasks: Callable[[], Any]) -> list[Any]:
    """What each task returns. The pool starts with the first and the caller with the last, so put long ones there."""
    return each(operator.call, tasks)


def slices(count: int, least: int, most: int = 1 << 62) -> list[slice]:
    """`range(count)` in a few pieces for each core, of `least` to `most` items."""
    step = min(most, max(least, -(-count // (4 * cores()))))
    return [slice(start, min(count, start + step)) for start in range(0, count, step)]
