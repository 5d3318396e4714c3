"""Figures of the tables that `compare`, `sweep` and `validation_curve` return."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plumbfit.errors import InputError, listing
from plumbfit.reports import style
from plumbfit.reports.ticks import use_log_ticks

_ERRORS = {
    "train_rms": ("training", style.MUTED, "-"),
    "loo_rms": ("leave-one-out", style.EXACT, "-"),
    "test_rms": ("test", style.FLAGGED, "-"),
    "ml_train_rms": ("training, least squares", style.MUTED, ":"),
    "ml_test_rms": ("test, least squares", style.FLAGGED, ":"),
}


def plot_comparison(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Each model's leave-one-out score less the best one's, with two standard errors."""
    require_columns(table, ["elpd_diff", "dse", "method"], "plumbfit.compare")
    ax, entries = _by_model(table, ax), {}
    ax.axvline(0, color=style.MUTED, linewidth=0.7)
    for method, colour, marker in (("exact", style.EXACT, "o"), ("PSIS", style.SAMPLED, "s")):
        at = np.flatnonzero((table["method"] == method) & np.isfinite(table["elpd_diff"]))
        difference, error = table[["elpd_diff", "dse"]].to_numpy()[at].T
        if len(at):
            ax.hlines(at, difference - 2 * error, difference + 2 * error, colour, alpha=0.6, lw=2)
            (entries[method],) = ax.plot(difference, at, marker, color=colour, markersize=5)
    return style.finish(ax, "elpd − best", key=entries if "PSIS" in entries else {})


def plot_evidence(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Each model's posterior probability, and where a wider or narrower prior would put it."""
    require_columns(table, ["probability", "if_wider", "if_narrower"], "plumbfit.compare")
    ax, at = _by_model(table, ax), np.arange(len(table))
    ax.barh(at, table["probability"], 0.5, color=style.EXACT, alpha=0.7)
    entries = {
        label: ax.plot(table[name], at, marker, c=style.INK, ms=5, mfc="w", clip_on=False)[0]
        for label, name, marker in (("wider", "if_wider", "o"), ("narrower", "if_narrower", "D"))
    }
    ax.set_xlim(-0.03, 1.03)
    return style.finish(ax, "probability", key=entries)


def plot_validation(
    table: pd.DataFrame, columns: Sequence[str] | None = None, *, ax: Axes | None = None
) -> Figure:
    """RMS errors against the size of a sweep or the λ of a validation curve.

    Args:
        columns: Which of the table's errors to draw; by default, all of them.
    """
    names = [name for name in _ERRORS if name in table] if columns is None else list(columns)
    require_columns(table, names or ["train_rms"], "plumbfit.sweep or plumbfit.validation_curve")
    ax, entries, penalised = style.canvas(ax), {}, table.index.name == "lambda"
    x = np.array(table.index if penalised else range(len(table)), dtype=np.float64)
    for name in names:
        label, colour, dashes = _ERRORS.get(name, (name, style.PRIOR, "-"))
        marks = dashes if penalised else f"o{dashes}"
        (entries[label],) = ax.plot(x, table[name], marks, color=colour, lw=1.4, markersize=3.5)
    if table.attrs.get("best") in table.index:
        best = x[list(table.index).index(table.attrs["best"])]
        entries["best by leave-one-out"] = ax.axvline(best, color=style.FAINT, lw=5, zorder=0)
    if penalised and x.min() > 0:
        use_log_ticks(ax, "x", x.min(), x.max())
    elif not penalised:
        step = len(table) // 13 + 1
        style.name_ticks(ax, "x", [str(v) * (k % step == 0) for k, v in enumerate(table.index)])
    # An over-fitted model's error can be huge, and would flatten every other.
    errors = np.ma.masked_invalid(table[names].to_numpy(dtype=np.float64))
    ax.set_ylim(0, 1.08 * min(errors.max(), 2.5 * errors.min(axis=1).max()) or 1)
    return style.finish(ax, "λ = α/β" if penalised else "size", "RMS error", key=entries)


def require_columns(table: pd.DataFrame, columns: Sequence[str], maker: str) -> None:
    if absent := [name for name in columns if name not in getattr(table, "columns", ())]:
        raise InputError(f"This needs a table from {maker}, with the columns {listing(absent)}.")


def _by_model(table: pd.DataFrame, ax: Axes | None) -> Axes:
    ax = style.canvas(ax, (5.5, 1.1 + 0.36 * len(table)))
    style.name_ticks(ax, "y", [str(label) for label in table.index], most=24)
    ax.set_ylim(len(table) - 0.5, -0.5)
    return ax
