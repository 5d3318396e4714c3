"""A fit as text, a figure and a report."""

from typing import TYPE_CHECKING

from plumbfit.api.core import FitCore
from plumbfit.reports.sheet import Sheet, printable, size
from plumbfit.spec.words import title

if TYPE_CHECKING:
    from rich.console import RenderableType


class Showing(FitCore):
    """A fit as text, a figure and a report."""

    def __repr__(self) -> str:
        return printable(f"<Fit {title(self.problem)}: {size(self)}>")

    def __str__(self) -> str:
        return str(Sheet.of(self))

    def __rich__(self) -> "RenderableType":
        return Sheet.of(self).__rich__()

    def _repr_html_(self) -> str:
        return Sheet.of(self)._repr_html_()
