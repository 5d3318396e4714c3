"""`plumbfit predict` and `plumbfit invert`, which answer from a saved fit."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import click

import plumbfit as pf
from plumbfit.cli import options, values
from plumbfit.cli.command import SOURCE, TARGET, Command
from plumbfit.cli.output import Answer
from plumbfit.cli.results import numbers_of
from plumbfit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from plumbfit.fitting import Fit

_BANDS = ("mean", "sd", "lower", "upper", "curve_sd", "curve_lower", "curve_upper", "noise_sd")


@click.command(cls=Command)
@click.argument("saved", metavar="FIT", type=SOURCE)
@click.argument("file", metavar="NEW_FILE", type=SOURCE)
@click.option("--out", type=TARGET, help="Write the predictions: .csv, .tsv or .parquet.")
@click.option(
    "--keep", metavar="COLUMN", multiple=True, help="Copy a column, such as an ID, to the output."
)
@options.new_sigma
@options.prob
@click.option("--quantile", type=float, metavar="P", multiple=True, help="Add a quantile.")
@click.option(
    "--exceeds", type=float, metavar="Y", multiple=True, help="Add the probability of exceeding Y."
)
@click.option(
    "--loss",
    type=values.loss,
    metavar="LOSS",
    help="Add the best prediction under a loss: squared, absolute, or the costs UNDER:OVER of "
    "each unit too low and too high.",
)
@click.option(
    "--of",
    type=click.Choice(["reading", "curve"]),
    default="reading",
    help="Whether those three are about a new reading (the default) or the curve.",
)
@options.reading
def predict(
    saved: str,
    file: str,
    out: str | None,
    keep: tuple[str, ...],
    sigma: float | str | None,
    prob: float,
    quantile: tuple[float, ...],
    exceeds: tuple[float, ...],
    loss: Any,
    of: Literal["reading", "curve"],
    **keywords: Any,
) -> Answer:
    """Predict at the rows of a file, from a saved fit.

    Without --out, a terminal gets a table, and a pipe or a file gets CSV.

    \b
    plumbfit predict fit.nc new.csv --out predictions.csv
    plumbfit predict fit.nc new.csv --exceeds 400 --loss 3:1
    """
    from plumbfit.cli.tables import shown, spreadsheet_safe, writer

    write = writer(out) if out else None
    fitted = _with_formula(pf.load(saved))
    asked = {"new": file, "sigma": sigma, **options.given(keywords)}
    found = fitted.predict(prob=prob, **asked)
    columns = {name: found[name] for name in dict.fromkeys([*_BANDS, *map(str, found)])}
    columns |= {f"quantile_{p!r}": fitted.quantile(p, of=of, **asked) for p in quantile}
    columns |= {
        f"exceeds_{repr(y).removesuffix('.0')}": fitted.exceedance(y, of=of, **asked)
        for y in exceeds
    }
    if loss is not None:
        columns |= {str(k): x for k, x in fitted.decide(loss=loss, of=of, **asked).items()}
    table = _inputs(fitted, asked, keep).rename(
        columns=lambda name: f"{name} (input)" if name in columns else name
    )
    table = table.assign(**{name: x.to_numpy().ravel() for name, x in columns.items()})

    design = fitted.problem.design
    title = design.with_unit(design.response_name) if design.units else None
    answer = Answer(numbers_of(fitted) | {"prob": prob, "predictions": dict(table.items())})
    if write is None:
        answer.csv = spreadsheet_safe(table)
        brief = table.drop(columns=["curve_sd", "noise_sd"]).dropna(axis=1, how="all")
        answer.sections.append((shown(brief.rename(columns=design.with_unit), title, index=False),))
    else:
        write(table)
    return answer


@click.command(cls=Command, context_settings={"ignore_unknown_options": True})
@click.argument("saved", metavar="FIT", type=SOURCE)
@click.argument("readings", type=values.real, nargs=-1, required=True)
@click.option("--between", nargs=2, metavar="LOW HIGH", help="The range in which x may lie.")
@click.option("--sigma", type=float, help="The error bar of each reading.")
@options.sigma_of
@click.option(
    "--at",
    type=values.pair,
    metavar="NAME=VALUE",
    multiple=True,
    help="The value of another column of the formula. Repeatable.",
)
@options.prob
def invert(
    saved: str,
    readings: tuple[float, ...],
    between: tuple[str, str] | None,
    sigma: float | None,
    sigma_of: str | None,
    at: tuple[tuple[str, str], ...],
    prob: float,
) -> Answer:
    """Find the x at which new readings were taken.

    All of the READINGS are of the same unknown x.

    \b
    plumbfit invert calibration.nc 14.8 15.2 --between 0 50
    """
    fitted = pf.load(saved)
    text = fitted.problem.design.text_columns
    others = {name: value if name in text else _number_or_date(value) for name, value in at}
    ends = between and (_number_or_date(between[0]), _number_or_date(between[1]))
    found = fitted.invert(readings, ends, sigma=sigma, sigma_of=sigma_of, at=others, prob=prob)
    answer = Answer(numbers_of(fitted))
    answer.add("inverse", found.to_dict(), str(found))
    return answer


def _number_or_date(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text


def _with_formula(fitted: "Fit") -> "Fit":
    """A fit of a design matrix, as that of the formula which adds up columns named as its terms."""
    from plumbfit.design.formula import Columns, Side, with_dot
    from plumbfit.saving.allowed import check_formula

    design = fitted.problem.design
    if design.formula is not None:
        return fitted
    check_formula(side := Side(with_dot("0 + .", fitted.terms), fitted.terms, {}))
    design = replace(design, formula=side.text, basis=replace(design.basis, columns=Columns(side)))
    return replace(fitted, problem=replace(fitted.problem, design=design))


def _inputs(fitted: "Fit", asked: dict[str, Any], keep: tuple[str, ...]) -> "pd.DataFrame":
    """The columns to `keep`, and those that the predictions were made from, with dates as dates."""
    design = fitted.problem.design
    frame, clocks = fitted.points(**asked).frame, design.dates
    assert frame is not None
    frame = frame.assign(**{n: clocks[n].to_dates(frame[n]) for n in clocks if n in frame})
    if others := [name for name in keep if name not in frame]:
        from plumbfit.io.reading import Reading
        from plumbfit.io.sources import open_source
        from plumbfit.io.table import Wanted

        wanted = [*others, *map(str, frame)]
        reading = Reading.of(options.only_reading(asked))
        source = open_source(
            asked["new"], Wanted(wanted, {*others, *design.categorical}, True), reading
        )
        kept = source.whole(source.pick(wanted)).frame[others]
        if len(kept) != len(frame):
            raise InputError(
                f"Some lines of {source.file} may be rows or text, as --keep reads more of them. "
                "Say which are rows with lines= or skip=."
            )
        frame = kept.assign(**{str(name): column.array for name, column in frame.items()})
    return frame
