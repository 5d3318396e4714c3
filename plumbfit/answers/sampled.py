"""Fits with no closed form, summarised from their own NUTS draws."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xarray as xr

from plumbfit.answers.fitted import Fitted
from plumbfit.draws import WORKING
from plumbfit.errors import InputError
from plumbfit.sampled.modes import missed_mode
from plumbfit.sampled.posterior import SampledPosterior
from plumbfit.spec import Problem
from plumbfit.verdict import read_draws
from plumbfit.verdict.origin import require_own, stamped


class _Limits(NamedTuple):
    """The largest share of divergent draws, the largest R-hat and the smallest bulk ESS."""

    divergent: float
    r_hat: float
    ess: float

    def met_by(self, draws: xr.DataTree) -> bool:
        return bool(
            draws["sample_stats"]["diverging"].mean() <= self.divergent
            and draws.attrs["r_hat"] <= self.r_hat
            and draws.attrs["ess_bulk"] >= self.ess
            and _finite(draws)
        )


_GOOD, _USABLE = _Limits(0.0, 1.01, 400), _Limits(0.005, 1.05, 100)


def _finite(draws: xr.DataTree) -> bool:
    return all(np.isfinite(values).all() for values in draws["posterior"].data_vars.values())


def _diagnostics(draws: xr.DataTree) -> str:
    if not _finite(draws):
        return "some draws are not finite"
    divergences, r_hat, ess = (draws.attrs[name] for name in ("divergences", "r_hat", "ess_bulk"))
    return f"{divergences:,} divergences, R-hat {r_hat:.3f} and {ess:,.0f} effective draws"


def own_draws(fit: Fitted, sample: Callable[..., xr.DataTree]) -> xr.DataTree:
    """A run of `sample`, or a longer and more careful one if that is poor."""
    _require_sampled(fit, "fit.own_draws")
    draws = sample()
    if not _GOOD.met_by(draws):
        draws = sample(2500, tune=1000, target_accept=0.99 if draws.attrs["divergences"] else None)
    if not _USABLE.met_by(draws):
        raise InputError(
            f"NUTS could not sample this posterior: {_diagnostics(draws)}. It may have separate "
            "modes, or noise that the rows do not bound. Try fewer terms or a firmer prior; "
            "or choose the settings yourself, with fit.with_draws(fit.sample(…))."
        )
    if missed := missed_mode(fit.problem, posterior_of(fit.problem, draws).state):
        raise InputError(
            f"NUTS could not sample this posterior: {missed.words}. It does not cross between "
            "modes. Narrow the ranges in unknown= to the one that you mean, or fit each in turn."
        )
    if not _GOOD.met_by(draws):
        from plumbfit.sampler.sampling import warn_user

        warn_user(f"The draws behind this fit may be biased: {_diagnostics(draws)}.")
    return draws


def checked_draws(fit: Fitted, draws: xr.DataTree) -> xr.DataTree:
    """A copy of the draws under the fit's own names, if they are of its posterior."""
    _require_sampled(fit, "fit.with_draws()")
    if not isinstance(draws, xr.DataTree):
        raise InputError(
            f"fit.with_draws() takes what fit.sample() returns, not {type(draws).__name__}."
        )
    own = draws.drop_nodes("working", errors="ignore").copy()
    found = read_draws(fit.problem, draws)
    require_own(fit.problem, draws, found)
    working = [name for name in WORKING.values() if name in found]
    own["posterior"] = found.drop_vars(working)
    if working:
        own["working"] = found[working]
    return stamped(fit.problem, own)


def posterior_of(problem: Problem, draws: xr.DataTree) -> SampledPosterior:
    groups = (draws.children.get(name) for name in ("posterior", "working"))
    arrays = {str(k): x.to_numpy() for g in groups if g for k, x in g.data_vars.items()}
    return SampledPosterior.of(problem, arrays)


def noise_draws(fit: Fitted) -> xr.DataArray:
    if fit.exact or not fit.problem.needs_rows:
        raise InputError(
            "fit.noise_draws() needs a sampled fit in which each row has its own noise, "
            "such as one with nu= or log_sigma=."
        )
    rows = fit.problem.all_rows("fit.noise_draws()")
    assert isinstance(fit.posterior, SampledPosterior)
    values = fit.posterior.state.draw_noise(fit.problem, rows, np.random.default_rng(fit.seed))
    shape = (fit.own_draws["posterior"].sizes["chain"], -1, len(rows))
    coords = {"obs": np.asarray(rows.labels)}
    return xr.DataArray(values.reshape(shape), coords, ("chain", "draw", "obs"), "sigma")


def _require_sampled(fit: Fitted, purpose: str) -> None:
    if fit.exact:
        raise InputError(
            f"{purpose} is for fits with no closed form, and this one is exact. "
            "Use fit.draw() or fit.sample() for draws of it."
        )
