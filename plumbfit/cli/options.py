"""The parameters that several commands take. An option is named as its keyword in the library."""

from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import click

from plumbfit.cli import values
from plumbfit.cli.command import SOURCE, TARGET, option
from plumbfit.errors import InputError, listing
from plumbfit.io.reading import Reading

_FIGURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps", ".tif", ".tiff", ".webp")


def _reading_option(field: Field[Any]) -> click.Option:
    name, about = field.name.replace("_", "-"), field.metadata
    if about["type"] is bool:
        return click.Option([f"--{name}/--no-{name}"], default=None, help=about["help"])
    metavar = f"[{'|'.join(about['choices'])}]" if about["choices"] else None
    return option(f"--{name}", about["type"], about["help"], metavar)


def _check_figure(_context: click.Context, _option: click.Parameter, path: str | None) -> Any:
    if path is not None and Path(path).suffix.lower() not in _FIGURES:
        raise InputError(f"Cannot draw {path}: it must end in {listing(_FIGURES)}.")
    return path


def _by_name(_context: click.Context, _option: click.Parameter, pairs: Any) -> Any:
    names = [name for name, _ in pairs]
    for name in (name for name in names if names.count(name) > 1):
        raise InputError(f"--unknown gives {name!r} twice.")
    return dict(pairs) or None


FILE = click.Argument(["file"], type=SOURCE)
FORMULA = click.Argument(["formula"])
SAVED = click.Argument(["saved"], metavar="FIT", type=SOURCE)

READING = tuple(map(_reading_option, fields(Reading)))
SIGMA_OF = option(
    "--sigma-of",
    str,
    "Whose error bars they are, for a response such as log(N): N, to have them propagated, "
    "or 'log(N)'.",
    "NAME",
)
MODEL = (
    option(
        "--unknown",
        values.unknown,
        "A parameter that is not linear, with its range, hyperprior or value: tau=0.1:10, "
        "P='LogUniform(1, 100)' or k=2. Repeatable.",
        "NAME=VALUE",
        multiple=True,
        callback=_by_name,
    ),
    option(
        "--prior",
        values.prior,
        "auto (the default), weak, flat, shrink, ard, or 'Normal(0, sd=10)'.",
    ),
    option(
        "--alpha",
        values.precision,
        "The prior precision of the weights: a number, or a hyperprior such as 'Gamma(2, 1)'.",
        "VALUE",
    ),
    option(
        "--sigma",
        values.sigma,
        "The noise sd: a number, a hyperprior, or error bars as a column or an expression.",
        "VALUE",
    ),
    SIGMA_OF,
    option("--beta", values.precision, "The noise precision: a number or a hyperprior.", "VALUE"),
    option(
        "--errors",
        click.Choice(["absolute", "relative", "scatter"]),
        "Error bars are absolute (the default), relative, or come with unknown scatter.",
        "KIND",
    ),
    option(
        "--nu",
        values.precision,
        "Student-t noise, for outliers: its degrees of freedom, or their hyperprior.",
        "VALUE",
    ),
    option("--log-sigma", str, "Noise that changes: 'bs(x, df=5)', say.", "FORMULA"),
    option("--correlated", str, "Noise that is correlated along this column of times.", "COLUMN"),
    option("--within", str, "The column that labels independent series.", "COLUMN"),
    option("--length", values.precision, "The correlation length, or its hyperprior.", "VALUE"),
    option("--share", values.precision, "The correlated share, or its hyperprior.", "VALUE"),
    option("--cov", SOURCE, "The covariance matrix of the response, in place of error bars."),
    option(
        "--x-sigma",
        values.x_sigma,
        "The error bars of one predictor, as a column or a number: x=sx, say.",
        "NAME=VALUE",
    ),
    option("--x-rho", values.error_bars, "The correlation of the errors in x and y.", "VALUE"),
    option("--x-sd", values.precision, "The sd of the true x, or its hyperprior.", "VALUE"),
)
NEW_SIGMA = (
    option(
        "--sigma",
        values.error_bars,
        "The error bars of the new rows: a number, a column or an expression.",
        "VALUE",
    ),
    SIGMA_OF,
)
SEED = option("--seed", click.IntRange(min=0), "For all that is random.", "N", default=0)
PROB = option(
    "--prob",
    click.FloatRange(0, 1, min_open=True, max_open=True),
    "The probability inside an interval; by default, 0.95.",
    default=0.95,
)
REPORT = option("--report", TARGET, "Write a self-contained HTML report.")
OUTPUTS = (
    option("--save", TARGET, "Save the fit, for predict, invert and update."),
    option(
        "--plot", TARGET, "Draw the data and bands: .png, .svg or .pdf.", callback=_check_figure
    ),
    REPORT,
)
