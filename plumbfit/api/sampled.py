"""Fits with no closed form, summarised from their own NUTS draws."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from plumbfit.analytic.bands import tails
from plumbfit.analytic.sampled import SampledPosterior
from plumbfit.analytic.sampled_tables import outlier_table, relevance_table
from plumbfit.api.sampling import Sampling
from plumbfit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class Sampled(Sampling):
    """Fits with no closed form, summarised from their own NUTS draws."""

    @cached_property
    def own_draws(self) -> "xr.DataTree":
        """The draws behind every number of a fit with `nu`, `log_sigma` or `prior="ard"`."""
        self._require_sampled("fit.own_draws")
        return self.sample(seed=self.seed, pointwise=False)

    def with_draws(self, draws: "xr.DataTree") -> Self:
        """The same fit, summarised from these draws of `sample`: a longer run, for example."""
        self._require_sampled("fit.with_draws()")
        fit = replace(self)
        vars(fit)["own_draws"] = draws
        return fit

    def outliers(self, prob: float = 0.95) -> "pd.DataFrame":
        """The rows of a fit with `nu`, the least trusted first.

        Returns:
            Under the rows' own index: the mean `residual`; `z`, the same in units of the noise's
            scale; `weight`, the mean of λ_n, which is near 1 for an ordinary row and near 0 for
            one that the fit ignores; its `mcse`; and the median `sigma` of the row's own σ_n, with
            its interval `lower` to `upper`.
        """
        import pandas as pd

        if self.problem.noise.nu is None:
            raise InputError(
                "fit.outliers() needs a noise model that allows for them: fit with nu=4, say."
            )
        rows, ends = self.problem.all_rows("fit.outliers()"), tails(prob)
        table = outlier_table(self._from_draws, rows, ends, np.random.default_rng(self.seed))
        frame = pd.DataFrame(table, index=None if rows.frame is None else rows.frame.index)
        frame.attrs = {"method": "sampled", "prob": prob}
        return frame.sort_values("weight")

    def noise_draws(self) -> "xr.DataArray":
        """Draws of each row's own σ_n, over `chain`, `draw` and `obs`, for `nu` or `log_sigma`."""
        import xarray as xr

        noise = self.problem.noise
        if noise.nu is None and noise.kind != "log_sigma":
            raise InputError("fit.noise_draws() needs a fit with nu= or log_sigma=.")
        rows = self.problem.all_rows("fit.noise_draws()")
        values = self._from_draws.state.draw_noise(
            self.problem, rows, np.random.default_rng(self.seed)
        )
        shape = (self.own_draws["posterior"].sizes["chain"], -1, len(rows))
        coords = {} if rows.frame is None else {"obs": rows.frame.index.to_numpy()}
        return xr.DataArray(values.reshape(shape), coords, ("chain", "draw", "obs"), "sigma")

    def relevance(self, prob: float = 0.95) -> "pd.DataFrame":
        """The terms of a fit with `prior="ard"`, the most relevant first.

        Returns:
            The mean `effect`, which is the change in the curve for one sd of the term, in units
            of the spread of y; its interval `lower` to `upper` and its `mcse`; `p_sign`, the
            probability of its likelier sign; and the median of the term's `alpha`.
        """
        import pandas as pd

        if self.problem.prior.kind != "ard":
            raise InputError(
                "fit.relevance() needs a fit with prior='ard' and a term beside the intercept."
            )
        ends = tails(prob)
        frame = pd.DataFrame(relevance_table(self._from_draws, ends), self.problem.prior.shrunk)
        frame.attrs = {"method": "sampled", "prob": prob}
        return frame.sort_values("effect", key=abs, ascending=False)

    def _sampled_posterior(self) -> SampledPosterior:
        return self._from_draws

    @cached_property
    def _from_draws(self) -> SampledPosterior:
        draws = self.own_draws["posterior"]
        names = ("w", *self.problem.hyperparameters)
        return SampledPosterior.of(self.problem, {name: draws[name].to_numpy() for name in names})

    def _require_sampled(self, purpose: str) -> None:
        if self.exact:
            raise InputError(
                f"{purpose} is for fits with no closed form, and this one is exact. "
                "Use fit.draw() or fit.sample() for draws of it."
            )
