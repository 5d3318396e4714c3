"""Run NumPy work on blocks of rows on every core."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController


def cores() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _pools() -> Any:
    import scipy.linalg  # noqa: F401  SciPy has its own BLAS, which must be loaded to be found

    return ThreadpoolController()


def single_threaded_blas() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread: on small matrices its threads cost more than they give."""
    limit: AbstractContextManager[Any] = _pools().limit(limits=1, user_api="blas")
    return limit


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
