"""Figures of how far draws are from the exact posterior, in units of Monte Carlo error."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plumbfit.answers.fitted import Fitted
from plumbfit.arrays import Array
from plumbfit.design.rows import Points
from plumbfit.diagnose.residuals import sample
from plumbfit.reports import style
from plumbfit.reports.parameters import Parameters, sampled_posterior
from plumbfit.reports.predictors import Predictors
from plumbfit.reports.slices import Slice
from plumbfit.sampled.chains import mixing
from plumbfit.verdict import Verdict

_EDGES = {"lower": (0.025, ":"), "middle": (0.5, "-"), "upper": (0.975, "--")}


def plot_band_error(
    fit: Fitted, draws: Any, x: str | None = None, *, ax: Axes | None = None
) -> Figure:
    """The sampled 95% band of the curve less the exact one, in Monte Carlo standard errors."""
    most = 25 if fit.problem.design.curve and fit.posterior.size > 20_000 else 100
    ax, along, key = style.canvas(ax), Slice.along(Predictors(fit), x).coarse(most), {}
    style.chance(ax, 2)
    errors = band_errors(fit, draws, along.points, [p for p, _ in _EDGES.values()])
    for (label, (_, dashes)), z in zip(_EDGES.items(), errors, strict=True):
        (key[label],) = ax.plot(
            along.on_axis, z, "o" * bool(along.levels) + dashes, color=style.SAMPLED, lw=1
        )
    limit = max(4.0, 1.1 * float(np.abs(errors).max()))
    ax.set_ylim(-limit, limit)
    return along.finish(ax, key, "error / MCSE")


def band_errors(fit: Fitted, draws: Any, points: Points, probabilities: list[float]) -> Array:
    """How far each quantile of the sampled curve is above the exact one, in standard errors.

    It is read from the share of draws below the exact quantile, which needs no moments.
    """
    parameters, p = Parameters(fit, draws), np.array(probabilities)[:, None]
    chains = parameters.chains(next(iter(parameters.all))).shape
    curves = sampled_posterior(fit, draws)[0].state.curve(fit.problem, points).T
    exact = fit.exact_posterior("The error of a band").curve_at(points)
    below = (curves < exact.quantile(p)[..., None]).astype(np.float64)
    ess = mixing(below.reshape(-1, *chains)).ess.reshape(below.shape[:2])
    z = (p - below.mean(axis=2)) * np.sqrt(np.fmin(ess, below.shape[2]) / (p * (1 - p)))
    return np.where(exact.sd > 0, z, 0.0)


def plot_checks(verdict: Verdict, *, ax: Axes | None = None) -> Figure:
    """Each of a verdict's checks, as a share of the error at which it fails."""
    checks = verdict.checks
    groups = list(dict.fromkeys(checks["group"]))
    ax = style.canvas(ax, (5.0, 1.2 + 0.4 * len(groups)))
    share = (checks["z"].abs() / checks["limit"]).fillna(0).clip(upper=3).to_numpy()
    place = np.array([groups.index(group) for group in checks["group"]], dtype=np.float64)
    place += np.random.default_rng(0).uniform(-0.28, 0.28, len(place))
    shown = np.union1d(sample(len(share), 2000), np.argsort(-share)[:50])
    marks = style.dots(ax, share[shown], place[shown], style.SAMPLED)
    limit = ax.axvline(1, color=style.INK, linewidth=1)
    style.name_ticks(ax, "y", groups)
    ax.set(xlim=(-0.03, max(1.25, 1.05 * share.max())), ylim=(len(groups) - 0.5, -0.5))
    label = "error / limit" + " (cut at 3)" * bool(share.max() == 3)
    return style.finish(ax, label, key={"check": marks, "limit": limit})
