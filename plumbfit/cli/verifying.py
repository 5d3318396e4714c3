"""`plumbfit verify` and `plumbfit demo`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

import plumbfit as pf
from plumbfit.atomic import write_bytes
from plumbfit.cli import values
from plumbfit.cli.command import SOURCE, TARGET, Arguments, command, option
from plumbfit.cli.options import FILE, FORMULA, MODEL, OUTPUTS, READING, SEED
from plumbfit.cli.output import Answer, Status
from plumbfit.cli.results import described, fit_file, write_files
from plumbfit.errors import InputError

if TYPE_CHECKING:
    from plumbfit.fitting import Fit

DEMO_FORMULA = "co2 ~ powers(years, 2) + fourier(years, 1, 2)"
_DEMO_ORIGIN = 1980
_NUTS = (
    option("--chains", int, "The number of chains; by default, 4."),
    option("--tune", int, "The number of warm-up draws in each chain."),
    option("--target-accept", float, "The acceptance rate that NUTS aims at."),
    option("--form", click.Choice(["fast", "textbook"]), "Which PyMC model to sample."),
)
_LEVEL = option("--level", float, "How often right draws may fail; by default, 0.001.")
_SAVE_DRAWS = option("--save-draws", TARGET, "Save the draws as an ArviZ NetCDF file.")


@command(
    FILE,
    FORMULA,
    *MODEL,
    option(
        "--draws",
        SOURCE,
        "Anyone's draws: an ArviZ NetCDF file, or a CmdStan CSV file (repeat for each chain). "
        "Or the number of draws for NUTS to make in each chain; by default, 1000.",
        multiple=True,
    ),
    option(
        "--names",
        values.pair,
        "Where an unknown is among the draws, such as w=coef or x=slope. Repeatable.",
        "OURS=THEIRS",
        multiple=True,
    ),
    _LEVEL,
    *_NUTS,
    _SAVE_DRAWS,
    *OUTPUTS,
    SEED,
    *READING,
)
def verify(args: Arguments) -> Answer:
    """Check draws against the exact posterior.

    With no file of draws, NUTS samples the model first. The exit status is 0 for pass, 1 for fail
    and 3 for inconclusive.

    \b
    plumbfit verify data.csv "y ~ x" --report report.html
    plumbfit verify data.csv "y ~ x" --prior flat --draws theirs.nc --names w=coef
    """
    from plumbfit.verdict.judge import check_level

    files, nuts = args.draws, args.given(*_NUTS)
    if len(files) == 1 and files[0].isdecimal():
        nuts["draws"], files = int(files[0]), ()
    if files and (unused := args.given(*_NUTS, _SAVE_DRAWS)):
        raise InputError(f"{next(iter(unused))}= is for sampling, but --draws gives the draws.")
    if args.names and not files:
        raise InputError("--names is for a file of draws, so it needs --draws.")
    if args.level is not None:
        check_level(args.level)
    fitted = fit_file(args)
    if files:
        return _judged(fitted, files, args, dict(args.names))
    if fitted.exact or nuts:
        draws = fitted.sample(seed=args.seed, pointwise=False, **nuts)
        fitted = fitted if fitted.exact else fitted.with_draws(draws)
    else:
        draws = fitted.own_draws
    if args.save_draws:
        write_bytes(args.save_draws, bytes(draws.to_netcdf(engine="h5netcdf")))
    return _judged(fitted, draws, args, {})


@command(
    option(
        "--report",
        TARGET,
        "Where to write the report; by default, plumbfit-demo.html.",
        default="plumbfit-demo.html",
    ),
    SEED,
)
def demo(args: Arguments) -> Answer:
    """Fit, sample and verify the Mauna Loa CO2 record."""
    data = pf.datasets.co2()
    data["years"] = data["year"] - _DEMO_ORIGIN
    about = (
        f"Weekly CO2 at Mauna Loa in ppm, against years since {_DEMO_ORIGIN}.",
        f"By {pf.datasets.CO2_CREDIT}.",
    )
    fitted = pf.fit(DEMO_FORMULA, data, correlated="years", seed=args.seed)
    fitted = replace(fitted, notes=(*about, *fitted.notes))
    return _judged(fitted, fitted.sample(seed=args.seed, pointwise=False), args, {})


def _judged(fitted: "Fit", draws: Any, args: Arguments, names: dict[str, str]) -> Answer:
    verdict = fitted.verify(draws, names=names, **args.given(SEED, _LEVEL))
    answer = described(fitted)
    answer.add("verdict", verdict.to_dict(), verdict)
    answer.status = Status[verdict.status.upper()]
    seed = None if isinstance(draws, tuple) else args.seed  # That of draws in a file is unknown.
    write_files(fitted, args, draws, verdict=verdict, names=names, seed=seed)
    return answer
