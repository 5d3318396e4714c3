"""The posterior of a fit and its predictions, with labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from plumbfit.analytic import ExactPosterior, Posterior, solve
from plumbfit.analytic.draws import draw_prior
from plumbfit.analytic.predict.bands import bands, tails
from plumbfit.arrays import Array, check_count
from plumbfit.design.design import points
from plumbfit.design.rows import Points
from plumbfit.draws import as_dataset
from plumbfit.errors import InputError
from plumbfit.spec import Problem

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class FitCore:
    """What the other parts of `Fit` build on.

    Attributes:
        problem: The model and its data, as `plumbfit.analytic` and `plumbfit.models` take them.
        left_out: The number of rows that lacked a value.
        notes: What was read, and what was left out and why.
        call: The model's keywords as they were given, as text.
        seed: For the draws that stand in for a posterior with no closed form.
    """

    problem: Problem
    left_out: int = 0
    notes: tuple[str, ...] = ()
    call: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self.problem.summary.n

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the weights."""
        return self.problem.basis.terms

    @property
    def exact(self) -> bool:
        """Whether the posterior is exact. If not, every number comes from NUTS draws."""
        return self.problem.sampled_because is None

    @cached_property
    def posterior(self) -> Posterior:
        """The posterior without labels: a `plumbfit.analytic.Posterior`."""
        return solve(self.problem) if self.exact else self._sampled_posterior()

    def _sampled_posterior(self) -> Posterior:
        raise NotImplementedError

    def exact_posterior(self, purpose: str) -> ExactPosterior:
        """The exact posterior, or an error that says what it was needed for."""
        if not self.exact:
            raise InputError(
                f"{purpose} needs an exact posterior, and a model with "
                f"{self.problem.sampled_because} has none."
            )
        assert isinstance(self.posterior, ExactPosterior)
        return self.posterior

    @property
    def mean(self) -> "xr.DataArray":
        """w_N, the posterior mean of the weights, over `term`."""
        return self._over_terms(self.problem.basis.named(self.posterior.mean), "term")

    @property
    def cov(self) -> "xr.DataArray":
        """V_N, the posterior covariance of the weights, over `term` and `term_bis`."""
        covariance = self.posterior.covariance(self.problem.basis.to_named)
        return self._over_terms(covariance, "term", "term_bis")

    @property
    def log_evidence(self) -> float:
        """log p(y), every constant included. An improper prior raises `InputError`."""
        return self.exact_posterior("The evidence").log_evidence

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """Mean, sd and equal-tailed interval of each weight, then of each unknown hyperparameter.

        A sampled posterior also has `mcse`, the Monte Carlo error of the mean.
        """
        import pandas as pd

        ends, posterior = tails(prob), self.posterior
        parts = [(self.terms, posterior.curve(self.problem.basis.to_named))]
        parts += posterior.hyperparameters.values()
        columns = ["mean", "sd", "lower", "upper", *([] if self.exact else ["mcse"])]
        table = [
            [m.mean, m.sd, *m.quantile(ends), *(getattr(m, name) for name in columns[4:])]
            for _, m in parts
        ]
        labels = list(self.terms)
        for names, _ in parts[1:]:
            labels += [f"{name} (hyperparameter)" if name in self.terms else name for name in names]
        frame = pd.DataFrame(np.hstack(table).T, index=labels, columns=columns)
        frame.attrs = {"method": self._method, "prob": prob}
        return frame

    def predict(
        self, new: Any = None, sigma: Any = None, prob: float = 0.95, **reading: Any
    ) -> "xr.Dataset":
        """The curve and a new reading at each row of `new`; by default, at the fitted rows.

        Args:
            new: A table with the formula's columns, or a design matrix.
            sigma: The error bars of the new readings: a number, an array or a column. A fit with
                error bars looks for its own column in `new`; without any, the reading's `sd`,
                `noise_sd`, `lower` and `upper` are NaN. In other fits it replaces the noise.
            prob: The probability inside the equal-tailed bands.
            **reading: How to read a file, as for `plumbfit.fit`.

        Returns:
            `mean`; `curve_sd`, `curve_lower` and `curve_upper` for the curve itself; `noise_sd`;
            and `sd`, `lower` and `upper` for a reading, with sd² = curve_sd² + noise_sd².
        """
        at = self.points(new, sigma, **reading)
        attrs = {"method": self._method, "prob": prob}
        return at.labelled(bands(self.posterior, at, prob)).assign_attrs(attrs)

    def points(self, new: Any = None, sigma: Any = None, **reading: Any) -> Points:
        """The arguments of `predict`, read and evaluated in this fit's basis."""
        if new is not None:
            return points(self.problem.design, new, sigma, reading)
        if sigma is not None:
            raise InputError("sigma= gives the error bars of new points, so it needs those points.")
        return self.problem.all_rows("Predicting at the fitted rows")

    def draw(
        self,
        draws: int = 4000,
        seed: int | None = None,
        *,
        chains: int = 1,
        group: Literal["posterior", "prior"] = "posterior",
    ) -> "xr.DataTree":
        """Independent draws from the exact posterior, or from the prior; `draws` in each chain."""
        import xarray as xr

        count = check_count("draws", draws) * check_count("chains", chains)
        rng = seeded(seed)
        if group == "prior":
            values = draw_prior(self.problem, count, rng)
        elif group == "posterior":
            values = self.exact_posterior("fit.draw()").draw(count, rng)
        else:
            raise InputError(f"group= must be 'posterior' or 'prior', not {group!r}.")
        values = {"w": self.problem.basis.named(values.pop("v")), **values}
        shaped = {name: x.reshape(chains, draws, *x.shape[1:]) for name, x in values.items()}
        return xr.DataTree.from_dict({group: as_dataset(self.problem, shaped)})

    @property
    def _method(self) -> str:
        return "exact" if self.exact else "sampled"

    def _over_terms(self, values: Array, *dims: str) -> "xr.DataArray":
        labelled = _template(self.terms, dims).copy(deep=False, data=values.copy())
        labelled.attrs = {"method": self._method}
        return labelled


def seeded(seed: int | None) -> np.random.Generator:
    """The generator for a user's `seed=`."""
    return np.random.default_rng(seed if seed is None else check_count("seed", seed, least=0))


@lru_cache(maxsize=16)
def _template(terms: tuple[str, ...], dims: tuple[str, ...]) -> "xr.DataArray":
    """Building the index is most of the cost of a small DataArray, so fits share it."""
    import xarray as xr

    empty = np.broadcast_to(np.nan, [len(terms)] * len(dims))
    return xr.DataArray(empty, dict.fromkeys(dims, np.array(terms)), dims)
