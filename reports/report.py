"""The report on one fit: the answer, then the sampler, its convergence and the model."""

import os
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
from plumbfit.text import TextTable
from plumbfit.verdict import Verdict, display, read_draws
from plumbfit.verdict.chains import mixing

MOST_SUMMARISED, MOST_TRACED = 20, 3
# The usual advice (Vehtari et al. 2021), which is stricter than what a verdict needs.
GOOD_RHAT, GOOD_ESS, GOOD_BFMI = 1.01, 400, 0.3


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
    groups = {"posterior": read_draws(fit.problem, source, names)}
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() != ".csv":
        with xr.open_datatree(source, engine="h5netcdf") as opened:
            return _with_statistics(groups, opened)
    return _with_statistics(groups, source if isinstance(source, xr.DataTree) else xr.DataTree())


def _with_statistics(groups: dict[str, xr.Dataset], source: xr.DataTree) -> xr.DataTree:
    if "sample_stats" in source.children:
        groups = groups | {"sample_stats": source["sample_stats"].to_dataset().compute()}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=source.attrs), **groups})


def _sampling(fit: Fitted, tree: xr.DataTree, verdict: Verdict) -> dict[str, object]:
    from plumbfit.reports.convergence import convergence_table, statistic

    parameters = Parameters(fit, tree)
    every = exhibits.featured(parameters, len(parameters.all))
    rough = mixing(np.array([parameters.chains(name) for name in every]))
    worst = [every[k] for k in np.union1d(np.argsort(rough.ess)[:8], np.argsort(-rough.rhat)[:4])]
    table = convergence_table(fit, tree, exhibits.featured(parameters, MOST_SUMMARISED, worst))
    traced = [str(name) for name in table["ess_bulk"].fillna(0).nsmallest(MOST_TRACED).index]
    diverging, energy = statistic(tree, "diverging"), statistic(tree, "energy")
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
        "vitals": _vitals(table, diverging, energy),
        "table": TextTable.of(table.index, columns),
        "summarised": (len(table), len(every)),
        "mixing": exhibits.mixing(fit, tree, traced),
    }


def _vitals(table: Any, diverging: Any, energy: Any) -> list[tuple[str, str, bool | None]]:
    """A label, a value, and whether it is good; None where the draws do not say."""
    rhat, ess = table["r_hat"].max(), table[["ess_bulk", "ess_tail"]].min(axis=None)
    divergences = np.nan if diverging is None else float(diverging.sum())
    bfmi = np.nan
    if energy is not None and energy.shape[1] > 2:
        bfmi = np.min(np.mean(np.diff(energy) ** 2, axis=1) / energy.var(axis=1, ddof=1))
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
