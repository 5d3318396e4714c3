"""The report on one fit: the answer, then the sampler, its convergence and the model."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from plumbfit.answers.fitted import Fitted
from plumbfit.answers.sheet import Sheet
from plumbfit.answers.summary import summary
from plumbfit.digits import alike, number
from plumbfit.reports import exhibits, provenance
from plumbfit.reports.page import writing
from plumbfit.reports.parameters import Parameters
from plumbfit.reports.templating import render
from plumbfit.sampled.chains import mixing
from plumbfit.text import TextTable
from plumbfit.verdict import Verdict, display, read_draws

MOST_SUMMARISED, MOST_TRACED = 20, 3


def write_report(
    fit: Fitted,
    path: str | os.PathLike[str],
    draws: Any,
    verdict: Verdict | None,
    names: Any,
    seed: int | None,
    command: str | None,
) -> Path:
    """See `Fit.report`."""
    with writing(path) as scratch:
        source = fit.own_draws if draws is None and not fit.exact else draws
        code, tree, sampling = [f"fit = {provenance.call(fit)}"], None, None
        if source is not None:
            tree = _as_tree(fit, source, names)
            if verdict is None:
                verdict = fit.verify(source, names=names, seed=seed)
            sampling = _sampling(fit, tree, verdict)
            code.append(provenance.sampling_call(tree.attrs, verdict.chains, verdict.draws))
        page = render(
            "report.html",
            sheet=Sheet.of(fit),
            bars=_bars(fit),
            rows_held=len(fit.problem.rows or ()),
            n=fit.problem.summary.n,
            exact=fit.exact,
            is_curve=fit.problem.design.curve is not None,
            diagnosis=fit.diagnose(),
            answer=exhibits.answer(fit, tree),
            sampling=sampling,
            suitability=exhibits.suitability(fit),
            **provenance.record(fit.problem, code, command, seed),
        )
        scratch.write_text(page, encoding="utf-8")
    return Path(path)


def _as_tree(fit: Fitted, source: Any, names: Any) -> xr.DataTree:
    """The draws under plumbfit's names, with the sampler's statistics if they have any."""
    is_netcdf = isinstance(source, str | os.PathLike) and Path(source).suffix.lower() != ".csv"
    posterior = read_draws(fit.problem, source, names)
    with xr.open_datatree(source, engine="h5netcdf") if is_netcdf else nullcontext(source) as given:
        tree = xr.DataTree.from_dict({"posterior": posterior})
        if isinstance(given, xr.DataTree):
            tree.attrs = given.attrs
            if "sample_stats" in given.children:
                tree["sample_stats"] = given["sample_stats"].to_dataset().compute()
    return tree


def _sampling(fit: Fitted, tree: xr.DataTree, verdict: Verdict) -> dict[str, object]:
    """The values of the two sections on the sampler."""
    from plumbfit.reports.convergence import convergence_table, diagnostics

    parameters = Parameters(fit, tree)
    every = exhibits.featured(parameters, len(parameters.all))
    # ArviZ is slow for many unknowns, so a quick estimate picks those that it is to summarise.
    rough = mixing(np.array([parameters.chains(name) for name in every]))
    worst = [every[k] for k in np.union1d(np.argsort(rough.ess)[:8], np.argsort(-rough.rhat)[:4])]
    table = convergence_table(fit, tree, exhibits.featured(parameters, MOST_SUMMARISED, worst))
    traced = [str(name) for name in table["ess_bulk"].fillna(0).nsmallest(MOST_TRACED).index]
    columns = {
        "ESS bulk": map("{:,.0f}".format, table["ess_bulk"]),
        "ESS tail": map("{:,.0f}".format, table["ess_tail"]),
        "R-hat": map("{:.3f}".format, table["r_hat"]),
        "MCSE mean": (number(error, 2) for error in table["mcse_mean"]),
        "MCSE sd": (number(error, 2) for error in table["mcse_sd"]),
    }
    return {
        "status": verdict.status,
        "headline": display.headline(verdict),
        "details": display.details(verdict),
        "footnotes": display.footnotes(verdict),
        "side_by_side": _side_by_side(verdict),
        "failures": _failures(verdict),
        "agreement": exhibits.sampler(fit, tree, verdict),
        "diagnostics": diagnostics(table, tree),
        "table": TextTable.of(table.index, columns),
        "summarised": (len(table), len(every)),
        "chains": exhibits.chains(fit, tree, traced),
    }


def _side_by_side(verdict: Verdict) -> TextTable:
    rows = []
    for name, row in verdict.table.iterrows():
        width = min(row["exact_sd"], row["exact_upper"] - row["exact_lower"])
        means = alike([row["exact_mean"], row["sampled_mean"]], width)
        rows.append((str(name), *means, number(row["exact_sd"]), number(row["sampled_sd"])))
    header = ("", "exact mean", "sampled mean", "exact sd", "sampled sd")
    return TextTable(header, tuple(rows)).abridged(MOST_SUMMARISED)


def _failures(verdict: Verdict) -> TextTable:
    rows = [
        (f"{check.quantity}: {check.check}", f"{check.z:.1f}", f"{check.limit:.1f}")
        for check in exhibits.failed(verdict).head(100).itertuples()
    ]
    return TextTable(("", "error, in MCSE", "limit"), tuple(rows))


def _bars(fit: Fitted) -> list[list[float]]:
    """Each weight's lower end, mean and upper end, from -1 to 1 on a scale of its own."""
    values = summary(fit, 0.95)[["lower", "mean", "upper"]].to_numpy()[: len(fit.terms)]
    scaled = values / np.abs(values).max(axis=1, keepdims=True).clip(1e-300)
    return list(np.nan_to_num(scaled).round(3).tolist())
