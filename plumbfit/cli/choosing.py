"""`plumbfit compare`."""

from typing import TYPE_CHECKING, Any

import click

import plumbfit as pf
from plumbfit.cli import values
from plumbfit.cli.command import SOURCE, Arguments, command, option
from plumbfit.cli.options import FILE, MODEL, READING, REPORT, SEED
from plumbfit.cli.output import Answer, records
from plumbfit.cli.results import numbers_of
from plumbfit.errors import InputError, listing, suggestion

if TYPE_CHECKING:
    import pandas as pd

_BY_LOO = ("elpd", "se", "elpd_diff", "dse", "p", "weight")
_BY_EVIDENCE = ("log_evidence", "probability", "if_wider", "if_narrower")
_RANKING = (
    option("--by", click.Choice(["loo", "evidence"]), "What to rank by first."),
    option(
        "--variant",
        values.keywords,
        "Also fit each formula with these keywords, such as 'prior=shrink, nu=4'. Repeatable.",
        "KEYWORDS",
        multiple=True,
    ),
)
_CURVES = (
    option(
        "--sweep",
        values.numbers,
        "Put each of 0:9, or of 2,4,8, in the place of {} in one formula.",
        "VALUES",
    ),
    option(
        "--lambdas",
        values.penalties,
        "The ridge errors of one formula at each λ of a list, or over a range that is 'auto'.",
        "VALUES",
    ),
)


@command(
    FILE,
    click.Argument(["formulas"], nargs=-1, required=True),
    *MODEL,
    *_RANKING,
    *_CURVES,
    option("--test", SOURCE, "Held-out rows, to score a sweep or each λ on."),
    REPORT,
    SEED,
    *READING,
)
def compare(args: Arguments) -> Answer:
    """Rank models by leave-one-out and by evidence.

    \b
    plumbfit compare data.csv "y ~ x" "y ~ powers(x, 2)"
    plumbfit compare data.csv "y ~ x" --variant "nu=4" --variant "log_sigma=x"
    plumbfit compare data.csv "y ~ powers(x, {})" --sweep 0:9
    """
    shared = args.given(*MODEL, SEED, *READING)
    return _curve(args, shared) if args.given(*_CURVES) else _ranking(args, shared)


def _ranking(args: Arguments, shared: dict[str, Any]) -> Answer:
    from plumbfit.choice.candidates import fit_all

    if args.test is not None:
        raise InputError("--test goes with --sweep or --lambdas. For one model, use fit --test.")
    known = [parameter.name for parameter in MODEL]
    for name in (name for _, keywords in args.variant for name in keywords if name not in known):
        raise InputError(
            f"A variant cannot set {name!r}.{suggestion(name, known)} It can set {listing(known)}."
        )
    models = {
        f"{formula}, {text}" if text else formula: {"formula": formula, **keywords}
        for formula in args.formulas
        for text, keywords in (("", {}), *args.variant)
    }
    fits = fit_all(models, args.file, shared)
    table = pf.compare(fits, by=args.by or "loo")
    answer, best = _tabulated(table, "model"), table.index[0]
    answer.data = numbers_of(fits[best]) | answer.data
    criterion = "evidence" if args.by == "evidence" else "leave-one-out"
    answer.add("best", best, f"Best by {criterion}: {best}")
    if args.report:
        pf.reports.comparison_report(args.report, table, fits)
    return answer


def _curve(args: Arguments, shared: dict[str, Any]) -> Answer:
    """The errors of one formula, as its size or its penalty varies."""
    used, (formula, *others) = list(args.given(*_CURVES, *_RANKING, REPORT)), args.formulas
    if len(used) > 1:
        raise InputError(f"--{used[0]} and --{used[1]} do not go together.")
    if others:
        raise InputError(f"--{used[0]} takes one formula, not {len(args.formulas)}.")
    if args.sweep is not None:
        table = pf.sweep(formula, args.sweep, args.file, test=args.test, **shared)
        answer = _tabulated(table, "value")
        chosen = pf.fit(formula.replace("{}", str(table.attrs["best"])), args.file, **shared)
        answer.data = numbers_of(chosen) | answer.data
    else:
        lambdas = args.lambdas or None
        table = pf.validation_curve(formula, args.file, lambdas, test=args.test, **shared)
        answer = _tabulated(table, "lambda")
    best = table.attrs["best"]
    answer.add("best", best, f"Leave-one-out chooses {'λ = ' * (args.sweep is None)}{best:.4g}.")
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
