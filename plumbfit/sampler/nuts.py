"""What both routes to nutpie's NUTS take and return."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.parallel import cores

# Positions of shape (chain, draw, size), and each of `STATISTICS` by name.
type Chains = tuple[Array, dict[str, np.ndarray]]

STATISTICS = (
    "diverging",
    "energy",
    "logp",
    "depth",
    "maxdepth_reached",
    "mean_tree_accept",
    "n_steps",
    "step_size",
)


@dataclass(frozen=True)
class Settings:
    """Each of the `chains` makes `tune` draws to adapt, then `draws` to keep."""

    draws: int
    tune: int
    chains: int
    target_accept: float
    seed: int
    progress: bool

    @property
    def shows_progress(self) -> bool:
        return self.progress and sys.stderr is not None and sys.stderr.isatty()

    @property
    def threads(self) -> int:
        return min(self.chains, cores())


@contextmanager
def stopping(stop: Callable[[], object]) -> Iterator[None]:
    """While waiting for the chains: Ctrl-C stops them all, and their failure is an `InputError`."""
    try:
        yield
    except KeyboardInterrupt:
        stop()
        raise
    except RuntimeError as error:
        raise InputError(
            f"NUTS could not sample this model: {str(error).splitlines()[0].lower()}. "
            "Are its log density and gradient finite?"
        ) from None
