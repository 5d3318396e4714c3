"""What the checks of a model's suitability found."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal

from plumbfit.reports.sheet import as_text, plain

if TYPE_CHECKING:
    from rich.console import RenderableType

# Of each of the seven checks, so that a suitable model is warned about once in a hundred or less.
LEVEL = 0.0015


@dataclass(frozen=True)
class Finding:
    """The outcome of one check.

    Attributes:
        status: A warning needs a departure that is both beyond chance and large enough to matter.
        advice: With a warning, what helps.
        p: The chance of so large a departure if the model were right.
    """

    name: str
    status: Literal["ok", "warning", "unchecked"]
    headline: str
    detail: str = ""
    advice: str = ""
    p: float | None = None


def unchecked(name: str, topic: str, why: str) -> Finding:
    return Finding(name, "unchecked", f"{topic}: not checked", why)


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The findings on one fit. Iterate over them, or pick one by its name."""

    findings: tuple[Finding, ...]

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self if finding.status == "warning")

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __getitem__(self, name: str) -> Finding:
        return {finding.name: finding for finding in self}[name]

    def to_dict(self) -> dict[str, Any]:
        """The findings by name, ready for JSON."""
        return {finding.name: asdict(finding) for finding in self}

    def __repr__(self) -> str:
        return as_text(self.__rich__())

    def _repr_html_(self) -> str:
        from plumbfit.reports.templating import render

        return render("diagnosis.html", diagnosis=self)

    def __rich__(self) -> "RenderableType":
        from rich.table import Table

        styles = {"ok": "green", "warning": "bold yellow", "unchecked": "dim"}
        table = Table.grid(padding=(0, 2))
        for finding in self:
            text = " ".join([f"{finding.headline}.", finding.detail, finding.advice])
            table.add_row(plain(finding.status, styles[finding.status]), plain(text.strip()))
        return table
