"""Groups of options that several commands take. Each carries its keyword's name."""

from collections.abc import Callable
from dataclasses import Field, fields
from typing import Any

import click

from plumbfit.cli import values
from plumbfit.cli.command import TARGET
from plumbfit.io.reading import Reading

type Decorator = Callable[[Any], Any]


def together(*options: Decorator) -> Decorator:
    """One decorator for several, listed in this order."""

    def decorate(function: Any) -> Any:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def given(keywords: dict[str, Any]) -> dict[str, Any]:
    """Those that the user gave, so that every default is the library's."""
    return {name: value for name, value in keywords.items() if value is not None}


def only_reading(keywords: dict[str, Any]) -> dict[str, Any]:
    """The given keywords that say how to read a file."""
    return given({field.name: keywords.get(field.name) for field in fields(Reading)})


def _reading_option(field: Field[Any]) -> Decorator:
    flag, about = field.name.replace("_", "-"), field.metadata
    if about["type"] is bool:
        return click.option(f"--{flag}/--no-{flag}", default=None, help=about["help"])
    metavar = f"[{'|'.join(about['choices'])}]" if about["choices"] else None
    return click.option(f"--{flag}", type=about["type"], metavar=metavar, help=about["help"])


sigma_of = click.option(
    "--sigma-of",
    metavar="NAME",
    help="Whose error bars they are, for a response such as log(N): N, to have them propagated, "
    "or 'log(N)'.",
)
reading = together(*map(_reading_option, fields(Reading)))

model = together(
    click.option(
        "--prior",
        type=values.prior,
        metavar="PRIOR",
        help="auto (the default), weak, flat, shrink, ard, or 'Normal(0, sd=10)'.",
    ),
    click.option(
        "--alpha",
        type=values.precision,
        metavar="VALUE",
        help="The prior precision of the weights: a number, or a hyperprior such as 'Gamma(2, 1)'.",
    ),
    click.option(
        "--sigma",
        type=values.sigma,
        metavar="VALUE",
        help="The noise sd: a number, a hyperprior, or error bars as a column or an expression.",
    ),
    sigma_of,
    click.option(
        "--beta",
        type=values.precision,
        metavar="VALUE",
        help="The noise precision: a number or a hyperprior.",
    ),
    click.option(
        "--errors",
        type=click.Choice(["absolute", "relative", "scatter"]),
        metavar="KIND",
        help="Error bars are absolute (the default), relative, or come with unknown scatter.",
    ),
    click.option(
        "--nu",
        type=values.precision,
        metavar="VALUE",
        help="Student-t noise, for outliers: its degrees of freedom, or their hyperprior.",
    ),
    click.option("--log-sigma", metavar="FORMULA", help="Noise that changes: 'bs(x, df=5)', say."),
)

seed = click.option(
    "--seed", type=click.IntRange(min=0), metavar="N", default=0, help="For all that is random."
)
prob = click.option(
    "--prob",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.95,
    help="The probability inside an interval; by default, 0.95.",
)
new_sigma = together(
    click.option(
        "--sigma",
        type=values.error_bars,
        metavar="VALUE",
        help="The error bars of the new rows: a number, a column or an expression.",
    ),
    sigma_of,
)
report = click.option("--report", type=TARGET, help="Write a self-contained HTML report.")
files = together(
    click.option("--save", type=TARGET, help="Save the fit, for predict, invert and update."),
    click.option("--plot", type=TARGET, help="Draw the data and bands: .png, .svg or .pdf."),
    report,
)
