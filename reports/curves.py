"""Figures in the space of the data: the curve, its bands, and curves drawn at random."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plumbfit.analytic.predict.bands import tails
from plumbfit.answers.fitted import Fitted
from plumbfit.arrays import as_vector
from plumbfit.diagnose.linearised import mean_curve
from plumbfit.errors import InputError
from plumbfit.reports import style
from plumbfit.reports.parameters import random_draws, sampled_posterior
from plumbfit.reports.predictors import Predictors
from plumbfit.reports.slices import Slice, level_name
from plumbfit.reports.weights import plot_weights
from plumbfit.spec import ErrorsInX

MOST_EFFECTS = 9


def plot_fit(
    fit: Fitted,
    x: Any = None,
    draws: Any = None,
    *,
    over: Any = None,
    prob: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """The figure that suits the fit best. `Fit.plot` says which that is."""
    predictors = Predictors(fit)
    has_data = fit.problem.rows is not None and predictors.names
    if x is not None or over is not None or (has_data and predictors.only_axis):
        return plot_curve(fit, x, draws, over=over, prob=prob, ax=ax)
    if not has_data:
        return plot_weights(fit, prob=prob, ax=ax)
    if ax is not None or fit.problem.design.formula is None:
        return plot_observed(fit, ax=ax)
    return plot_effects(fit, draws, prob=prob)


def plot_curve(
    fit: Fitted,
    x: Any = None,
    draws: Any = None,
    *,
    over: Any = None,
    prob: float = 0.95,
    legend: bool = True,
    ax: Axes | None = None,
) -> Figure:
    """The data, the mean curve, and the bands of the curve and of a new reading.

    Args:
        x: A predictor; by default the one that moves the curve most. Any others are held at
            typical values, and the rows are moved to match. Or a value for each fitted row.
        draws: Draws whose bands are to be laid over the exact ones.
        over: The two ends of the range to draw, which may go beyond the data.
    """
    ax, predictors = style.canvas(ax, style.WIDE), Predictors(fit)
    tails(prob)  # Refuses a bad prob= before any work.
    if x is not None and not isinstance(x, str):
        return _through_rows(ax, predictors, x, prob)
    name = predictors.chosen(x)
    group = predictors.group(name) if fit.problem.rows is not None else None
    key, overlay = {}, {}
    for k, held in enumerate([{group: at} for at in predictors.levels(group)] if group else [{}]):
        along = Slice.along(predictors, name, over, held)
        colour = style.GROUPS[k] if group else style.colour_of(fit.exact)
        marks = _draw_rows(ax, along, colour if group else style.INK, style.MARKERS[k])
        bands = _draw_bands(ax, along, colour, prob)
        if group:
            _, curve_band = bands.values()
            key[f"{group} = {level_name(held[group])}"] = (curve_band, *marks.values())
        else:
            key |= marks | bands
        if draws is not None and fit.exact:
            overlay["sampled"] = _draw_sampled(ax, along, draws, prob)
    return along.finish(ax, key | overlay if legend else {})


def plot_effects(fit: Fitted, draws: Any = None, *, prob: float = 0.95) -> Figure:
    """`plot_curve` for each of the nine predictors that move the curve most."""
    names = Predictors(fit).by_effect[:MOST_EFFECTS]
    for name, ax in zip(names, style.panels(len(names)), strict=True):
        figure = plot_curve(fit, name, draws, prob=prob, legend=name == names[0], ax=ax)
    return figure


def plot_observed(fit: Fitted, *, ax: Axes | None = None) -> Figure:
    """Each row's response against its fitted value."""
    ax, predictors = style.canvas(ax), Predictors(fit)
    residuals, y = predictors.residuals, predictors.response
    shown = residuals.shown()
    fitted = residuals.fitted[shown]
    marks, ends = style.dots(ax, fitted, residuals.rows.y[shown]), [fitted.min(), fitted.max()]
    (line,) = ax.plot(ends, ends, color=style.colour_of(fit.exact), linewidth=1.5)
    return style.finish(ax, f"fitted {y}", y, key={"data": marks, "perfect fit": line})


def plot_lines(
    fit: Fitted,
    count: int = 20,
    group: Literal["posterior", "prior"] = "posterior",
    *,
    x: str | None = None,
    over: Any = None,
    seed: int = 0,
    legend: bool = True,
    ax: Axes | None = None,
) -> Figure:
    """Curves drawn at random from the posterior, over the data, or from the prior."""
    ax, draws = style.canvas(ax), random_draws(fit, count, group, seed)
    along = Slice.along(Predictors(fit), x, over, draws=draws)
    colour = style.PRIOR if group == "prior" else style.colour_of(fit.exact)
    key = {} if group == "prior" else _draw_rows(ax, along)
    curves, opacity = draws.curve(fit.problem, along.points).T, min(0.7, 2.5 / count**0.5)
    lines = ax.plot(along.on_axis, curves, color=colour, alpha=opacity, linewidth=0.9, zorder=1)
    return along.finish(ax, key | {f"from the {group}": lines[0]} if legend else {})


def plot_band_terms(
    fit: Fitted,
    x: str | None = None,
    *,
    over: Any = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Figure:
    """The sd of a new reading, and its two terms: sd² = noise² + weights²."""
    ax, predictors = style.canvas(ax), Predictors(fit)
    along = Slice.along(predictors, x, over)
    found, key = along.bands(fit.posterior, 0.95), {}
    for label, name, colour, dashes in (
        ("new reading", "sd", style.INK, "-"),
        ("noise term", "noise_sd", style.MUTED, ":"),
        (
            "curve term" if fit.problem.curve_keys else "weight term",
            "curve_sd",
            style.colour_of(fit.exact),
            "-",
        ),
    ):
        if np.isfinite(found[name]).any():
            (key[label],) = ax.plot(along.on_axis, found[name], dashes, color=colour, linewidth=1.5)
    if not key:
        raise InputError("The predictions of this fit have no finite sd to plot.")
    if fit.problem.rows is not None and not along.levels:
        rug = predictors.on_axis(along.name, predictors.frame[along.name].iloc[:500])
        (key["data"],) = ax.plot(rug, np.zeros(len(rug)), "|", color=style.INK, clip_on=False)
    ax.set_ylim(bottom=0)
    return along.finish(ax, key if legend else {}, f"sd of {predictors.response}")


def _through_rows(ax: Axes, predictors: Predictors, x: Any, prob: float) -> Figure:
    """Against a value for each row, such as the x from which a design matrix was made."""
    fit, name = predictors.fit, str(getattr(x, "name", None) or "x")
    rows = fit.problem.all_rows("Plotting against a value for each row")
    values, shown = as_vector(x, "x=", len(rows)), predictors.residuals.shown()
    shown = shown[np.argsort(values[shown])]
    label = fit.problem.design.with_unit(name)
    along = Slice(predictors, label, values[shown], rows[shown], values[shown])
    bands = _draw_bands(ax, along, style.colour_of(fit.exact), prob)
    key = {"data": style.dots(ax, along.x, rows.y[shown])} | bands
    return style.finish(ax, along.name, predictors.response, key=key)


def _draw_rows(
    ax: Axes, along: Slice, colour: str = style.INK, marker: str = "o"
) -> dict[str, Any]:
    """Each row at its residual from the curve shown: at y itself, if nothing else is held fixed."""
    predictors, fit = along.predictors, along.predictors.fit
    if fit.problem.rows is None:
        return {}
    residuals, is_adjusted = predictors.residuals, len(predictors.names) > 1 + len(along.held)
    shown = residuals.shown(1000 if is_adjusted else 2500)
    frame = predictors.frame.iloc[shown]
    column = frame[along.name]
    kept = column.isin(along.levels) if along.levels else column.between(along.x[0], along.x[-1])
    for name, level in along.held.items():
        kept &= frame[name] == level
    shown, x = shown[kept.to_numpy()], column[kept].to_numpy()
    y, err = residuals.rows.y[shown], residuals.rows.err
    if is_adjusted and len(x):
        there = mean_curve(fit.problem, fit.posterior, predictors.at({along.name: x}))
        y = y - residuals.fitted[shown] + there
    if along.levels:
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
        x = np.array([along.levels.index(level) for level in x]) + jitter
    x = predictors.on_axis(along.name, x)
    look: dict[str, Any] = {"alpha": 0.6 if len(y) < 100 else 0.2, "rasterized": len(y) > 300}
    if err is not None:
        ax.vlines(x, y - err[shown], y + err[shown], colour, linewidth=0.8, zorder=1.8, **look)
    if (in_x := fit.problem.component(ErrorsInX)) and in_x.term == along.name:
        x_err, measured = residuals.rows.extras["x_err"][shown], column[kept].to_numpy()
        left, right = (predictors.on_axis(along.name, measured + side * x_err) for side in (-1, 1))
        ax.hlines(y, left, right, colour, linewidth=0.8, zorder=1.8, **look)
    label = "adjusted data" if is_adjusted else "data"
    label += " (sample)" * (len(frame) < fit.problem.summary.n)
    return {label: style.dots(ax, x, y, colour, marker)}


def _draw_bands(ax: Axes, along: Slice, colour: str, prob: float) -> dict[str, Any]:
    """The mean and the curve's band; and a new reading's, unless each group has its own curve."""
    fit, share = along.predictors.fit, f"{100 * prob:g}%"
    x, found = along.as_lines(along.bands(fit.posterior, prob))
    (mean,) = ax.plot(x, found["mean"], color=colour, lw=1.6 if len(x) < 1000 else 0.9, zorder=3)
    curve = style.band(ax, x, found["curve_lower"], found["curve_upper"], colour, 0.3)
    key = {"mean" if fit.exact else "sampled mean": mean, f"curve, {share}": curve}
    if not along.held and np.isfinite(found["lower"]).any():
        is_scatter = along.points.err is None and fit.problem.noise.has_error_bars
        label = f"{'scatter' if is_scatter else 'new reading'}, {share}"
        key[label] = style.band(ax, x, found["lower"], found["upper"], colour, 0.13)
        if along.follows_the_rows:
            ax.plot(x, found["reading_mean"], color=colour, lw=0.6, alpha=0.7, zorder=2.2)
    return key


def _draw_sampled(ax: Axes, along: Slice, draws: Any, prob: float) -> Any:
    """The edges of the same bands, from draws."""
    posterior, has_noise = sampled_posterior(along.predictors.fit, draws)
    has_noise &= not along.follows_the_rows
    x, found = along.as_lines(along.bands(posterior, prob))
    names = ["curve_lower", "curve_upper"] + ["lower", "upper"] * (has_noise and not along.held)
    edges, width = np.transpose([found[name] for name in names]), 0.9 if len(x) < 1000 else 0.45
    return ax.plot(x, edges, linestyle=(0, (4, 3)), color=style.SAMPLED, lw=width, zorder=2.5)[0]
