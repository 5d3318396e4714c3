"""Figures of several unknowns together: two weights, α and β, and the covariance matrix."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from plumbfit.analytic.mixture import Mixture
from plumbfit.answers.fitted import Fitted
from plumbfit.arrays import Array
from plumbfit.diagnose.residuals import sample
from plumbfit.errors import InputError
from plumbfit.reports import style
from plumbfit.reports.parameters import Parameters, prior_curve
from plumbfit.reports.ticks import use_log_ticks
from plumbfit.spec import Nonlinear

type Show = Literal["exact", "sampled", "difference"]

SHOWS: tuple[Show, ...] = ("exact", "sampled", "difference")
MASSES = (0.99, 0.9, 0.5)
MOST_IN_MATRIX = 60
_SIGNED = LinearSegmentedColormap.from_list("signed", ["#8C510A", "#FFFFFF", "#01665E"])


def plot_pair(
    fit: Fitted,
    first: str | None = None,
    second: str | None = None,
    draws: Any = None,
    *,
    group: Literal["posterior", "prior"] = "posterior",
    legend: bool = True,
    ax: Axes | None = None,
) -> Figure:
    """Two weights, by default the first two: exact contours that hold 50, 90 and 99%, and draws.

    With `unknown=`, the posterior can have any shape, so it is shown by independent draws. Then any
    two rows of the summary will do, and the curve's unknowns come first.
    """
    if fit.problem.curve_keys and group == "posterior":
        return _pair_of_draws(Parameters(fit, draws), first, second, legend, ax)
    if len(fit.terms) < 2:
        raise InputError("A pair needs two weights, and this fit has one.")
    if group not in ("posterior", "prior"):
        raise InputError(f"group= must be 'posterior' or 'prior', not {group!r}.")
    ax, parameters = style.canvas(ax, (3.8, 3.4)), Parameters(fit, draws)
    names = [fit.terms[0] if first is None else first, fit.terms[1] if second is None else second]
    phi, entries = fit.problem.basis.to_named[[parameters.weight(name) for name in names]], {}
    if names[0] == names[1]:
        raise InputError(f"A pair needs two different weights, not {names[0]!r} twice.")
    if group == "prior":
        if (owner := fit.problem.component(Nonlinear)) and owner.width:
            raise InputError(
                "The weak prior changes with the unknowns, and has no simple contours."
            )
        if (
            fit.problem.prior.kind == "ard"
            or np.isinf(prior_curve(fit.problem.prior, phi).sd).any()
        ):
            raise InputError("The prior of these weights is flat or sparse, and has no contours.")
        density = pair_density(partial(prior_curve, fit.problem.prior), phi)
        entries["prior: 50, 90, 99%"] = _contours(ax, *density, style.PRIOR)
    elif fit.exact:
        density = pair_density(fit.exact_posterior("Contours").curve, phi)
        entries["exact: 50, 90, 99%"] = _contours(ax, *density, style.EXACT)
    if group == "posterior" and parameters.draws:
        entries["sampled"] = _scatter(ax, parameters, names)
    x, y = (_weight_of(fit, name) for name in names)
    return style.finish(ax, x, y, key=entries if legend else {})


def plot_hyperparameters(
    fit: Fitted, draws: Any = None, *, legend: bool = True, ax: Axes | None = None
) -> Figure:
    """The exact posterior of α and β, as contours that hold 50, 90 and 99%, and draws on it."""
    posterior = fit.exact_posterior("The surface of α and β")
    if not {"alpha", "beta"} <= set(posterior.hyperparameters):
        raise InputError("The surface needs both α and β unknown. For one, use plot_marginal.")
    ax, parameters = style.canvas(ax, (4.2, 3.4)), Parameters(fit, draws)
    ends = np.array([[2e-4], [1 - 2e-4]])
    spans = (posterior.hyperparameters[name].marginals.quantile(ends) for name in ("alpha", "beta"))
    a, b = (
        np.log(np.geomspace(max(low, 1e-200), min(high, 1e200), 70)) for (low,), (high,) in spans
    )
    keys = (fit.problem.hyperparameters[name].key for name in ("alpha", "beta"))
    log_mass = posterior.log_marginal(dict(zip(keys, (a, b), strict=True)))
    mass = np.exp(log_mass - log_mass.max())
    use_log_ticks(ax, "x", *np.exp(a[[0, -1]]))
    use_log_ticks(ax, "y", *np.exp(b[[0, -1]]))
    alpha, beta = np.meshgrid(np.exp(a), np.exp(b), indexing="ij")
    entries = {
        "exact: 50, 90, 99%": _contours(ax, alpha, beta, mass / mass.sum(), 1.0, style.EXACT)
    }
    labels = [p.label for p in parameters.all.values() if p.variable in ("alpha", "beta")]
    if all(map(parameters.has_draws, labels)):
        entries["sampled"] = _scatter(ax, parameters, labels)
    x, y = "α, the precision of the prior", "β, the precision of the noise"
    return style.finish(ax, x, y, key=entries if legend else {})


def plot_covariance(
    fit: Fitted,
    draws: Any = None,
    show: Show | None = None,
    *,
    ax: Axes | None = None,
) -> Figure:
    """V_N beside the covariance of draws, both divided by the exact sds, for up to 60 weights.

    Args:
        show: Only V_N, only that of the draws, or the second less the first.
    """
    if show is None and draws is not None and ax is None:
        made = [
            plot_covariance(fit, draws, part, ax=ax)
            for part, ax in zip(SHOWS, style.panels(3, (3.5, 3.1)), strict=True)
        ]
        return made[0]
    titles = {"exact": "exact, V_N", "sampled": "sampled", "difference": "sampled − exact"}
    show = show or ("exact" if draws is None else "difference")
    if show not in titles:
        raise InputError(f"show= must be 'exact', 'sampled' or 'difference', not {show!r}.")
    ax, terms = style.canvas(ax, (3.8, 3.3)), fit.terms[:MOST_IN_MATRIX]
    matrix = fit.exact_posterior("V_N").covariance(fit.problem.basis.to_named[: len(terms)])
    if not np.isfinite(matrix).all():
        raise InputError("The tails of this posterior are too heavy for it to have a covariance.")
    sd = np.sqrt(np.diag(matrix))
    if show != "exact":
        parameters = Parameters(fit, draws)
        sampled = np.cov([parameters.chains(term).ravel() for term in terms])
        matrix = sampled - (matrix if show == "difference" else 0.0)
    matrix = np.atleast_2d(matrix) / sd / sd[:, None]
    limit = max(0.2, float(np.abs(matrix).max())) if show == "difference" else 1.0
    edges = np.arange(len(terms) + 1) - 0.5
    mesh = ax.pcolormesh(
        edges, edges, matrix, cmap=_SIGNED, vmin=-limit, vmax=limit, rasterized=True
    )
    ax.set_ylim(edges[-1], edges[0])
    ax.spines[:].set(visible=True, color=style.FAINT)
    if len(terms) <= 14:
        style.name_ticks(ax, "y", terms if max(map(len, terms)) <= 14 else _numbers(terms))
        ax.set_xticks([])
    bar = ax.figure.colorbar(mesh, ax=ax, ticks=np.array([-1, 0, 1]) * round(limit - 0.049, 1))
    bar.ax.tick_params(labelsize=style.FONT_SIZE - 0.5, length=0, labelcolor=style.INK)
    bar.ax.spines[:].set_visible(False)
    return style.finish(ax, title=titles[show])


def pair_density(
    curve: Callable[[Array], Mixture], phi: Array
) -> tuple[Array, Array, Array, Array]:
    """A grid over two linear functions of the weights, the mass at each point, and its cell's area.

    The grid is laid out in whitened coordinates, so that it resolves the thinnest ridge.
    """
    mean, root = curve(phi).mean, np.eye(2)
    for _ in range(3):
        weight, _, covariances = _components(curve, np.linalg.solve(root, phi))
        order = np.argsort(covariances[:, 0, 0])
        (a, b), (_, c) = covariances[order[np.searchsorted(np.cumsum(weight[order]), 0.5)]]
        b = b / np.sqrt(a) / np.sqrt(c) if 1e-4 < a / c < 1e4 else 0.0
        root = root @ np.diag(np.sqrt([a, c])) @ [[1, 0], [b, np.sqrt(max(1 - b * b, 1e-12))]]
    white = np.linalg.solve(root, phi)
    weight, offsets, covariances = _components(curve, white)
    marginals = curve(white)
    reach = np.abs(marginals.quantile([[5e-4], [1 - 5e-4]]) - marginals.mean).max()
    t = np.linspace(-1, 1, 81) * np.arcsinh(1.2 * min(reach, 1e4) / 3)
    z = np.stack(np.meshgrid(3 * np.sinh(t), 3 * np.sinh(t), indexing="ij"), axis=-1)
    area = np.outer(*[3 * np.cosh(t) * (t[1] - t[0])] * 2)
    density = np.zeros_like(area)
    for k in np.argsort(-weight)[:400]:
        d, (a, b, _, c) = z - offsets[k], covariances[k].ravel()
        if (det := a * c - b * b) > 0:
            squares = c * d[..., 0] ** 2 - 2 * b * d[..., 0] * d[..., 1] + a * d[..., 1] ** 2
            density += weight[k] * np.exp(-squares / det / 2) / (2 * np.pi * np.sqrt(det))
    x, y = np.moveaxis(mean + z @ root.T, -1, 0)
    return x, y, density * area / np.sum(density * area), area


def levels_holding(masses: Sequence[float], mass: Array, area: Array | float) -> Array:
    """The densities above which lie these shares of the mass."""
    density = (mass / area).ravel()
    order = np.argsort(-density)
    return np.interp(masses, np.cumsum(mass.ravel()[order]), density[order])


def _pair_of_draws(
    parameters: Parameters, first: str | None, second: str | None, legend: bool, ax: Axes | None
) -> Figure:
    usual = (
        x
        for x in dict.fromkeys([*parameters.of_curve, *parameters.all])
        if x not in (first, second)
    )
    names = [next(usual, "") if name is None else name for name in (first, second)]
    if names[0] == names[1] or "" in names:
        raise InputError("A pair needs two different unknowns.")
    ax, windows = style.canvas(ax, (3.8, 3.4)), [parameters.windows(name) for name in names]
    clouds = {}
    if parameters.fit.exact:
        clouds["exact"] = np.array([parameters.typical(name) for name in names]), style.EXACT
    if all(map(parameters.has_draws, names)):
        xy = np.array([parameters.chains(name).ravel() for name in names])
        clouds["sampled"] = xy[:, sample(xy.shape[1], 1000)], style.SAMPLED
    key = {}
    for label, (xy, colour) in clouds.items():
        x, y = (
            w.on_axis(at) if w else _without_tails(at) for w, at in zip(windows, xy, strict=True)
        )
        key[label] = style.dots(ax, x, y, colour)
    for axis, each in zip("xy", windows, strict=True):
        if each:
            each.mark(ax, axis)
    return style.finish(ax, names[0], names[1], key=key if legend else {})


def _without_tails(x: Array) -> Array:
    """NaN for the few values that are so far out that they would shrink the rest to a dot."""
    low, high = np.quantile(x, [0.02, 0.98])
    return np.where(np.abs(x - (low + high) / 2) <= 2 * (high - low), x, np.nan)


def _components(curve: Callable[[Array], Mixture], phi: Array) -> tuple[Array, Array, Array]:
    """Each Gaussian's weight, offset and covariance, the last from the variance of the sum."""
    mixture = curve(np.vstack([phi, phi.sum(axis=0)]))
    a, c, total = mixture.variances
    b = (total - a - c) / 2
    return mixture.weight, mixture.offsets[:2].T, np.array([[a, b], [b, c]]).transpose(2, 0, 1)


def _contours(
    ax: Axes, x: Array, y: Array, mass: Array, area: Array | float, colour: str
) -> Line2D:
    density, levels = mass / area, np.unique(levels_holding(MASSES, mass, area))
    before = ax.dataLim.frozen()
    fills = [to_rgba(colour, opacity) for opacity in (0.07, 0.16, 0.3)]
    ax.contourf(x, y, density, [*levels, 2 * density.max()], colors=fills)
    lines = ax.contour(x, y, density, levels, colors=colour, linewidths=1, zorder=3)
    # The view is to fit the contours, and not the grid that they were found on.
    for artist in ax.collections[-2:]:
        artist.sticky_edges.x.clear()
        artist.sticky_edges.y.clear()
    ax.dataLim.set(before)
    ax.update_datalim(np.asarray(lines.get_paths()[0].vertices))
    ax.autoscale_view()
    return Line2D([], [], color=colour, linewidth=1)


def _scatter(ax: Axes, parameters: Parameters, labels: Sequence[str]) -> Line2D:
    x, y = (parameters.chains(label).ravel() for label in labels)
    shown = sample(len(x), 1000)
    return style.dots(ax, x[shown], y[shown], style.SAMPLED)


def _numbers(terms: Sequence[str]) -> list[str]:
    return [f"w{j}" for j in range(len(terms))]


def _weight_of(fit: Fitted, term: str) -> str:
    is_column = fit.problem.design.formula and fit.terms.index(term) != fit.problem.basis.intercept
    return f"weight of {term}" if is_column else term
