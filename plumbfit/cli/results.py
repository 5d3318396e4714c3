"""What the commands do with a fit: make it, describe it, and write files from it."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import plumbfit as pf
from plumbfit.atomic import replacing
from plumbfit.cli.command import Arguments
from plumbfit.cli.options import MODEL, OUTPUTS, READING, SEED
from plumbfit.cli.output import Answer, records

if TYPE_CHECKING:
    import pandas as pd

    from plumbfit.fitting import Fit


def fit_file(args: Arguments) -> "Fit":
    """If the fit is to be saved and cannot be, that is said now and not after sampling."""
    fit = pf.fit(args.formula, args.file, **args.given(*MODEL, SEED, *READING))
    if args.save:
        from plumbfit.saving import check_savable

        check_savable(fit.problem.design)
    return fit


def numbers_of(fit: "Fit") -> dict[str, Any]:
    """The keys that `--json` gives for every fit."""
    summary, d = fit.summary(), len(fit.terms)
    has_evidence = fit.exact and not fit.exact_posterior("The evidence").improper_prior
    return {
        "n": fit.n,
        "terms": fit.terms,
        **{name: column.iloc[:d] for name, column in summary.items() if isinstance(name, str)},
        "log_evidence": fit.log_evidence if has_evidence else None,
        "hyperparameters": {
            str(name).removesuffix(" (hyperparameter)"): row
            for name, row in summary.iloc[d:].to_dict("index").items()
        },
        "method": summary.attrs["method"],
        "formula": fit.problem.design.formula,
        "left_out": fit.left_out,
        "notes": fit.notes,
        **_of_the_curve(fit, summary.iloc[d:]),
    }


def _of_the_curve(fit: "Fit", beyond_weights: "pd.DataFrame") -> dict[str, Any]:
    """The further keys of an equation, or of a formula with unknowns."""
    from plumbfit.answers.unknowns import cautions

    if (curve := fit.problem.design.curve) is None:
        return {}
    return {
        "unknowns": dict(zip(curve.unknowns, beyond_weights.to_dict("records"), strict=False)),
        "constants": curve.constants,
        "modes": records(fit.modes(), "mode") if fit.exact and curve.unknowns else None,
        "cautions": cautions(fit),
    }


def described(fit: "Fit") -> Answer:
    """The printed fit; and for `--json`, its numbers and its warnings."""
    warnings = {finding.name: asdict(finding) for finding in fit.diagnose().warnings}
    return Answer(numbers_of(fit) | {"warnings": warnings}, [(fit,)])


def write_files(fit: "Fit", args: Arguments, draws: Any = None, **report: Any) -> None:
    """Those that `--save`, `--plot` and `--report` ask for."""
    paths = args.given(*OUTPUTS)
    if path := paths.get("save"):
        fit.save(path)
    if path := paths.get("plot"):
        with replacing(path) as scratch:
            fit.plot().savefig(scratch)
    if path := paths.get("report"):
        from rich.console import Console

        with Console(stderr=True).status("Writing the report"):
            fit.report(path, draws, command=args.command_line, **report)
