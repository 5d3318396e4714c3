"""`plumbfit predict` and `plumbfit invert`, which answer from a saved fit."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

import plumbfit as pf
from plumbfit import answers
from plumbfit.cli import values
from plumbfit.cli.command import SOURCE, TARGET, Arguments, command, option
from plumbfit.cli.options import NEW_SIGMA, PROB, READING, SAVED, SIGMA_OF
from plumbfit.cli.output import Answer
from plumbfit.cli.results import numbers_of
from plumbfit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from plumbfit.design.design import Design
    from plumbfit.design.rows import Points
    from plumbfit.fitting import Fit

_BANDS = ("mean", "sd", "lower", "upper", "curve_sd", "curve_lower", "curve_upper", "noise_sd")


@command(
    SAVED,
    click.Argument(["file"], metavar="NEW_FILE", type=SOURCE),
    option("--out", TARGET, "Write the predictions: .csv, .tsv or .parquet."),
    option("--keep", str, "Copy a column, such as an ID, to the output.", "COLUMN", multiple=True),
    *NEW_SIGMA,
    PROB,
    option("--quantile", float, "Add a quantile.", "P", multiple=True),
    option("--exceeds", float, "Add the probability of exceeding Y.", "Y", multiple=True),
    option(
        "--loss",
        values.loss,
        "Add the best prediction under a loss: squared, absolute, or the costs UNDER:OVER of "
        "each unit too low and too high.",
    ),
    option(
        "--of",
        click.Choice(["reading", "curve"]),
        "Whether those three are about a new reading (the default) or the curve.",
        default="reading",
    ),
    *READING,
)
def predict(args: Arguments) -> Answer:
    """Predict at the rows of a file, from a saved fit.

    Without --out, a terminal gets a table, and a pipe or a file gets CSV.

    \b
    plumbfit predict fit.nc new.csv --out predictions.csv
    plumbfit predict fit.nc new.csv --exceeds 400 --loss 3:1
    """
    from plumbfit.cli.tables import shown, spreadsheet_safe, writer

    write = writer(args.out) if args.out else None
    fitted = _with_formula(pf.load(args.saved))
    design, at = fitted.problem.design, fitted.points(args.file, **args.given(*NEW_SIGMA, *READING))
    columns = _predictions(fitted, at, args)
    table = _inputs(design, at, args).rename(columns={name: f"{name} (input)" for name in columns})
    table = table.assign(**{name: x.to_numpy().ravel() for name, x in columns.items()})
    title = design.with_unit(design.response_name) if design.units else None
    answer = Answer(numbers_of(fitted) | {"prob": args.prob, "predictions": dict(table.items())})
    if write is None:
        answer.csv = spreadsheet_safe(table)
        brief = table.drop(columns=["curve_sd", "noise_sd"]).dropna(axis=1, how="all")
        answer.sections.append((shown(brief.rename(columns=design.with_unit), title, index=False),))
    else:
        write(table)
    return answer


@command(
    SAVED,
    click.Argument(["readings"], type=values.real, nargs=-1, required=True),
    option("--between", str, "The range in which x may lie.", "LOW HIGH", nargs=2),
    option("--sigma", float, "The error bar of each reading."),
    SIGMA_OF,
    option(
        "--at",
        values.pair,
        "The value of another column of the formula. Repeatable.",
        "NAME=VALUE",
        multiple=True,
    ),
    PROB,
    context_settings={"ignore_unknown_options": True},
)
def invert(args: Arguments) -> Answer:
    """Find the x at which new readings were taken.

    All of the READINGS are of the same unknown x.

    \b
    plumbfit invert calibration.nc 14.8 15.2 --between 0 50
    """
    fitted = pf.load(args.saved)
    text = fitted.problem.design.text_columns
    at = {name: value if name in text else _number_or_date(value) for name, value in args.at}
    between = args.between and tuple(map(_number_or_date, args.between))
    found = fitted.invert(args.readings, between, at=at, **args.given(*NEW_SIGMA, PROB))
    return Answer(numbers_of(fitted) | {"inverse": found.to_dict()}, [(str(found),)])


def _predictions(fitted: "Fit", at: "Points", args: Arguments) -> dict[Any, Any]:
    """The bands, then the columns that the options add."""
    bands = answers.predictions.predict(fitted, at, args.prob)
    columns = {name: bands[name] for name in (*_BANDS, *bands)}
    for p in args.quantile:
        columns[f"quantile_{p!r}"] = answers.decisions.quantile(fitted, p, at, args.of)
    for y in args.exceeds:
        name = f"exceeds_{repr(y).removesuffix('.0')}"
        columns[name] = answers.decisions.exceedance(fitted, y, at, args.of)
    if args.loss is not None:
        columns |= answers.decisions.decide(fitted, args.loss, at, args.of).data_vars
    return columns


def _number_or_date(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text


def _with_formula(fitted: "Fit") -> "Fit":
    """A fit of a design matrix, as that of the formula which adds up columns named as its terms."""
    from plumbfit.design.formula.parsing import with_dot
    from plumbfit.design.formula.side import Side
    from plumbfit.saving.allowed import check_formula

    design = fitted.problem.design
    if design.formula is not None:
        return fitted
    check_formula(side := Side(with_dot("0 + .", fitted.terms), fitted.terms, {}))
    design = replace(design, formula=side.text, basis=replace(design.basis, side=side))
    return replace(fitted, problem=replace(fitted.problem, design=design))


def _inputs(design: "Design", at: "Points", args: Arguments) -> "pd.DataFrame":
    """The columns of `--keep`, then those that the formula used, with dates as dates."""
    frame, clocks = at.frame, design.dates
    assert frame is not None
    frame = frame.assign(**{n: clocks[n].to_dates(frame[n]) for n in clocks if n in frame})
    if others := [name for name in args.keep if name not in frame]:
        from plumbfit.io.reading import Reading
        from plumbfit.io.sources import open_source
        from plumbfit.io.table import Wanted

        wanted = [*others, *map(str, frame)]
        reading = Reading.of(args.given(*READING))
        source = open_source(
            args.file, Wanted(wanted, {*others, *design.categorical}, True), reading
        )
        kept = source.whole(source.pick(wanted)).frame[others]
        if len(kept) != len(frame):
            raise InputError(
                f"Some lines of {source.file} may be rows or text, as --keep reads more of them. "
                "Say which are rows with lines= or skip=."
            )
        frame = kept.assign(**{str(name): column.array for name, column in frame.items()})
    return frame
