"""What the families share: numbers as inputs of a graph, and their parts of a fast density."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import RLock
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.typing import ArrayLike

# A PyTensor variable. Functions that take `xp`, either NumPy or `pytensor.tensor`, take arrays too.
type Tensor = Any

_LOCK = RLock()


@contextmanager
def using_pytensor() -> Iterator[None]:
    """Work in double precision, whatever `floatX` says, and one thread at a time.

    PyTensor's flags and Python's warning filters belong to the whole process. PyTensor, Numba and
    xarray change them and put back what they found, so two threads at once leave them changed.
    """
    with _LOCK, pytensor.config.change_flags(floatX="float64", warn_float64="ignore"):
        yield


@dataclass(frozen=True, eq=False)
class Part:
    """An unknown as a function of the free variables, and what it adds to the log density."""

    value: Tensor
    log_prior: Tensor = 0.0
    log_jacobian: Tensor = 0.0


def held(value: ArrayLike, name: str) -> Tensor:
    """Numbers as an input of free shape, so that one compiled graph serves every data set."""
    return pytensor.shared(np.asarray(value, np.float64, order="C"), name, borrow=True)


def softplus(x: Tensor) -> Tensor:
    """log(1 + exp(x)). Unlike `pt.softplus`, this is quick when NumPy runs the graph."""
    return pt.switch(x > 40, x, pt.log1p(pt.exp(x)))
