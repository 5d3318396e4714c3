"""Fits with no closed form, summarised from their own NUTS draws."""

from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from plumbfit.analytic.predict.bands import tails
from plumbfit.api.sampling import Sampling
from plumbfit.draws import WORKING
from plumbfit.errors import InputError
from plumbfit.sampled.posterior import SampledPosterior
from plumbfit.sampled.tables import outlier_table, relevance_table

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class _Standard(NamedTuple):
    """The largest share of divergent draws, the largest R-hat and the smallest bulk ESS."""

    divergent: float
    r_hat: float
    ess: float

    def met_by(self, draws: "xr.DataTree") -> bool:
        return bool(
            draws["sample_stats"]["diverging"].mean() <= self.divergent
            and draws.attrs["r_hat"] <= self.r_hat
            and draws.attrs["ess_bulk"] >= self.ess
            and _finite(draws)
        )


_GOOD, _USABLE = _Standard(0.0, 1.01, 400), _Standard(0.005, 1.05, 100)


def _finite(draws: "xr.DataTree") -> bool:
    return all(np.isfinite(values).all() for values in draws["posterior"].data_vars.values())


def _health(draws: "xr.DataTree") -> str:
    if not _finite(draws):
        return "some draws are not finite"
    divergences, r_hat, ess = (draws.attrs[name] for name in ("divergences", "r_hat", "ess_bulk"))
    return f"{divergences:,} divergences, R-hat {r_hat:.3f} and {ess:,.0f} effective draws"


class Sampled(Sampling):
    """Fits with no closed form, summarised from their own NUTS draws."""

    @cached_property
    def own_draws(self) -> "xr.DataTree":
        """The draws behind every number of a fit with `nu`, `log_sigma` or `prior="ard"`.

        If a first run diverges or mixes badly, a longer, more careful one replaces it. If that
        is still imperfect it comes with a warning, and if it is poor it is refused.
        """
        self._require_sampled("fit.own_draws")
        from plumbfit.sampler.sampling import warn_user

        sample = partial(self.sample, seed=self.seed, pointwise=False, warn=False)
        draws = sample()
        if not _GOOD.met_by(draws):
            draws = sample(
                2500, tune=1000, target_accept=0.99 if draws.attrs["divergences"] else None
            )
        if not _USABLE.met_by(draws):
            raise InputError(
                f"NUTS could not sample this posterior: {_health(draws)}. It may have separate "
                "modes, or noise that the rows do not bound. Try fewer terms or a firmer prior; "
                "or choose the settings yourself, with fit.with_draws(fit.sample(…))."
            )
        if not _GOOD.met_by(draws):
            warn_user(f"The draws behind this fit may be biased: {_health(draws)}.")
        return draws

    def with_draws(self, draws: "xr.DataTree") -> Self:
        """The same fit, summarised from these draws of `sample`: a longer run, for example.

        Draws that `sample` did not make, or made from a `model=`, must not fail `verify`.

        Raises:
            InputError: If they are draws of other rows, another prior or another noise model.
        """
        import xarray as xr

        from plumbfit.verdict import read_draws
        from plumbfit.verdict.origin import require_own, stamped

        self._require_sampled("fit.with_draws()")
        if not isinstance(draws, xr.DataTree):
            raise InputError(
                f"fit.with_draws() takes what fit.sample() returns, not {type(draws).__name__}."
            )
        own, fit = draws.drop_nodes("working", errors="ignore").copy(), replace(self)
        found = read_draws(self.problem, draws)
        require_own(self.problem, draws, found)
        working = [name for name in WORKING.values() if name in found]
        own["posterior"] = found.drop_vars(working)
        if working:
            own["working"] = found[working]
        vars(fit)["own_draws"] = stamped(self.problem, own)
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
        frame = pd.DataFrame(table, index=rows.labels)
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
        coords = {"obs": np.asarray(rows.labels)}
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
        groups = (self.own_draws.children.get(name) for name in ("posterior", "working"))
        arrays = {str(k): x.to_numpy() for g in groups if g for k, x in g.data_vars.items()}
        return SampledPosterior.of(self.problem, arrays)

    def _require_sampled(self, purpose: str) -> None:
        if self.exact:
            raise InputError(
                f"{purpose} is for fits with no closed form, and this one is exact. "
                "Use fit.draw() or fit.sample() for draws of it."
            )
