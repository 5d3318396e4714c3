"""Figures in the space of the data: the curve, its bands, and curves drawn at random."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plumbfit.analytic.predict.bands import tails
from plumbfit.arrays import Array, as_vector
from plumbfit.diagnose.residuals import Residuals
from plumbfit.errors import InputError
from plumbfit.reports import style
from plumbfit.reports.parameters import sampled_posterior, working_draws
from plumbfit.reports.predictors import Predictors
from plumbfit.reports.slices import Slice
from plumbfit.reports.ticks import use_date_ticks
from plumbfit.reports.weights import plot_weights

if TYPE_CHECKING:
    from plumbfit.fitting import Fit

MOST_EFFECTS = 9


def plot_fit(
    fit: "Fit",
    x: Any = None,
    draws: Any = None,
    *,
    over: Any = None,
    prob: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """The figure that suits the fit best. `Fit.plot` says which that is."""
    predictors = Predictors(fit.problem)
    if x is not None or over is not None:
        return plot_curve(fit, x, draws, over=over, prob=prob, ax=ax)
    if fit.problem.rows is None or not predictors.names:
        return plot_weights(fit, prob=prob, ax=ax)
    if only_axis(predictors):
        return plot_curve(fit, None, draws, prob=prob, ax=ax)
    if ax is not None or fit.problem.design.formula is None:
        return plot_observed(fit, ax=ax)
    return plot_effects(fit, draws, prob=prob)


def plot_curve(
    fit: "Fit",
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
    ax, predictors = style.canvas(ax, style.WIDE), Predictors(fit.problem)
    tails(prob)
    if x is not None and not isinstance(x, str):
        return _through_rows(fit, x, prob, ax)
    name = chosen_predictor(fit, predictors, x)
    group = _group(predictors, name) if fit.problem.rows is not None else None
    entries, overlay = {}, {}
    for k, level in enumerate(predictors.levels(group) if group else [None]):
        held = {group: level} if group else {}
        cut = Slice.along(predictors, name, fit.posterior.mean, over, held)
        colour = style.GROUPS[k] if group else style.colour_of(fit.exact)
        marks = _draw_rows(ax, fit, predictors, cut, held, colour if group else style.INK, k)
        at = predictors.on_axis(name, cut.x)
        parts = _draw_bands(ax, at, cut.bands(fit.posterior, prob), colour, cut, not group)
        if group:
            entries[f"{group} = {_level(level)}"] = (parts["curve"], *marks.values())
        else:
            entries |= marks | _labelled(parts, fit, prob)
        if draws is not None and fit.exact:
            overlay["sampled"] = _draw_sampled(ax, at, fit, cut, draws, prob, not group)
    style.key(ax, entries | overlay if legend else {})
    return finish_along(ax, fit, cut.name, cut.levels)


def plot_effects(fit: "Fit", draws: Any = None, *, prob: float = 0.95) -> Figure:
    """`plot_curve` for each of the nine predictors that move the curve most."""
    names = Predictors(fit.problem).by_effect(fit.posterior.mean)[:MOST_EFFECTS]
    if not names:
        raise InputError("This model has no predictor to plot against.")
    for name, ax in zip(names, style.panels(len(names)), strict=True):
        figure = plot_curve(fit, name, draws, prob=prob, legend=name == names[0], ax=ax)
    return figure


def plot_observed(fit: "Fit", *, ax: Axes | None = None) -> Figure:
    """Each row's response against its fitted value."""
    ax = style.canvas(ax)
    residuals = Residuals(fit.problem, fit.posterior, Predictors(fit.problem).rows)
    shown, name = residuals.shown(), _response(fit)
    fitted = residuals.fitted[shown]
    marks = style.dots(ax, fitted, residuals.rows.y[shown])
    (line,) = ax.plot(
        *[[fitted.min(), fitted.max()]] * 2, color=style.colour_of(fit.exact), linewidth=1.5
    )
    style.key(ax, {"data": marks, "perfect fit": line})
    return style.finish(ax, f"fitted {name}", name)


def plot_lines(
    fit: "Fit",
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
    ax, predictors = style.canvas(ax), Predictors(fit.problem)
    v = working_draws(fit, count, group, seed)
    cut = Slice.along(predictors, chosen_predictor(fit, predictors, x), v[0], over)
    colour = style.PRIOR if group == "prior" else style.colour_of(fit.exact)
    entries = {} if group == "prior" else _draw_rows(ax, fit, predictors, cut, {}, style.INK, 0)
    at, opacity = predictors.on_axis(cut.name, cut.x), min(0.7, 2.5 / count**0.5)
    lines = ax.plot(at, cut.points.phi @ v.T, color=colour, alpha=opacity, linewidth=0.9, zorder=1)
    style.key(ax, entries | {f"from the {group}": lines[0]} if legend else {})
    return finish_along(ax, fit, cut.name, cut.levels)


def plot_band_terms(
    fit: "Fit",
    x: str | None = None,
    *,
    over: Any = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Figure:
    """The sd of a new reading, and its two terms: sd² = noise² + weights²."""
    ax, predictors = style.canvas(ax), Predictors(fit.problem)
    cut = Slice.along(predictors, chosen_predictor(fit, predictors, x), fit.posterior.mean, over)
    found, at, entries = cut.bands(fit.posterior, 0.95), predictors.on_axis(cut.name, cut.x), {}
    for label, name, colour, dashes in (
        ("new reading", "sd", style.INK, "-"),
        ("noise term", "noise_sd", style.MUTED, ":"),
        ("weight term", "curve_sd", style.colour_of(fit.exact), "-"),
    ):
        if np.isfinite(found[name]).any():
            (entries[label],) = ax.plot(at, found[name], dashes, color=colour, linewidth=1.5)
    if not entries:
        raise InputError("The predictions of this fit have no finite sd to plot.")
    if fit.problem.rows is not None and not cut.levels:
        rug = predictors.on_axis(cut.name, predictors.frame[cut.name].iloc[:500])
        (entries["data"],) = ax.plot(rug, np.zeros(len(rug)), "|", color=style.INK, clip_on=False)
    ax.set_ylim(bottom=0)
    style.key(ax, entries if legend else {})
    return finish_along(ax, fit, cut.name, cut.levels, f"sd of {_response(fit)}")


def only_axis(predictors: Predictors) -> str | None:
    """The predictor against which the whole model can be drawn, if there is one."""
    names = predictors.names
    return next((name for name in names if len(names) == 1 or _group(predictors, name)), None)


def _group(predictors: Predictors, name: str) -> str | None:
    """The only other predictor, if it has few enough levels for each to get a curve."""
    others = [other for other in predictors.names if other != name]
    if len(others) != 1 or predictors.is_categorical(name):
        return None
    few = predictors.is_categorical(others[0]) and len(predictors.levels(others[0])) <= 6
    return others[0] if few else None


def chosen_predictor(fit: "Fit", predictors: Predictors, x: str | None) -> str:
    if x is not None:
        return predictors.checked(x)
    if not predictors.names:
        raise InputError("This model has no predictor to plot against.")
    return only_axis(predictors) or predictors.by_effect(fit.posterior.mean)[0]


def _through_rows(fit: "Fit", x: Any, prob: float, ax: Axes) -> Figure:
    """Against a value for each row, such as the x from which a design matrix was made."""
    rows = fit.problem.all_rows("Plotting against a value for each row")
    values = as_vector(x, "x=", len(rows))
    shown = Residuals(fit.problem, fit.posterior, rows).shown()
    shown = shown[np.argsort(values[shown])]
    cut = Slice(str(getattr(x, "name", None) or "x"), values[shown], rows[shown])
    parts = _draw_bands(
        ax, cut.x, cut.bands(fit.posterior, prob), style.colour_of(fit.exact), cut, True
    )
    marks = style.dots(ax, cut.x, rows.y[shown])
    style.key(ax, {"data": marks} | _labelled(parts, fit, prob))
    return style.finish(ax, fit.problem.design.with_unit(cut.name), _response(fit))


def _draw_rows(
    ax: Axes,
    fit: "Fit",
    predictors: Predictors,
    cut: Slice,
    held: dict[str, Any],
    colour: str,
    marker: int,
) -> dict[str, Any]:
    """Each row at its residual from the curve shown: at y itself, if nothing else is held fixed."""
    if fit.problem.rows is None:
        return {}
    residuals = Residuals(fit.problem, fit.posterior, fit.problem.rows)
    moved = len(predictors.names) > 1 + len(held)
    shown = residuals.shown(1000 if moved else 2500)
    frame = predictors.frame.iloc[shown]
    column = frame[cut.name]
    kept = column.isin(cut.levels) if cut.levels else column.between(cut.x[0], cut.x[-1])
    for name, level in held.items():
        kept &= frame[name] == level
    shown, x = shown[kept.to_numpy()], column[kept].to_numpy()
    y, err = residuals.rows.y[shown], residuals.rows.err
    if moved and len(x):
        y = y - residuals.fitted[shown] + predictors.at({cut.name: x}).phi @ fit.posterior.mean
    if cut.levels:
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
        x = np.array([cut.levels.index(level) for level in x]) + jitter
    x = predictors.on_axis(cut.name, x)
    if err is not None:
        faint: dict[str, Any] = {
            "alpha": 0.6 if len(y) < 100 else 0.2,
            "rasterized": len(y) > 300,
            "zorder": 1.8,
        }
        ax.vlines(x, y - err[shown], y + err[shown], colour, linewidth=0.8, **faint)
    label = "adjusted data" if moved else "data"
    sampled = len(residuals.rows) < fit.n or len(frame) < fit.n
    return {label + " (sample)" * sampled: style.dots(ax, x, y, colour, style.MARKERS[marker])}


def _draw_bands(
    ax: Axes, x: Any, found: dict[str, Array], colour: str, cut: Slice, reading: bool
) -> dict[str, Any]:
    if cut.levels:
        x, found = _as_steps(x), {name: _stepped(values) for name, values in found.items()}
    width = 1.6 if len(x) < 1000 else 0.9
    parts = {
        "mean": ax.plot(x, found["mean"], color=colour, linewidth=width, zorder=3)[0],
        "curve": style.band(ax, x, found["curve_lower"], found["curve_upper"], colour, 0.3),
    }
    if reading and np.isfinite(found["lower"]).any():
        parts["new reading"] = style.band(ax, x, found["lower"], found["upper"], colour, 0.13)
    return parts


def _draw_sampled(
    ax: Axes, x: Any, fit: "Fit", cut: Slice, draws: Any, prob: float, reading: bool
) -> Any:
    posterior, has_noise = sampled_posterior(fit, draws)
    found = cut.bands(posterior, prob)
    names = ["curve_lower", "curve_upper", *(["lower", "upper"] if reading and has_noise else [])]
    edges = [_stepped(found[name]) if cut.levels else found[name] for name in names]
    look: dict[str, Any] = {
        "color": style.SAMPLED,
        "linewidth": 0.9 if len(x) < 1000 else 0.45,
        "zorder": 2.5,
    }
    at = _as_steps(x) if cut.levels else x
    return ax.plot(at, np.transpose(edges), linestyle=(0, (4, 3)), **look)[0]


def _as_steps(x: Array) -> Array:
    """Each level as a short run, with a gap before the next."""
    return (x[:, None] + [-0.35, 0.35, np.nan]).ravel()


def _stepped(values: Array) -> Array:
    return np.repeat(values, 3)


def finish_along(
    ax: Axes, fit: "Fit", name: str, levels: Sequence[Any] = (), y: str = ""
) -> Figure:
    """Label axes that run along a predictor; by default, against the response."""
    clock = fit.problem.design.dates.get(name)
    if levels:
        style.name_ticks(ax, "x", [_level(level) for level in levels])
        if Predictors(fit.problem).frame[name].nunique() > len(levels):
            name = f"{name} (the {len(levels)} most common)"
    elif clock and clock.origin:
        use_date_ticks(ax)
    elif clock:
        name = f"{name} ({clock})"
    return style.finish(ax, fit.problem.design.with_unit(name), y or _response(fit))


def _response(fit: "Fit") -> str:
    return fit.problem.design.with_unit(fit.problem.design.response_name)


def _labelled(parts: dict[str, Any], fit: "Fit", prob: float) -> dict[str, Any]:
    mean = "mean" if fit.exact else "sampled mean"
    return {mean if name == "mean" else f"{name}, {100 * prob:g}%": parts[name] for name in parts}


def _level(level: Any) -> str:
    return f"{level:g}" if isinstance(level, float) else str(level)
