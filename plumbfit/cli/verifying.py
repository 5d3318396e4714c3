"""`plumbfit verify` and `plumbfit demo`."""

from typing import TYPE_CHECKING, Any

import click

import plumbfit as pf
from plumbfit.atomic import write_bytes
from plumbfit.cli import options, values
from plumbfit.cli.command import SOURCE, TARGET, Command
from plumbfit.cli.output import Answer, Status
from plumbfit.cli.results import Files, add_warnings, numbers_of
from plumbfit.errors import InputError

if TYPE_CHECKING:
    from plumbfit.fitting import Fit

DEMO_FORMULA = "co2 ~ powers(years, 2) + fourier(years, 1, 2)"
_DEMO_ORIGIN = 1980


@click.command(cls=Command)
@click.argument("file", type=SOURCE)
@click.argument("formula")
@options.model
@click.option(
    "--draws",
    type=SOURCE,
    multiple=True,
    help="Anyone's draws: an ArviZ NetCDF file, or a CmdStan CSV file (repeat for each chain). "
    "Or the number of draws for NUTS to make in each chain; by default, 1000.",
)
@click.option(
    "--names",
    type=values.pair,
    metavar="OURS=THEIRS",
    multiple=True,
    help="Where an unknown is among the draws, such as w=coef or x=slope. Repeatable.",
)
@click.option("--level", type=float, help="How often right draws may fail; by default, 0.001.")
@click.option("--chains", type=int, help="The number of chains; by default, 4.")
@click.option("--tune", type=int, help="The number of warm-up draws in each chain.")
@click.option("--target-accept", type=float, help="The acceptance rate that NUTS aims at.")
@click.option("--form", type=click.Choice(["fast", "textbook"]), help="Which PyMC model to sample.")
@click.option("--save-draws", type=TARGET, help="Save the draws as an ArviZ NetCDF file.")
@options.files
@options.seed
@options.reading
def verify(
    file: str,
    formula: str,
    draws: tuple[str, ...],
    names: tuple[tuple[str, str], ...],
    level: float | None,
    save_draws: str | None,
    **keywords: Any,
) -> Answer:
    """Check draws against the exact posterior.

    With no file of draws, NUTS samples the model first. The exit status is 0 for pass, 1 for fail
    and 3 for inconclusive.

    \b
    plumbfit verify data.csv "y ~ x" --report report.html
    plumbfit verify data.csv "y ~ x" --prior flat --draws theirs.nc --names w=coef
    """
    from plumbfit.verdict.judge import check_level

    files = Files(*(keywords.pop(name) for name in ("save", "plot", "report")))
    nuts = {name: keywords.pop(name) for name in ("chains", "tune", "target_accept", "form")}
    if len(draws) == 1 and draws[0].isdecimal():
        nuts["draws"], draws = int(draws[0]), ()
    if draws and (unused := options.given({**nuts, "save_draws": save_draws})):
        raise InputError(f"{next(iter(unused))}= is for sampling, but --draws gives the draws.")
    if names and not draws:
        raise InputError("--names is for a file of draws, so it needs --draws.")
    if level is not None:
        check_level(level)
    fitted = pf.fit(formula, file, **options.given(keywords))
    files.check(fitted)
    if draws:
        return _judged(fitted, draws, files, dict(names), level)
    if fitted.exact or options.given(nuts):
        sampled = fitted.sample(seed=fitted.seed, pointwise=False, **options.given(nuts))
        fitted = fitted if fitted.exact else fitted.with_draws(sampled)
    else:
        sampled = fitted.own_draws
    if save_draws:
        write_bytes(save_draws, bytes(sampled.to_netcdf(engine="h5netcdf")))
    return _judged(fitted, sampled, files, {}, level)


@click.command(cls=Command)
@click.option(
    "--report",
    type=TARGET,
    default="plumbfit-demo.html",
    help="Where to write the report; by default, plumbfit-demo.html.",
)
@options.seed
def demo(report: str, seed: int) -> Answer:
    """Fit, sample and verify the Mauna Loa CO2 record."""
    from dataclasses import replace

    data = pf.datasets.co2()
    data["years"] = data["year"] - _DEMO_ORIGIN
    about = (
        f"Weekly CO2 at Mauna Loa in ppm, against years since {_DEMO_ORIGIN}.",
        f"By {pf.datasets.CO2_CREDIT}.",
    )
    fitted = pf.fit(DEMO_FORMULA, data, seed=seed)
    fitted = replace(fitted, notes=(*about, *fitted.notes))
    return _judged(fitted, fitted.sample(seed=seed, pointwise=False), Files(report=report), {})


def _judged(
    fitted: "Fit", draws: Any, files: Files, names: dict[str, str], level: float | None = None
) -> Answer:
    verdict = fitted.verify(draws, names=names, seed=fitted.seed, **options.given({"level": level}))
    answer = Answer(numbers_of(fitted), [(fitted,)], Status[verdict.status.upper()])
    answer.add("verdict", verdict.to_dict(), verdict)
    add_warnings(answer, fitted)
    # Nobody here knows the seed of draws that came from a file.
    seed = None if isinstance(draws, tuple) else fitted.seed
    files.write(fitted, draws, verdict=verdict, names=names, seed=seed)
    return answer
