"""`plumbfit fit` and `plumbfit update`."""

from typing import TYPE_CHECKING, Any

import click

import plumbfit as pf
from plumbfit.cli.command import SOURCE, Arguments, command, flag, option
from plumbfit.cli.options import FILE, FORMULA, MODEL, NEW_SIGMA, OUTPUTS, READING, SAVED, SEED
from plumbfit.cli.output import Answer, records
from plumbfit.cli.results import described, fit_file, write_files
from plumbfit.errors import InputError

if TYPE_CHECKING:
    from plumbfit.fitting import Fit


@command(
    FILE,
    FORMULA,
    *MODEL,
    *OUTPUTS,
    flag("--estimates", "Add the ML, MAP and empirical Bayes estimates."),
    flag("--loo", "Add leave-one-out cross-validation."),
    click.Option(["--kfold", "folds"], type=int, metavar="S", help="Add S-fold cross-validation."),
    flag("--contiguous", "Make each fold a run of neighbouring rows."),
    option("--test", SOURCE, "Add a score on the rows of this file."),
    SEED,
    *READING,
)
def fit(args: Arguments) -> Answer:
    """Fit a formula or an equation to a table, and print the posterior.

    FILE is text, a workbook, Parquet or NetCDF, or - for standard input.

    \b
    plumbfit fit data.csv "y ~ powers(x, 3)" --sigma err --plot fit.png
    plumbfit fit data.csv "y = a*exp(-t/tau) + c" --unknown tau=0.1:10
    """
    if args.contiguous and args.folds is None:
        raise InputError("--contiguous says how to cut the folds, so it needs --kfold.")
    if (args.loo or args.folds is not None) and args.stream is None:
        args.stream = False
    fitted = fit_file(args)
    answer = _with_rankings(fitted)
    if args.estimates:
        _add_estimates(answer, fitted)
    if args.loo:
        _add_elpd(answer, "loo", "Leave-one-out", fitted.loo())
    if args.folds is not None:
        result = fitted.kfold(args.folds, args.seed, shuffle=not args.contiguous)
        _add_elpd(answer, "kfold", f"{args.folds}-fold", result)
    if args.test is not None:
        args.lines = args.skip = None  # They number the lines of FILE.
        score = fitted.score(args.test, **args.given(*READING))
        answer.add("test", score.to_dict(), str(score))
    write_files(fitted, args)
    return answer


@command(SAVED, FILE, *NEW_SIGMA, *OUTPUTS, *READING)
def update(args: Arguments) -> Answer:
    """Add rows to a saved fit, under the same prior.

    \b
    plumbfit update monday.nc tuesday.csv --save tuesday.nc
    """
    updated = pf.load(args.saved).update(args.file, **args.given(*NEW_SIGMA, *READING))
    answer = _with_rankings(updated)
    if args.save is None:
        answer.sections.append((f"{args.saved} is unchanged. To keep this fit, give --save.",))
    write_files(updated, args)
    return answer


def _with_rankings(fitted: "Fit") -> Answer:
    from plumbfit.answers.rankings import rankings_of

    answer = described(fitted)
    for name, ranking in rankings_of(fitted).items():
        answer.add(name, records(ranking.table(fitted, 0.95), ranking.item))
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
