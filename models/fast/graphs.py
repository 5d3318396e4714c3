"""Small tools for building PyTensor graphs."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pytensor.compile import Mode

from plumbfit.models.effects import Tensor
from plumbfit.spec import Problem

# NumPy runs the graph as it stands, which for a few calls is quicker than compiling it.
INTERPRETED = Mode(linker="py", optimizer=None)

_LOCK = RLock()


@contextmanager
def using_pytensor() -> Iterator[None]:
    """Work in double precision, whatever `floatX` says, and one thread at a time.

    PyTensor's flags and Python's warning filters belong to the whole process. PyTensor, Numba and
    xarray change them and put back what they found, so two threads at once leave them changed.
    """
    with _LOCK, pytensor.config.change_flags(floatX="float64", warn_float64="ignore"):
        yield


class Transformed(NamedTuple):
    """A function of the free variables, and the log of its Jacobian's determinant."""

    value: Tensor
    log_jacobian: Tensor = 0.0


def shared(value: ArrayLike, name: str, dtype: Any = np.float64) -> Tensor:
    """Numbers as an input of free shape, so that one compiled graph serves every data set."""
    return pytensor.shared(np.asarray(value, dtype, order="C"), name, borrow=True)


def softplus(x: Tensor) -> Tensor:
    """log(1 + exp(x)). Unlike `pt.softplus`, this is quick when NumPy runs the graph."""
    return pt.switch(x > 40, x, pt.log1p(pt.exp(x)))


def directions(count: int) -> Tensor:
    """Declare e, the free variable that stands for the weights."""
    pm.modelcontext(None).add_coord("direction", range(count))
    return pm.Flat("e", dims="direction")


def dimensions(problem: Problem) -> dict[str, Any]:
    """The labels of the weights, and of each parameter that is a vector."""
    vectors = {p.dim: p.elements for p in problem.parameters.values() if p.dim}
    return {"term": problem.basis.terms, **vectors}
