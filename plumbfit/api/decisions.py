"""Answers from the predictive distribution."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from plumbfit.analytic import Marginals
from plumbfit.analytic.predict import decisions
from plumbfit.api.calibration import Inversion, invert
from plumbfit.api.core import FitCore, seeded
from plumbfit.arrays import Array, as_floats, as_vector, blocks, check_count
from plumbfit.design.rows import Points
from plumbfit.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

type Target = Literal["reading", "curve"]


class Decisions(FitCore):
    """Answers from the predictive distribution.

    `new`, `sigma` and `**reading` are as for `predict`. `of` says whether an answer is about a
    new "reading" at each point, or about the "curve" there.
    """

    def quantile(
        self, p: Any, new: Any = None, sigma: Any = None, *, of: Target = "reading", **reading: Any
    ) -> "xr.DataArray":
        """The value with probability `p` below it. Several `p` add the dimension `quantile`."""
        import xarray as xr

        levels = as_floats(p, "p")
        if levels.ndim > 1 or not levels.size or not ((levels > 0) & (levels < 1)).all():
            raise InputError(f"p must be one or more probabilities between 0 and 1, not {p!r}.")
        at, column = self.points(new, sigma, **reading), levels.reshape(-1, 1)
        table = self._answers(at, of, levels.size, lambda m, _: m.quantile(column))
        each = [self._labelled(at, of, value=line)["value"] for line in table]
        found = xr.concat(each, "quantile").assign_coords(quantile=levels.ravel())
        return found if levels.ndim else found.isel(quantile=0)

    def exceedance(
        self,
        threshold: Any,
        new: Any = None,
        sigma: Any = None,
        *,
        of: Target = "reading",
        **reading: Any,
    ) -> "xr.DataArray":
        """The probability of exceeding `threshold`: a number, or one for each point."""
        at, limit = self.points(new, sigma, **reading), as_floats(threshold, "The threshold")
        if np.isnan(limit).any():
            raise InputError("The threshold must be a number, not NaN.")
        limit = (
            as_vector(limit, "The threshold", len(at)) if limit.ndim else np.full(len(at), limit)
        )
        (below,) = self._answers(at, of, 1, lambda m, rows: m.cdf(limit[rows]))
        return self._labelled(at, of, exceedance=np.clip(1 - below, 0, 1))["exceedance"]

    def decide(
        self,
        new: Any = None,
        sigma: Any = None,
        *,
        loss: str | tuple[float, float] | decisions.Loss = "squared",
        of: Target = "reading",
        **reading: Any,
    ) -> "xr.Dataset":
        """The `prediction` d that minimises a loss at each point, and its `expected_loss`.

        Args:
            loss: "squared"; "absolute"; a pair `(under, over)`, the costs of each unit by which d
                falls short of the outcome or exceeds it; or a function `loss(y, d)` of an array
                of outcomes and one prediction.
        """
        rule, at = _decision_rule(loss), self.points(new, sigma, **reading)
        best, cost = self._answers(at, of, 2, lambda m, _: rule(m))
        return self._labelled(at, of, prediction=best, expected_loss=cost)

    def curves(
        self, new: Any = None, draws: int = 100, seed: int | None = None, **reading: Any
    ) -> "xr.DataArray":
        """Joint draws of the whole curve at the points, along the dimension `draw`."""
        import xarray as xr

        at, count = self.points(new, **reading), check_count("draws", draws)
        values = self.posterior.draw(count, seeded(seed))["v"] @ at.phi.T
        places = at.labelled({"position": np.arange(len(at), dtype=np.float64)})["position"]
        return xr.DataArray(
            values.reshape(count, *places.shape),
            places.coords,
            ("draw", *places.dims),
            "curve",
            {"method": self._method},
        )

    def invert(
        self,
        readings: Any,
        between: tuple[Any, Any] | None = None,
        *,
        sigma: Any = None,
        sigma_of: str | None = None,
        at: Mapping[str, Any] | None = None,
        prob: float = 0.95,
    ) -> Inversion:
        """Calibration: the posterior of x, given one or more new readings at the same unknown x.

        Args:
            readings: On the scale of the formula's left side.
            between: The range of x, over which its prior is flat; by default, as wide as the
                readings need, within where the basis holds.
            sigma: The readings' error bars, as for `predict`.
            sigma_of: The response, to confirm that they are its own, if the fit's were propagated.
            at: The values of the formula's other columns, if it has any.
            prob: The probability inside the intervals.

        Raises:
            InputError: If the readings differ too much to be replicates.
        """
        return invert(self, readings, between, (sigma, sigma_of), at or {}, prob)

    def _answers(
        self, at: Points, of: Target, lines: int, answer: Callable[[Marginals, slice], Any]
    ) -> Array:
        if of not in ("reading", "curve"):
            raise InputError(f"of= must be 'reading' or 'curve', not {of!r}.")
        if of == "reading" and at.err is None and self.problem.noise.has_error_bars:
            raise InputError(
                "This fit has error bars, so a new reading needs its own: give sigma=, or ask "
                "about the curve with of='curve'."
            )
        posterior, table = self.posterior, np.empty((lines, len(at)))
        for rows in blocks(len(at), posterior.size + len(self.terms)):
            part = at[rows]
            marginals = posterior.reading(part) if of == "reading" else posterior.curve(part.phi)
            table[:, rows] = answer(marginals, rows)
        return table

    def _labelled(self, at: Points, of: Target, **values: Array) -> "xr.Dataset":
        found, attrs = at.labelled(values), {"method": self._method, "of": of}
        return found.map(lambda array: array.assign_attrs(attrs)).assign_attrs(attrs)


def _decision_rule(loss: Any) -> Callable[[Marginals], tuple[Array, Array]]:
    match loss:
        case "squared":
            return decisions.squared
        case "absolute":
            return partial(decisions.linear, under=1.0, over=1.0)
        case (_, _):
            under, over = as_floats(loss, "loss=")
            if not (under > 0 and over > 0 and 1e-9 <= under / over <= 1e9):
                raise InputError(
                    f"loss=(under, over) needs two positive costs, within a factor of 1e9 of each "
                    f"other, not {loss!r}."
                )
            return partial(decisions.linear, under=under, over=over)
    if callable(loss):
        return partial(decisions.custom, loss=loss)
    raise InputError(
        f"loss= must be 'squared', 'absolute', a pair of costs (under, over) or a function "
        f"loss(y, d), not {loss!r}."
    )
