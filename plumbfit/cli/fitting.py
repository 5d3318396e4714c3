"""`plumbfit fit` and `plumbfit update`."""

from typing import TYPE_CHECKING, Any

import click

import plumbfit as pf
from plumbfit.cli import options
from plumbfit.cli.command import SOURCE, Command
from plumbfit.cli.output import Answer, records
from plumbfit.cli.results import Files, add_warnings, numbers_of
from plumbfit.errors import InputError

if TYPE_CHECKING:
    from plumbfit.fitting import Fit


@click.command(cls=Command)
@click.argument("file", type=SOURCE)
@click.argument("formula")
@options.model
@options.files
@click.option("--estimates", is_flag=True, help="Add the ML, MAP and empirical Bayes estimates.")
@click.option("--loo", is_flag=True, help="Add leave-one-out cross-validation.")
@click.option("--kfold", "folds", type=int, metavar="S", help="Add S-fold cross-validation.")
@click.option("--contiguous", is_flag=True, help="Make each fold a run of neighbouring rows.")
@click.option("--test", type=SOURCE, help="Add a score on the rows of this file.")
@options.seed
@options.reading
def fit(
    file: str,
    formula: str,
    save: str | None,
    plot: str | None,
    report: str | None,
    estimates: bool,
    loo: bool,
    folds: int | None,
    contiguous: bool,
    test: str | None,
    **keywords: Any,
) -> Answer:
    """Fit a formula to a table, and print the posterior.

    FILE is text, a workbook, Parquet or NetCDF, or - for standard input.

    \b
    plumbfit fit data.csv "y ~ powers(x, 3)" --sigma err --plot fit.png
    """
    files = Files(save, plot, report)
    if contiguous and folds is None:
        raise InputError("--contiguous says how to cut the folds, so it needs --kfold.")
    if (loo or folds is not None) and keywords["stream"] is None:
        keywords["stream"] = False
    fitted = pf.fit(formula, file, **options.given(keywords))
    files.check(fitted)
    answer = _described(fitted)
    if estimates:
        _add_estimates(answer, fitted)
    if loo:
        _add_elpd(answer, "loo", "Leave-one-out", fitted.loo())
    if folds is not None:
        result = fitted.kfold(folds, fitted.seed, shuffle=not contiguous)
        _add_elpd(answer, "kfold", f"{folds}-fold", result)
    if test is not None:
        # Line numbers are those of FILE.
        reading = options.only_reading(keywords | {"lines": None, "skip": None})
        score = fitted.score(test, **reading)
        answer.add("test", score.to_dict(), str(score))
    files.write(fitted)
    return answer


@click.command(cls=Command)
@click.argument("saved", metavar="FIT", type=SOURCE)
@click.argument("file", type=SOURCE)
@options.new_sigma
@options.files
@options.reading
def update(
    saved: str, file: str, save: str | None, plot: str | None, report: str | None, **keywords: Any
) -> Answer:
    """Add rows to a saved fit, under the same prior.

    \b
    plumbfit update monday.nc tuesday.csv --save tuesday.nc
    """
    files = Files(save, plot, report)
    updated = pf.load(saved).update(file, **options.given(keywords))
    answer = _described(updated)
    if save is None:
        answer.sections.append((f"{saved} is unchanged. To keep this fit, give --save.",))
    files.write(updated)
    return answer


def _described(fitted: "Fit") -> Answer:
    from plumbfit.answers.rankings import rankings_of

    answer = Answer(numbers_of(fitted), [(fitted,)])
    for name, ranking in rankings_of(fitted).items():
        answer.add(name, records(ranking.table(fitted, 0.95), ranking.item))
    add_warnings(answer, fitted)
    return answer


def _add_estimates(answer: Answer, fitted: "Fit") -> None:
    """Each that this model has; and for one that it lacks, the reason."""
    for name in ("ml", "map", "empirical_bayes"):
        try:
            estimate = getattr(fitted, name)
        except InputError as error:
            answer.add(name, None, str(error))
        else:
            answer.add(name, estimate.to_dict(), str(estimate))


def _add_elpd(answer: Answer, key: str, title: str, result: Any) -> None:
    answer.add(
        key,
        {name: getattr(result, name) for name in ("elpd", "se", "p", "method", "notes")},
        f"{title} ({result.method}): elpd {result.elpd:.2f} ± {result.se:.2f}, "
        f"{result.p:.1f} effective parameters.",
        *result.notes,
    )
