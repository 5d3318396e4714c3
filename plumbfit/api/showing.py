"""A fit as text, a figure and a report."""

import os
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from plumbfit.api.sampled import Sampled
from plumbfit.design.borrowed import RowsChanged
from plumbfit.reports.sheet import Sheet, printable, size
from plumbfit.spec.words import title

if TYPE_CHECKING:
    from pathlib import Path

    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from rich.console import RenderableType

    from plumbfit.diagnose.findings import Diagnosis
    from plumbfit.verdict import Verdict
    from plumbfit.verdict.naming import Names


class Showing(Sampled):
    """A fit as text, a figure and a report."""

    def plot(
        self,
        x: Any = None,
        draws: Any = None,
        *,
        over: Any = None,
        prob: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """The data with the curve and its bands.

        With several predictors it is a panel for each; for a design matrix, the data against the
        fit; and for a fit without rows, the weights. `plumbfit.reports` has every other figure.

        Args:
            x: The predictor to plot against, or a value for each fitted row.
            draws: Draws whose bands are to be laid over the exact ones.
            over: The two ends of the range of x to draw, which may go beyond the data.
            prob: The probability inside the bands.
            ax: Axes to draw on. Without them the figure is new, and pyplot does not hold it.
        """
        from plumbfit.reports.curves import plot_fit

        return plot_fit(self, x, draws, over=over, prob=prob, ax=ax)

    def diagnose(self) -> "Diagnosis":
        """Whether the model suits the data: tests of the residuals, and of the priors against them.

        Returns:
            A finding for each check, and those that matter as `.warnings`. A suitable model gets
            a warning about once in a hundred fits.
        """
        return self._diagnosis

    def report(
        self,
        path: str | os.PathLike[str],
        draws: Any = None,
        *,
        verdict: "Verdict | None" = None,
        names: "Names | None" = None,
        seed: int | None = None,
        command: str | None = None,
    ) -> "Path":
        """Write one self-contained HTML file, and return its path.

        Args:
            draws: Anyone's draws, as for `verify`. Without them an exact fit's report has the
                exact parts only, and a sampled fit's uses its own.
            verdict: The verdict on those draws, if it is already made.
            names: Where to find the unknowns among the draws, as for `verify`.
            seed: For the verdict; it is recorded in the report.
            command: A command that remakes the report, to be shown in it.
        """
        from plumbfit.reports.report import write_report

        return write_report(self, path, draws, verdict, names, seed, command)

    def __repr__(self) -> str:
        return printable(f"<Fit {title(self.problem)}: {size(self)}>")

    def __str__(self) -> str:
        return str(self._sheet())

    def __rich__(self) -> "RenderableType":
        return self._sheet().__rich__()

    def _repr_html_(self) -> str:
        return self._sheet()._repr_html_()

    def _sheet(self) -> Sheet:
        from plumbfit.diagnose.findings import Diagnosis, unchecked

        try:
            found = self.diagnose().warnings
        except RowsChanged as error:
            found = (unchecked("rows", "The residuals", str(error)),)
        return replace(Sheet.of(self), warnings=Diagnosis(found) if found else None)

    @cached_property
    def _diagnosis(self) -> "Diagnosis":
        from plumbfit.diagnose.suitability import diagnose

        return diagnose(self.problem, self.posterior)
