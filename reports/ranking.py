"""The report on a comparison of models."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plumbfit.answers.fitted import Fitted
from plumbfit.errors import InputError, counted, listing
from plumbfit.reports import provenance
from plumbfit.reports.choice import plot_comparison, plot_evidence, require_columns
from plumbfit.reports.curves import plot_fit
from plumbfit.reports.page import Exhibit, exhibit, writing
from plumbfit.reports.templating import render
from plumbfit.spec.words import describe
from plumbfit.text import TextTable

MOST_PLOTTED, MOST_DESCRIBED = 25, 6
# Differences of elpd below this are small whatever their standard error.
SMALL_DIFFERENCE = 4.0
_COLUMNS = {
    "elpd": ("elpd", ".1f"),
    "se": ("se", ".1f"),
    "elpd_diff": ("less best", "z.1f"),
    "dse": ("its se", ".1f"),
    "weight": ("stacking", ".2f"),
    "log_evidence": ("log evidence", ".1f"),
    "probability": ("probability", ".3f"),
}


def comparison_report(
    path: str | os.PathLike[str],
    table: pd.DataFrame,
    fits: Mapping[Any, Fitted] | None = None,
    *,
    command: str | None = None,
) -> Path:
    """Write a self-contained HTML report on a table from `plumbfit.compare` or `plumbfit.sweep`.

    Args:
        fits: The models by their labels in the table. The best few are then drawn and diagnosed.
        command: A command that remakes the report, to be shown in it.
    """
    require_columns(table, [*_COLUMNS, "note"], "plumbfit.compare")
    ranked, fits = table.sort_values("elpd", ascending=False, kind="stable"), fits or {}
    if strangers := [label for label in fits if label not in table.index]:
        raise InputError(
            f"fits= has {listing(strangers)}, but the table has {listing(table.index)}."
        )
    shown = [label for label in ranked.index if label in fits][:MOST_DESCRIBED]
    code = provenance.comparison_call(fits) if fits else []
    with writing(path) as scratch:
        page = render(
            "comparison.html",
            title=f"{counted(len(table), 'model')} compared",
            size=f"On the same {counted(table.attrs['n'], 'row')}" if "n" in table.attrs else "",
            notes=table.attrs.get("notes", ()),
            by_loo=_by_loo(ranked),
            by_evidence=_by_evidence(ranked),
            table=_table(ranked),
            remarks=[(label, note) for label, note in ranked["note"].items() if note],
            figures=_figures(ranked.head(MOST_PLOTTED)),
            models=[(_curve(label, fits[label]), fits[label].diagnose()) for label in shown],
            **provenance.record(fits[shown[0]].problem if shown else None, code, command),
        )
        scratch.write_text(page, encoding="utf-8")
    return Path(path)


def _by_loo(ranked: pd.DataFrame) -> tuple[str, str]:
    rest = ranked.iloc[1:]
    if not np.isfinite(ranked["elpd"].iloc[0]):
        return "No model", "None of them can predict every row from the others."
    close = rest.index[-rest["elpd_diff"] < np.maximum(2 * rest["dse"], SMALL_DIFFERENCE)]
    if len(close):
        return str(ranked.index[0]), f"These rows cannot tell it from {listing(close, 4)}."
    return str(ranked.index[0]), "It is clearly ahead of the rest." if len(rest) else ""


def _by_evidence(ranked: pd.DataFrame) -> tuple[str, str] | None:
    known = ranked.dropna(subset="probability")
    if len(known) < 2:
        return None
    best = known.iloc[int(known["probability"].argmax())]
    among = f" among the {len(known)} that have an evidence" * (len(known) < len(ranked))
    return str(best.name), (
        f"Its probability{among} is {best['probability']:.2f}. Priors ten times wider would make "
        f"that {best['if_wider']:.2f}, and ten times narrower {best['if_narrower']:.2f}."
    )


def _table(ranked: pd.DataFrame) -> TextTable:
    columns = {
        header: ["–" if np.isnan(x) else format(x, form) for x in ranked[name]]
        for name, (header, form) in _COLUMNS.items()
    }
    return TextTable.of(ranked.index, columns)


def _figures(ranked: pd.DataFrame) -> Iterator[Exhibit]:
    lines = min(3, 1 + max(len(str(label)) for label in ranked.index) // 20)
    height = 1.0 + len(ranked) * (0.15 + 0.15 * lines)
    yield exhibit(
        "Leave-one-out",
        "How much worse than the best each model predicts rows that it has not seen, with two "
        "standard errors. A bar that reaches zero is no clear loss.",
        {"Each model's leave-one-out score": partial(plot_comparison, ranked)},
        "wide",
        height,
    )
    if ranked["probability"].count() > 1:
        yield exhibit(
            "Evidence",
            "Each model's probability from equal prior odds. The marks show it under priors on the "
            "weights that are ten times wider or narrower: if they stray, the prior decides.",
            {"Each model's probability": partial(plot_evidence, ranked)},
            "wide",
            height,
        )


def _curve(label: Any, fit: Fitted) -> Exhibit:
    caption = "; ".join(line for part in describe(fit.problem)[1:] for line in part.symbols)
    return exhibit(str(label), caption, {f"The fit of {label}": partial(plot_fit, fit)})
