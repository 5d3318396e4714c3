"""ArviZ's convergence summary and plots, for one unknown at a time and in this package's style."""

import warnings
from collections.abc import Sequence
from typing import Any

import arviz_plots
import arviz_stats
import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plumbfit.answers.fitted import Fitted
from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.reports import style
from plumbfit.reports.parameters import Parameters
from plumbfit.reports.ticks import use_log_ticks

MOST_CHAINS, MOST_DRAWS = 8, 1000
# The usual advice (Vehtari et al. 2021), which is stricter than what a verdict needs.
GOOD_RHAT, GOOD_ESS, GOOD_BFMI = 1.01, 400, 0.3


def convergence_table(fit: Fitted, draws: Any, names: Sequence[str]) -> pd.DataFrame:
    """ArviZ's diagnostics of these unknowns, unrounded."""
    parameters = Parameters(fit, draws)
    values = np.stack([parameters.chains(name) for name in names], axis=-1)
    data = xr.Dataset({"value": (("chain", "draw", "unknown"), values)})
    with np.errstate(all="ignore"):
        table: pd.DataFrame = arviz_stats.summary(data, kind="diagnostics", round_to="none")
    return table.set_axis(list(names))


def diagnostics(table: pd.DataFrame, draws: Any) -> list[tuple[str, str, bool | None]]:
    """The worst figures of the draws: a label, a value, and whether it is good (None: unknown)."""
    diverging, energy = statistic(draws, "diverging"), statistic(draws, "energy")
    divergences = np.nan if diverging is None else float(diverging.sum())
    bfmi = np.nan if energy is None or energy.shape[1] < 3 else array_stats.bfmi(energy).min()
    rhat, ess = table["r_hat"].max(), table[["ess_bulk", "ess_tail"]].min().min()
    found = [
        ("divergences", divergences, ",.0f", divergences == 0),
        ("largest R-hat", rhat, ".3f", rhat <= GOOD_RHAT),
        ("smallest ESS", ess, ",.0f", ess >= GOOD_ESS),
        ("smallest BFMI", bfmi, ".2f", bfmi >= GOOD_BFMI),
    ]
    return [
        (label, "not known", None) if np.isnan(value) else (label, format(value, form), bool(good))
        for label, value, form, good in found
    ]


def plot_trace(fit: Fitted, draws: Any, name: str, *, ax: Axes | None = None) -> Figure:
    """ArviZ's trace of one unknown, with a tick under each divergence."""
    ax, parameters = style.canvas(ax, style.PANEL), Parameters(fit, draws)
    values = parameters.chains(name)
    data = _thinned(values)
    look = {"linewidth": 0.5, "alpha": 0.7, "rasterized": True}
    _arviz("plot_trace", data, ax, visuals={"trace": look})
    if (diverging := statistic(draws, "diverging")) is not None and diverging.any():
        at = np.unique(np.nonzero(diverging)[1])
        ax.plot(at, 0.03 + 0 * at, "|", color=style.INK, transform=ax.get_xaxis_transform())
    if parameters[name].positive and 0 < 100 * values.min() < values.max():
        use_log_ticks(ax, "y", values.min(), values.max())
    return style.finish(ax, "draw", title=name)


def plot_rank(fit: Fitted, draws: Any, name: str, *, ax: Axes | None = None) -> Figure:
    """ArviZ's rank plot of one unknown: each chain's share of the ranks, less an even share."""
    ax, values = style.canvas(ax, style.PANEL), Parameters(fit, draws).chains(name)
    if len(values) < 2:
        raise InputError("A rank plot compares chains, and these draws have one.")
    look = {"linewidth": 0.9, "rasterized": True}
    _arviz("plot_rank", _thinned(values), ax, visuals={"ecdf_lines": look, "remove_axis": False})
    ax.texts[-1].remove()  # A p-value, written over the lines and with another meaning of α.
    ax.collections[-1].set(sizes=[6], rasterized=True)
    style.rule(ax)
    return style.finish(ax, "fractional rank", "Δ ECDF", name)


def plot_ess(fit: Fitted, draws: Any, name: str, *, ax: Axes | None = None) -> Figure:
    """ArviZ's effective sample sizes of one unknown, as the draws accumulate."""
    ax, values = style.canvas(ax, style.PANEL), Parameters(fit, draws).chains(name)
    looks = {"bulk": {"color": style.SAMPLED}, "tail": {"color": style.CHAINS[2]}}
    visuals: dict[str, Any] = {"ylabel": False}
    visuals["min_ess"] = {"color": style.MUTED, "linewidth": 0.8}
    for (part, look), dashes in zip(looks.items(), ("-", "--"), strict=True):
        visuals |= {f"ess_{part}": False, f"ess_{part}_line": {**look, "linestyle": dashes}}
    _arviz("plot_ess_evolution", _labelled(values), ax, False, n_points=10, visuals=visuals)
    key = dict(zip(looks, ax.lines, strict=False))
    ax.set_ylim(bottom=0)
    return style.finish(ax, "draws in all chains", f"ESS of {name}", key=key)


def plot_energy(draws: Any, *, ax: Axes | None = None) -> Figure:
    """ArviZ's densities of the sampler's energy and of its change in one step."""
    energy = statistic(draws, "energy")
    if energy is None:
        raise InputError("These draws have no energy among their sample_stats.")
    ax, entries = style.canvas(ax, style.PANEL), {}
    for label, values, colour, dashes in (
        ("marginal", energy - energy.mean(), style.SAMPLED, "-"),
        ("transition", np.diff(energy), style.CHAINS[2], "--"),
    ):
        off = ("credible_interval", "point_estimate", "point_estimate_text", "remove_axis")
        visuals = {"dist": {"color": colour, "linestyle": dashes}, **dict.fromkeys(off, False)}
        _arviz("plot_dist", _labelled(values), ax, False, kind="kde", visuals=visuals)
        entries[label] = ax.lines[-1]
    style.as_density(ax)
    return style.finish(ax, "energy", key=entries)


def statistic(draws: Any, name: str) -> Array | None:
    """One of the sampler's statistics, of shape (chain, draw), if the draws come with it."""
    group: Any = draws.children.get("sample_stats", {}) if isinstance(draws, xr.DataTree) else {}
    return group[name].transpose("chain", "draw").to_numpy() if name in group else None


def _labelled(values: Array) -> xr.Dataset:
    coords = {"chain": np.arange(len(values)), "draw": np.arange(values.shape[1])}
    return xr.Dataset({"value": (("chain", "draw"), values)}, coords)


def _thinned(values: Array) -> xr.Dataset:
    step = -(-values.shape[1] // MOST_DRAWS)
    return _labelled(values).isel(chain=slice(MOST_CHAINS), draw=slice(None, None, step))


def _arviz(
    plot: str, data: xr.Dataset, ax: Axes, by_chain: bool = True, *, visuals: Any, **options: Any
) -> None:
    """Have ArviZ draw on `ax`. Left to make its own figure, it would keep it in pyplot."""
    targets: dict[str, dict[str, Any]] = {"/": {"figure": ax.figure}, "plot": {"value": ax}}
    viz = xr.DataTree.from_dict({
        path: xr.Dataset({name: np.array(target, dtype=object) for name, target in found.items()})
        for path, found in targets.items()
    })  # fmt: skip
    colours = {"aes": {"color": ["chain"], "overlay": ["chain"]}, "color": list(style.CHAINS)}
    collection = arviz_plots.PlotCollection(
        data, viz, backend="matplotlib", **(colours if by_chain else {"aes": {}})
    )
    words = {"title": False} | ({} if plot == "plot_dist" else {"xlabel": False})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=FutureWarning, module="arviz")
        getattr(arviz_plots, plot)(
            xr.DataTree.from_dict({"posterior": data}),
            plot_collection=collection,
            backend="matplotlib",
            visuals=visuals | words,
            **options,
        )
