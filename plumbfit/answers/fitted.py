"""What the functions of this folder read from a `Fit`."""

from typing import TYPE_CHECKING, Any, Protocol

from plumbfit.analytic import ExactPosterior, Posterior
from plumbfit.design.rows import Points
from plumbfit.spec import Problem

if TYPE_CHECKING:
    import xarray as xr


class Fitted(Protocol):
    """A problem and its posterior. A sampled posterior is slow, so is asked for last."""

    @property
    def problem(self) -> Problem: ...

    @property
    def posterior(self) -> Posterior: ...

    @property
    def exact(self) -> bool: ...

    @property
    def method(self) -> str: ...

    @property
    def own_draws(self) -> "xr.DataTree": ...

    def exact_posterior(self, purpose: str) -> ExactPosterior: ...

    def points(self, new: Any = None, sigma: Any = None, **reading: Any) -> Points: ...
