"""Run NumPy work on blocks of rows on every core."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

_LOCK, _LIMIT = Lock(), ExitStack()
_callers = 0


def cores() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _pools() -> Any:
    import scipy.linalg  # noqa: F401  SciPy has its own BLAS, which must be loaded to be found

    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread: on small matrices its threads cost more than they give.

    The limit is the whole process's. So the first caller in sets it, and the last one out lifts it.
    """
    global _callers
    with _LOCK:
        if not _callers:
            _LIMIT.enter_context(_pools().limit(limits=1, user_api="blas"))
        _callers += 1
    try:
        yield
    finally:
        with _LOCK:
            _callers -= 1
            if not _callers:
                _LIMIT.close()


def map_blocks[T, R](function: Callable[[T], R], parts: Sequence[T]) -> Iterator[R]:
    """`map`, in order, with a thread for each core when there are enough parts to share."""
    if len(parts) < 4 or cores() == 1:
        yield from map(function, parts)
        return
    errors = np.geterr()

    def run(part: T) -> R:
        with np.errstate(**errors):
            return function(part)

    with single_threaded_blas(), ThreadPoolExecutor(min(cores(), 8)) as pool:
        yield from pool.map(run, parts)
