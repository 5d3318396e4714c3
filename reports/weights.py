"""Figures of one unknown at a time: intervals, marginals, and the prior against the posterior."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from plumbfit.analytic.hyperpriors import Link, coordinate_prior
from plumbfit.analytic.nonlinear.marginals import Histogram
from plumbfit.analytic.predict.bands import tails
from plumbfit.answers.fitted import Fitted
from plumbfit.arrays import Array
from plumbfit.digits import number, to_resolution
from plumbfit.errors import InputError
from plumbfit.reports import style
from plumbfit.reports.parameters import Parameter, Parameters, prior_curve
from plumbfit.reports.windows import Windows
from plumbfit.sampled.tails import nearest_exact
from plumbfit.spec import Prior, Problem, Unknown

MOST_NAMED = 30
_SHOWN = np.array([[0.001], [0.025], [0.975], [0.999]])


def plot_weights(fit: Fitted, *, prob: float = 0.95, ax: Axes | None = None) -> Figure:
    """The mean and the interval of each weight: by name, or by position if there are many."""
    if not fit.terms:
        raise InputError("This curve has no weights. For its unknowns, use plot_marginal.")
    count, colour = len(fit.terms), style.colour_of(fit.exact)
    weights, at = fit.posterior.curve(fit.problem.basis.to_named), np.arange(count)
    (low, high), label = weights.quantile(tails(prob)), f"weight, with its {100 * prob:g}% interval"
    if count > MOST_NAMED:
        ax = style.canvas(ax, style.WIDE)
        ax.vlines(at, low, high, colour, alpha=0.4, linewidth=1, rasterized=count > 500)
        style.dots(ax, at, weights.mean, colour)
        style.rule(ax)
        return style.finish(ax, "position of the term", label)
    ax = style.canvas(ax, (5.0, 0.9 + 0.3 * count))
    ax.axvline(0, color=style.MUTED, linewidth=0.7)
    ax.hlines(at, low, high, colour, alpha=0.6, linewidth=2)
    ax.plot(weights.mean, at, "o", color=colour, markersize=4)
    style.name_ticks(ax, "y", fit.terms, most=26)
    ax.set_ylim(count - 0.5, -0.5)
    return style.finish(ax, label)


def plot_marginal(
    fit: Fitted, name: str, draws: Any = None, *, legend: bool = True, ax: Axes | None = None
) -> Figure:
    """The exact density of a weight or hyperparameter, under a histogram of any draws of it.

    The ticks mark the 95% interval. One that spans decades is drawn on a log scale. Between
    narrow modes the axis is broken, and the area and the label of each give its probability.
    """
    ax, parameters = style.canvas(ax, style.PANEL), Parameters(fit, draws)
    sampled = parameters.chains(name).ravel() if parameters.has_draws(name) else None
    if windows := parameters.windows(name):
        key = _in_windows(ax, parameters, name, windows)
        return _finish_density(ax, name, key if legend else {})
    ends = _quantiles(parameters, name)
    reach = ends[:0] if sampled is None else np.quantile(sampled, [0.005, 0.995])
    x, logs = _abscissae(ends, reach, parameters[name].positive)
    entries: dict[str, Any] = {}
    if fit.exact:
        entries["exact"] = _filled(ax, *_exact_density(parameters, name, x, logs), style.EXACT)
    if sampled is not None:
        edges, height = _histogram(sampled, x, logs)
        entries["sampled"] = _stairs(ax, edges, height, fit.exact)
    _mark_interval(ax, x, ends, logs)
    return _finish_density(ax, name, entries if legend else {})


def plot_prior(fit: Fitted, name: str, *, legend: bool = True, ax: Axes | None = None) -> Figure:
    """The prior and the posterior of one unknown, each scaled to the same height."""
    ax, parameters = style.canvas(ax, style.PANEL), Parameters(fit)
    parameter, ends = parameters[name], _quantiles(parameters, name)
    reach = _prior_reach(fit.problem, parameter, ends)
    x, logs = _abscissae(ends, reach, parameter.positive)
    if fit.exact:
        at, height = _exact_density(parameters, name, x, logs)
    else:
        edges, height = _histogram(parameters.chains(name).ravel(), x if logs else ends, logs)
        at, height = np.repeat(edges, 2), np.r_[0, np.repeat(height, 2), 0]
    colour = style.colour_of(fit.exact)
    entries = {"posterior": _filled(ax, at, height / height.max(), colour)}
    prior = _log_prior(fit.problem, parameter, x) + (np.log(x) if logs else 0.0)
    look: dict[str, Any] = {"color": style.PRIOR, "linestyle": (0, (1, 1.2)), "linewidth": 1.8}
    (entries["prior"],) = ax.plot(x, np.exp(prior - prior.max()), **look)
    if not reach:
        _mark_interval(ax, x, ends, logs)
    return _finish_density(ax, name, entries if legend else {})


def _quantiles(parameters: Parameters, name: str) -> Array:
    if parameters.fit.exact:
        return parameters.exact(name).quantile(_SHOWN).ravel()
    return np.asarray(np.quantile(parameters.chains(name), _SHOWN.ravel()))


def _abscissae(ends: Array, reach: Sequence[float] | Array, positive: bool) -> tuple[Array, bool]:
    """Points that cover the posterior, though not far into a heavy tail, and `reach`."""
    logs = bool(positive and ends[0] >= 0 and ends[2] > 10 * ends[1] and min(reach, default=1) > 0)
    marks = np.r_[ends, reach]
    far, low, high, further, *others = np.log(np.clip(marks, 1e-300, 1e300)) if logs else marks
    far, further = max(far, low - (high - low) / 2), min(further, high + (high - low) / 2)
    x = np.linspace(min([far, *others]), max([further, *others]), 161)
    if np.ptp(x) > 2 * (further - far):
        x = np.union1d(x, np.linspace(far, further, 80))
    return (np.exp(x) if logs else x), logs


def _exact_density(parameters: Parameters, name: str, x: Array, logs: bool) -> tuple[Array, Array]:
    """At `x`, and at more points where a curve's unknown has steps or narrow modes."""
    marginal = parameters.exact(name)
    if name in parameters.of_curve:
        if isinstance(marginal, Histogram):
            more = np.r_[marginal.edges, np.nextafter(marginal.edges, np.inf)]
        else:
            more = np.sort(parameters.typical(name))
            gaps = np.flatnonzero(np.diff(more) > np.ptp(more) / 500)
            reach = (more[gaps + 1] - more[gaps]) / 20
            more = np.r_[more[::8], more[gaps] + reach, more[gaps + 1] - reach]
        x = np.union1d(x, more[(x[0] < more) & (more < x[-1])])
    return x, np.exp(marginal.logpdf(x[:, None]).ravel()) * (x if logs else 1.0)


def _in_windows(ax: Axes, parameters: Parameters, name: str, windows: Windows) -> dict[str, Any]:
    """Heights are the probability in a whole window's width, so areas compare across windows."""
    key, is_exact = dict[str, Any](), parameters.fit.exact
    if parameters.has_draws(name):
        edges, values = windows.edges(14), np.sort(parameters.chains(name).ravel())
        mass = np.diff(np.searchsorted(values, edges), axis=0) / len(values)
        for at, each in zip(windows.on_axis(edges).T, mass.T, strict=True):
            key["sampled"] = _stairs(ax, at, each * len(each), is_exact)
    if is_exact:
        edges = windows.edges(60)
        below = parameters.exact(name).cdf(edges.reshape(-1, 1)).reshape(edges.shape)
        mass, middles = np.diff(below, axis=0), windows.on_axis((edges[1:] + edges[:-1]) / 2)
        for at, each in zip(middles.T, mass.T, strict=True):
            key = {"exact": _filled(ax, at, each * len(each), style.EXACT)} | key
    top = ax.dataLim.y1
    for k, share in enumerate(mass.sum(axis=0)):
        look = style.literal("", style.FONT_SIZE - 1.5)
        ax.text(k, 1.03 * top, f"{share:.0%}", ha="center", va="bottom", **look)
    windows.mark(ax, "x")
    ax.set_ylim(0, 1.25 * top)
    return key


def _stairs(ax: Axes, edges: Array, height: Array, is_hollow: bool) -> Patch:
    fill = to_rgba(style.SAMPLED, 0.0 if is_hollow else 0.2)
    ax.stairs(height, edges, fill=True, facecolor=fill, edgecolor=style.SAMPLED, linewidth=1)
    return Patch(facecolor=fill, edgecolor=style.SAMPLED)


def _histogram(values: Array, x: Array, logs: bool) -> tuple[Array, Array]:
    """Edges, and heights as a density of all the values, including those out of sight."""
    values, span = (np.log(values), np.log(x[[0, -1]])) if logs else (values, x[[0, -1]])
    edges = np.linspace(span[0], span[1], int(np.clip(len(values) ** 0.4, 10, 40)) + 1)
    counts = np.diff(np.searchsorted(np.sort(values), edges))
    return (np.exp(edges) if logs else edges), counts / len(values) / (np.ptp(span) or 1) * len(
        counts
    )


def _prior_reach(problem: Problem, parameter: Parameter, ends: Array) -> list[float]:
    """The bulk of a weight's prior, unless it is so wide that it would flatten the posterior."""
    if parameter.variable != "w":
        return []
    prior = prior_curve(nearest_exact(problem).prior, problem.basis.to_named[[parameter.index]])
    mean, sd = prior.mean[0], prior.sd[0]
    return [mean - 2.5 * sd, mean + 2.5 * sd] if sd < 3 * (ends[2] - ends[1]) else []


def _log_prior(problem: Problem, parameter: Parameter, x: Array) -> Array:
    prior, basis = nearest_exact(problem).prior, problem.basis
    if parameter.variable != "w":
        key, power, _ = problem.hyperparameters[parameter.variable]
        own = problem.parameters[key]
        if isinstance(own.prior, Unknown):
            link = Link(own.support, power)
            u = link.coordinate(x)
            return coordinate_prior(own.prior).log_density(u) - link.log_slope(u)
        assert isinstance(own.prior, Prior)
        prior, basis = own.prior, own.basis or basis
    curve = prior_curve(prior, basis.to_named[[parameter.index]])
    return curve.logpdf(x[:, None]).ravel() if np.isfinite(curve.sd[0]) else 0 * x


def _filled(ax: Axes, x: Array, height: Array, colour: str) -> Line2D:
    style.band(ax, x, 0, height, colour, 0.18)
    return ax.plot(x, height, color=colour, linewidth=1.4)[0]


def _mark_interval(ax: Axes, x: Array, ends: Array, logs: bool) -> None:
    """Two ticks, which is all that a small panel has room for."""
    marks = ends[1:3]
    if logs:
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
    labels = [number(m, 2) for m in marks] if logs else to_resolution([*marks], np.ptp(marks), 2)
    ax.set_xticks(marks, [label.replace("-", "−") for label in labels])
    scale = np.log if logs else np.positive
    if np.ptp(scale(marks)) < 0.06 * np.ptp(scale(x)) * max(map(len, labels)):
        for label, side in zip(ax.get_xticklabels(), ("right", "left"), strict=True):
            label.set(horizontalalignment=side)


def _finish_density(ax: Axes, name: str, entries: dict[str, Any]) -> Figure:
    ax.margins(x=0.04)
    style.as_density(ax)
    return style.finish(ax, name, key=entries) if entries else style.finish(ax, title=name)
