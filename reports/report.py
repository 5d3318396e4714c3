"""The report on one fit: the answer, then the sampler, its convergence and the model."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from plumbfit.reports import exhibits, provenance
from plumbfit.reports.digits import alike, number
from plumbfit.reports.page import write_page
from plumbfit.reports.parameters import Parameters
from plumbfit.reports.sheet import Grid, Sheet
from plumbfit.verdict import Verdict, display, judge, read_draws
from plumbfit.verdict.chains import mixing

if TYPE_CHECKING:
    from plumbfit.fitting import Fit

MOST_SUMMARISED, MOST_TRACED = 20, 3
# The usual advice (Vehtari et al. 2021), which is stricter than what a verdict needs.
GOOD_RHAT, GOOD_ESS, GOOD_BFMI = 1.01, 400, 0.3


def write_report(
    fit: "Fit",
    path: str | os.PathLike[str],
    draws: Any,
    verdict: Verdict | None,
    names: Any,
    seed: int | None,
    command: str | None,
) -> Path:
    """See `Fit.report`."""

    def values() -> dict[str, object]:
        source = fit.own_draws if draws is None and not fit.exact else draws
        tree = None if source is None else _as_tree(fit, source, names)
        code = [f"fit = {provenance.call(fit)}"]
        sampling = None
        if tree is not None:
            judged = verdict
            if judged is None:
                exact = fit.exact_posterior("The verdict") if fit.exact else None
                judged = judge(fit.problem, exact, tree["posterior"].to_dataset(), 0.001, seed or 0)
            sampling = _sampling(fit, tree, judged)
            code.append(provenance.sampling_call(tree.attrs, judged.chains, judged.draws))
        return {
            "sheet": Sheet.of(fit),
            "bars": _bars(fit),
            "rows_held": 0 if fit.problem.rows is None else len(fit.problem.rows),
            "n": fit.n,
            "exact": fit.exact,
            "diagnosis": fit.diagnose(),
            "answer": list(exhibits.answer(fit, tree)),
            "sampling": sampling,
            "suitability": list(exhibits.suitability(fit)),
            "command": command,
            "code": code,
            "seed": seed,
            "versions": provenance.versions(),
            "hash": provenance.data_hash(fit.problem),
        }

    return write_page(path, "report.html", values)


def _as_tree(fit: "Fit", source: Any, names: Any) -> xr.DataTree:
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


def _sampling(fit: "Fit", tree: xr.DataTree, verdict: Verdict) -> dict[str, object]:
    from plumbfit.reports.convergence import convergence_table, statistic

    parameters = Parameters(fit, tree)
    every = exhibits.featured(parameters, len(parameters.all))
    rough = mixing(np.array([parameters.chains(name) for name in every]))
    worst = [every[k] for k in np.union1d(np.argsort(rough.ess)[:8], np.argsort(-rough.rhat)[:4])]
    table = convergence_table(fit, tree, exhibits.featured(parameters, MOST_SUMMARISED, worst))
    traced = [str(name) for name in table["ess_bulk"].fillna(0).nsmallest(MOST_TRACED).index]
    diverging, energy = statistic(tree, "diverging"), statistic(tree, "energy")
    return {
        "status": verdict.status,
        "headline": display.headline(verdict),
        "details": display.details(verdict),
        "footnotes": display.footnotes(verdict),
        "side_by_side": _side_by_side(verdict),
        "failures": _failures(verdict),
        "agreement": list(exhibits.sampler(fit, tree, verdict)),
        "vitals": _vitals(table, diverging, energy),
        "table": Grid(
            ("", "ESS bulk", "ESS tail", "R-hat", "MCSE mean", "MCSE sd"),
            tuple(
                (
                    str(name),
                    f"{bulk:,.0f}",
                    f"{tail:,.0f}",
                    f"{rhat:.3f}",
                    *(number(e, 2) for e in mcse),
                )
                for name, bulk, tail, rhat, *mcse in table[
                    ["ess_bulk", "ess_tail", "r_hat", "mcse_mean", "mcse_sd"]
                ].itertuples()
            ),
        ),
        "summarised": (len(table), len(every)),
        "mixing": list(exhibits.mixing(fit, tree, traced)),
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


def _side_by_side(verdict: Verdict) -> Grid:
    rows = []
    for name, row in verdict.table.iterrows():
        width = min(row["exact_sd"], row["exact_upper"] - row["exact_lower"])
        means = alike([row["exact_mean"], row["sampled_mean"]], width)
        rows.append((str(name), *means, number(row["exact_sd"]), number(row["sampled_sd"])))
    header = ("", "exact mean", "sampled mean", "exact sd", "sampled sd")
    return Grid(header, tuple(rows)).abridged(MOST_SUMMARISED)


def _failures(verdict: Verdict) -> Grid:
    rows = [
        (f"{check.quantity}: {check.check}", f"{check.z:.1f}", f"{check.limit:.1f}")
        for check in exhibits.failed(verdict).head(100).itertuples()
    ]
    return Grid(("", "error, in MCSE", "limit"), tuple(rows))


def _bars(fit: "Fit") -> list[list[float]]:
    """Each weight's lower end, mean and upper end, from -1 to 1 on a scale of its own."""
    values = fit.summary()[["lower", "mean", "upper"]].to_numpy()[: len(fit.terms)]
    scaled = values / np.abs(values).max(axis=1, keepdims=True).clip(1e-300)
    return list(np.nan_to_num(scaled).round(3).tolist())
