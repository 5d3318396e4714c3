"""What a summary does not say of a curve's unknowns: modes, order, and where ranges matter."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from plumbfit.analytic import Marginals
from plumbfit.analytic.nonlinear.modes import Modes
from plumbfit.analytic.nonlinear.posterior import CurvePosterior
from plumbfit.answers.fitted import Fitted
from plumbfit.answers.summary import summary
from plumbfit.digits import number
from plumbfit.errors import InputError, listing
from plumbfit.search import Minima
from plumbfit.spec import Nonlinear
from plumbfit.spec.following import least_needed

# A mode is listed from this probability.
LEAST_MODE = 1e-3
# An end of a range shapes the answer if the density there is this share of a typical one. For a
# Gaussian, the end is then within 2.8 sds.
_SHAPING = 0.01
# An sd is remarked on from this many widths of the 95% interval. That of a Gaussian is 0.26.
_WIDE = 1.0


def modes(fit: Fitted) -> pd.DataFrame:
    """See `Fit.modes`."""
    curve = fit.problem.design.curve
    if curve is None or not curve.unknowns:
        raise InputError("fit.modes() needs a fit with unknown=.")
    posterior = fit.exact_posterior("fit.modes()")
    assert isinstance(posterior, CurvePosterior)
    found = Modes.of(posterior.lattice, LEAST_MODE)
    columns = {"probability": found.probability}
    for k, name in enumerate(curve.unknowns):
        columns |= {name: found.mean[:, k], f"{name}_sd": found.sd[:, k]}
        if k in found.gaps:
            columns |= dict(zip((f"{name}_from", f"{name}_to"), found.gaps[k], strict=True))
    return pd.DataFrame(columns, pd.RangeIndex(1, len(found.probability) + 1, name="mode"))


def cautions(fit: Fitted) -> tuple[str, ...]:
    """Sentences that a reader of the summary needs. A linear model has none."""
    problem, component = fit.problem, fit.problem.component(Nonlinear)
    if component is None or problem.design.curve is None:
        return ()
    names, found = problem.design.curve.unknowns, list[str]()
    for chain in component.order:
        order = " < ".join(names[k] for k in chain)
        found.append(
            f"The curve is the same if unknowns change places, so they are kept in order: {order}."
        )
    for key, name in zip(problem.curve_keys, names, strict=True):
        marginal, ends = (
            fit.posterior.hyperparameters[key].marginals,
            problem.parameters[key].support,
        )
        found += _at_the_ends(name, marginal, ends) if ends else ()
    found += _undefined(problem.minima)
    if isinstance(posterior := fit.posterior, CurvePosterior):
        found += _of_the_exact(fit, posterior)
    return tuple(found)


def _at_the_ends(name: str, marginal: Marginals, ends: tuple[float, float]) -> Iterator[str]:
    """The density near an end is set against that in the fifth of the posterior nearest to it."""
    inner = marginal.quantile(np.array([[0.2], [0.8]])).ravel()
    closeness = np.array([[1 / 20], [1 / 2000]])  # A mode can lie near an end and clear of it.
    below = marginal.cdf((ends + (inner - ends) * closeness).reshape(-1, 1)).reshape(2, 2)
    shares = (np.abs(below - [0, 1]) / closeness / 0.2).min(axis=0)
    if sides := [
        f"{end:g}" for end, share in zip(ends, shares, strict=True) if share > 5 * _SHAPING
    ]:
        which = "both ends" if len(sides) > 1 else "the end"
        yield (
            f"The posterior of {name} runs into {which} of its range, at {' and '.join(sides)}, so "
            "the range shapes the answer. Widen it, unless it is what you know."
        )


def _undefined(minima: Minima) -> Iterator[str]:
    """Where the search met a curve that is not finite."""
    names, is_bad = minima.profile.curve.unknowns, np.isinf(minima.tried.rss)
    ends = minima.profile.ranges.ends
    is_end = (minima.tried.x[:, None] == ends).any(axis=(1, 2))  # A range may start at a pole.
    if not (is_bad & ~is_end).any():
        return
    theta = minima.profile.ranges.theta(minima.tried.x)
    order = np.argsort(theta[:, 0]) if len(names) == 1 else np.flatnonzero(is_bad)
    runs = np.split(order, np.flatnonzero(np.diff(is_bad[order])) + 1)
    places = [
        " and ".join(_span(name, values) for name, values in zip(names, theta[run].T, strict=True))
        for run in runs
        if is_bad[run[0]]
    ]
    where = ", and ".join(places[:3]) + ", among others" * (len(places) > 3)
    some = "" if len(names) == 1 else "some of "
    yield f"The curve is not finite at some row for {some}{where}. Those values are ruled out."


def _span(name: str, values: np.ndarray) -> str:
    low, high = number(values.min()), number(values.max())
    return f"{name} = {low}" if low == high else f"{name} from about {low} to {high}"


def _of_the_exact(fit: Fitted, posterior: CurvePosterior) -> Iterator[str]:
    basis = fit.problem.basis
    is_heavy = basis.to_named[:, posterior.integral.heavy].any(axis=1)
    if heavy := [term for term, flag in zip(basis.terms, is_heavy, strict=True) if flag]:
        yield (
            f"Where columns of the curve coincide or vanish, {listing(heavy, 6)} can be of any "
            "size. The intervals hold, but the table has inf for the sd and the median for the "
            "mean. Narrower ranges, or a Normal prior, would give those."
        )
    table, own = summary(fit, 0.95), len(basis) + len(fit.problem.curve_keys)
    is_wide = np.isfinite(table["sd"]) & (table["sd"] > _WIDE * (table["upper"] - table["lower"]))
    if wide := list(table.index[:own][is_wide[:own]]):
        yield (
            f"The sd of {listing(wide, 6)} comes from a long, thin tail, which can pull the mean "
            "far out too. The interval says more than either."
        )
    if _floor_shapes(fit, posterior):
        yield (
            "Toward the edge of this posterior the weights must grow very large, and it is the "
            "default prior's limit on them, not the rows, that bounds the unknowns there. Narrow "
            "the ranges to what you know, or give the weights a Normal prior."
        )
    least = posterior.integrand.reducer.least_rss
    if (
        not fit.problem.noise_is_known
        and fit.problem.summary.unweighted.least_squares.rss < 1e4 * least
    ):
        yield (
            "The curve fits to ten digits or so, which is as finely as the noise is resolved: the "
            "sds and sigma are upper bounds."
        )


def _floor_shapes(fit: Fitted, posterior: CurvePosterior) -> bool:
    """Whether it reaches weights that the rows need, at more of the posterior than a tail holds."""
    problem, lattice = fit.problem, posterior.lattice
    owner = posterior.integrand.component
    if not owner.width:
        return False
    count = int(np.clip(2e6 / problem.summary.n, 20, 200))
    some = np.searchsorted(lattice.mass.cumsum(), (np.arange(count) + 0.5) / count)
    theta = posterior.integrand.reducer.values(
        posterior.integrand.theta(lattice.values.outer[some])
    )
    least = least_needed(problem.minima, theta, problem.prior)
    return bool(np.mean(least < 2 * owner.floor * owner.width) > 0.02)
