"""`plumbfit compare`."""

from typing import TYPE_CHECKING, Any, Literal

import click

import plumbfit as pf
from plumbfit.cli import options, values
from plumbfit.cli.command import SOURCE, Command
from plumbfit.cli.output import Answer, records
from plumbfit.cli.results import numbers_of
from plumbfit.errors import InputError, listing, suggestion

if TYPE_CHECKING:
    import pandas as pd

_VARIABLE = ("prior", "alpha", "sigma", "sigma_of", "beta", "errors", "nu", "log_sigma")
_BY_LOO = ("elpd", "se", "elpd_diff", "dse", "p", "weight")
_BY_EVIDENCE = ("log_evidence", "probability", "if_wider", "if_narrower")


@click.command(cls=Command)
@click.argument("file", type=SOURCE)
@click.argument("formulas", nargs=-1, required=True)
@options.model
@click.option("--by", type=click.Choice(["loo", "evidence"]), help="What to rank by first.")
@click.option(
    "--variant",
    "variants",
    type=values.keywords,
    metavar="KEYWORDS",
    multiple=True,
    help="Also fit each formula with these keywords, such as 'prior=shrink, nu=4'. Repeatable.",
)
@click.option(
    "--sweep",
    type=values.numbers,
    metavar="VALUES",
    help="Put each of 0:9, or of 2,4,8, in the place of {} in one formula.",
)
@click.option(
    "--lambdas",
    type=values.penalties,
    metavar="VALUES",
    help="The ridge errors of one formula at each λ of a list, or over a range that is 'auto'.",
)
@click.option("--test", type=SOURCE, help="Held-out rows, to score a sweep or each λ on.")
@options.report
@options.seed
@options.reading
def compare(
    file: str,
    formulas: tuple[str, ...],
    by: Literal["loo", "evidence"] | None,
    variants: tuple[tuple[str, dict[str, Any]], ...],
    sweep: list[float] | None,
    lambdas: list[float] | None,
    test: str | None,
    report: str | None,
    **keywords: Any,
) -> Answer:
    """Rank models by leave-one-out and by evidence.

    \b
    plumbfit compare data.csv "y ~ x" "y ~ powers(x, 2)"
    plumbfit compare data.csv "y ~ x" --variant "nu=4" --variant "log_sigma=x"
    plumbfit compare data.csv "y ~ powers(x, {})" --sweep 0:9
    """
    shared, curves = options.given(keywords), options.given({"sweep": sweep, "lambdas": lambdas})
    if not curves:
        if test is not None:
            raise InputError(
                "--test goes with --sweep or --lambdas. For one model, use fit --test."
            )
        return _ranking(_models(formulas, variants), file, by or "loo", report, shared)
    others = {"by": by, "variant": variants or None, "report": report}
    if len(used := [*curves, *options.given(others)]) > 1:
        raise InputError(f"--{used[0]} and --{used[1]} do not go together.")
    if len(formulas) > 1:
        raise InputError(f"--{used[0]} takes one formula, not {len(formulas)}.")
    if sweep is not None:
        table = pf.sweep(formulas[0], sweep, file, test=test, **shared)
        answer = _tabulated(table, "value")
        chosen = pf.fit(formulas[0].replace("{}", str(table.attrs["best"])), file, **shared)
        answer.data = numbers_of(chosen) | answer.data
    else:
        table = pf.validation_curve(formulas[0], file, lambdas or None, test=test, **shared)
        answer = _tabulated(table, "lambda")
    best = table.attrs["best"]
    answer.add("best", best, f"Leave-one-out chooses {'λ = ' * (sweep is None)}{best:.4g}.")
    return answer


def _models(
    formulas: tuple[str, ...], variants: tuple[tuple[str, dict[str, Any]], ...]
) -> dict[str, dict[str, Any]]:
    for name in (name for _, keywords in variants for name in keywords if name not in _VARIABLE):
        raise InputError(
            f"A variant cannot set {name!r}.{suggestion(name, _VARIABLE)} "
            f"It can set {listing(_VARIABLE)}."
        )
    return {
        f"{formula}, {text}" if text else formula: {"formula": formula, **keywords}
        for formula in formulas
        for text, keywords in (("", {}), *variants)
    }


def _ranking(
    models: dict[str, dict[str, Any]],
    file: str,
    by: Literal["loo", "evidence"],
    report: str | None,
    shared: dict[str, Any],
) -> Answer:
    from plumbfit.choice.candidates import fit_all

    fits = fit_all(models, file, shared)
    table = pf.compare(fits, by=by)
    answer, best = _tabulated(table, "model"), table.index[0]
    answer.data = numbers_of(fits[best]) | answer.data
    answer.add("best", best, f"Best by {'leave-one-out' if by == 'loo' else by}: {best}")
    if report:
        pf.reports.comparison_report(report, table, fits)
    return answer


def _tabulated(table: "pd.DataFrame", index: str) -> Answer:
    """Too wide for one table on a terminal, so one for each group of columns that it has."""
    from plumbfit.cli.tables import shown

    answer = Answer({"n": table.attrs["n"], "models": records(table, index)})
    answer.add("notes", table.attrs["notes"], *table.attrs["notes"])
    words = ("method", "evidence_prior", "note")
    groups: dict[str, list[Any]] = {
        "RMS errors": [c for c in table if c not in (*_BY_LOO, *_BY_EVIDENCE, *words)],
        "Leave-one-out": [c for c in (*_BY_LOO, "method") if c in table],
        "Evidence": [c for c in _BY_EVIDENCE if c in table],
    }
    for title, columns in groups.items():
        part = table.filter(items=columns)
        if part.notna().to_numpy().any():
            decimals = None if title == "RMS errors" else 2
            answer.sections.append((shown(part, title, decimals=decimals),))
    if notes := [f"{label}: {note}" for label, note in table.get("note", {}).items() if note]:
        answer.sections.append(tuple(notes))
    return answer
