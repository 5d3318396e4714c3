"""A fit's part of an answer, and the files that can be written from it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plumbfit.atomic import replacing
from plumbfit.cli.command import command_line
from plumbfit.cli.output import Answer
from plumbfit.errors import InputError, listing

if TYPE_CHECKING:
    from plumbfit.fitting import Fit

_FIGURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps", ".tif", ".tiff", ".webp")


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
    }


def add_warnings(answer: Answer, fit: "Fit") -> None:
    """For `--json`: where the model does not suit the data. A printed fit shows that itself."""
    from plumbfit.diagnose.findings import Diagnosis

    answer.add("warnings", Diagnosis(fit.diagnose().warnings).to_dict())


@dataclass(frozen=True)
class Files:
    """Where `--save`, `--plot` and `--report` are to write."""

    save: str | None = None
    plot: str | None = None
    report: str | None = None

    def __post_init__(self) -> None:
        if self.plot is not None and Path(self.plot).suffix.lower() not in _FIGURES:
            raise InputError(f"Cannot draw {self.plot}: it must end in {listing(_FIGURES)}.")

    def check(self, fit: "Fit") -> None:
        """Refuse now what would be refused after sampling."""
        if self.save:
            from plumbfit.saving import check_savable

            check_savable(fit.problem.design)

    def write(self, fit: "Fit", draws: Any = None, **report: Any) -> None:
        if self.save:
            fit.save(self.save)
        if self.plot:
            with replacing(self.plot) as scratch:
                fit.plot().savefig(scratch)
        if self.report:
            from rich.console import Console

            with Console(stderr=True).status("Writing the report"):
                fit.report(self.report, draws, command=command_line(), **report)
