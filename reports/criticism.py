"""Figures of how well the model suits the data."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy import ndimage, special

from plumbfit.analytic.validate.leave_one_out import leave_one_out
from plumbfit.answers.fitted import Fitted
from plumbfit.answers.scores import loo_terms
from plumbfit.arrays import Array, check_count
from plumbfit.diagnose.residuals import sample
from plumbfit.errors import InputError
from plumbfit.reports import style
from plumbfit.reports.predictors import Predictors
from plumbfit.reports.slices import axis_label
from plumbfit.sampled.state import drawn

MOST_ROWS = 2500


def plot_residuals(fit: Fitted, x: str | None = None, *, ax: Axes | None = None) -> Figure:
    """Residuals in units of the noise, against the one predictor or else the fitted value."""
    ax, predictors = style.canvas(ax), Predictors(fit)
    residuals = predictors.residuals
    name = predictors.only_axis if x is None else predictors.chosen(x)
    shown = residuals.shown()
    if name is None or predictors.is_categorical(name):
        name, at = f"fitted {predictors.response}", residuals.fitted[shown]
    else:
        at = predictors.on_axis(name, predictors.frame[name].to_numpy()[shown])
    style.chance(ax, 2)
    style.dots(ax, at, residuals.z[shown])
    return style.finish(
        ax,
        axis_label(ax, predictors, name),
        "whitened residual" if fit.problem.coupling else "residual / noise",
    )


def plot_autocorrelation(fit: Fitted, *, ax: Axes | None = None) -> Figure:
    """The correlation of residuals some rows apart, in the order where neighbours have most."""
    ax, residuals = style.canvas(ax), Predictors(fit).residuals
    count = len(residuals.rows)
    lags = np.arange(1, min(max(count // 4, 2), 40) + 1)
    found = {}
    for how, order in (residuals.orders or {"in the order of the rows": np.arange(count)}).items():
        z = residuals.scores[order]
        found[how] = np.array([z[lag:] @ z[:-lag] for lag in lags]) / (z @ z or 1.0)
    how, limit = max(found, key=lambda how: abs(found[how][0])), 1.96 / count**0.5
    style.chance(ax, limit)
    ax.vlines(lags, 0, found[how], style.INK, linewidth=1.6)
    ax.set(xlim=(0, lags[-1] + 1), ylim=(min(-0.5, found[how].min() - 0.05), 1))
    ax.set_xticks(lags[(lags % (1 if len(lags) < 9 else 5 if len(lags) < 25 else 10)) == 0])
    return style.finish(ax, f"rows apart, {how}", "correlation")


def plot_replicates(
    fit: Fitted, count: int = 30, *, seed: int = 0, ax: Axes | None = None
) -> Figure:
    """A posterior predictive check: the density of y, and of data sets that the model simulates."""
    ax, label = style.canvas(ax), "whitened residual" if fit.problem.coupling else None
    observed_y, simulated = _replicates(fit, check_count("count", count), seed)
    # Each density is a fine histogram, smoothed by a Gaussian kernel.
    low, high = np.quantile(
        np.r_[observed_y, simulated.ravel()[:: max(count // 3, 1)]], [0.005, 0.995]
    )
    margin = 0.2 * (high - low) or 1.0
    edges = np.linspace(low - margin, high + margin, 151)
    bandwidth = 0.75 * (np.std(observed_y.clip(low, high)) or margin) * len(observed_y) ** -0.2
    width = bandwidth / (edges[1] - edges[0])
    counts = [np.diff(np.searchsorted(np.sort(y), edges)) for y in (observed_y, *simulated)]
    smooth = ndimage.gaussian_filter1d(np.array(counts, dtype=np.float64), width, mode="constant")
    centres, colour = (edges[1:] + edges[:-1]) / 2, style.colour_of(fit.exact)
    ax.plot(centres, smooth[1:].T, color=colour, alpha=0.25, linewidth=0.8, rasterized=True)
    (observed,) = ax.plot(centres, smooth[0], color=style.INK, linewidth=1.8)
    style.as_density(ax)
    key = {"data": observed, "simulated": Line2D([], [], color=colour, alpha=0.6)}
    return style.finish(ax, label or Predictors(fit).response, key=key)


def _replicates(fit: Fitted, count: int, seed: int) -> tuple[Array, Array]:
    """Some of y, and simulations of it. Under coupled noise, the same for whitened residuals."""
    rng, problem, residuals = np.random.default_rng(seed), fit.problem, Predictors(fit).residuals
    some = sample(len(residuals.rows), MOST_ROWS)
    if problem.coupling:
        return residuals.z[some], rng.standard_normal((count, len(some)))
    rows, state = residuals.rows[some], drawn(problem, fit.posterior, count, rng)
    noise = state.draw_noise(problem, rows, rng)
    return rows.y, state.curve(problem, rows) + noise * rng.standard_normal(noise.shape)


def plot_loo_pit(fit: Fitted, *, ax: Axes | None = None) -> Figure:
    """Where each row falls in its prediction from the others, against an even spread."""
    ax, (pit, method) = style.canvas(ax), loo_pit(fit)
    p = np.linspace(0, 1, 201)
    excess = np.searchsorted(np.sort(pit), p, side="right") / len(pit) - p
    # The Dvoretzky-Kiefer-Wolfowitz bound, with Stephens's correction for few rows.
    limit = special.kolmogi(0.05) / (len(pit) ** 0.5 + 0.12 + 0.11 / len(pit) ** 0.5)
    chance = style.band(ax, p, -np.minimum(limit, p), np.minimum(limit, 1 - p), style.FAINT, 0.5)
    style.rule(ax)
    (line,) = ax.plot(p, excess, color=style.colour_of(fit.exact), linewidth=1.4)
    key = {method: line, "chance, 95%": chance}
    return style.finish(ax, "LOO-PIT", "excess share of rows", key=key)


def loo_pit(fit: Fitted) -> tuple[Array, str]:
    """The LOO-PIT of all the rows or of a sample of them, and how it was found."""
    residuals = Predictors(fit).residuals
    which = sample(len(residuals.rows), MOST_ROWS)
    if fit.exact:
        pit, method = leave_one_out(fit.exact_posterior("LOO-PIT"), which).pit, "exact"
    elif len(residuals.rows) <= 600 and fit.problem.has_all_rows:
        pit, method = loo_terms(fit).pit, "PSIS"
    else:
        left = np.maximum(1 - residuals.leverage(which), 1e-12)
        pit, method = special.ndtr(residuals.scores[which] / np.sqrt(left)), "approximate"
    if np.isnan(pit).all():
        raise InputError("No row of this fit can be predicted from the others.")
    return pit[~np.isnan(pit)], method


def plot_influence(fit: Fitted, *, ax: Axes | None = None) -> Figure:
    """Each row's leverage and residual, with the three that move the fit most named."""
    ax, residuals = style.canvas(ax), Predictors(fit).residuals
    shown = residuals.shown()
    h = residuals.leverage(shown)
    left = np.maximum(1 - h, 1e-9)
    z = residuals.scores[shown] / np.sqrt(left)
    style.rule(ax)
    style.dots(ax, h, z)
    top = np.argsort(-(z**2) * h / left)[:3]  # By Cook's distance.
    names = residuals.labels(shown[top])
    entries = {
        f"row {name}": ax.plot(h[i], z[i], marker, color=style.FLAGGED, ms=7, mfc="none")[0]
        for name, i, marker in zip(names, top, "os^", strict=False)
    }
    ax.set_xlim(0, 1.08 * h.max() or 1)
    ax.margins(y=0.08)
    return style.finish(ax, "leverage", "studentised residual", key=entries)
