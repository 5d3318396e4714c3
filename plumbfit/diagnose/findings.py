"""What the checks of a model's suitability found."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from html import escape
from typing import TYPE_CHECKING, Any, Literal

from plumbfit.text import as_text, plain

if TYPE_CHECKING:
    from rich.console import RenderableType

# The p below which a check may warn. With seven checks, 1% of suitable models get a warning.
LEVEL = 0.0015
# Below this p a check is not called ok.
DOUBT = 0.02
_COLOURS = {"ok": "#1a7f37", "doubtful": "#57606a", "warning": "#9a6700", "unchecked": "#7a828c"}


@dataclass(frozen=True)
class Finding:
    """The outcome of one check.

    Attributes:
        status: A warning needs a departure that is both beyond chance and large enough to matter.
            A doubtful one is unusual (p < 0.02), but falls short of that.
        advice: With a warning, what helps.
        p: The chance of so large a departure if the model were right.
    """

    name: str
    status: Literal["ok", "doubtful", "warning", "unchecked"]
    headline: str
    detail: str = ""
    advice: str = ""
    p: float | None = None


def short_of_warning(name: str, p: float, ok: str, doubtful: str, detail: str = "") -> Finding:
    """A finding that is no warning: under the headline `ok` or `doubtful`, as its p decides."""
    figure = f"p = {p:.2g}" if p > 1e-10 else "p < 1e-10"
    if p >= DOUBT:
        return Finding(name, "ok", ok, f"{detail} {figure}.".strip(), p=p)
    why = "unusual, though chance can give it" if p >= LEVEL else "beyond chance, but small"
    return Finding(name, "doubtful", doubtful, f"{detail} That is {why}: {figure}.".strip(), p=p)


def unchecked(name: str, topic: str, why: str) -> Finding:
    return Finding(name, "unchecked", f"{topic}: not checked", why)


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The findings on one fit. Iterate over them, or pick one by its name."""

    findings: tuple[Finding, ...]

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self if finding.status == "warning")

    @property
    def doubts(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self if finding.status == "doubtful")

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
        rows = (
            f'<tr><th style="text-align:left;vertical-align:top;color:{_COLOURS[f.status]}">'
            f'{f.status}</th>\n<td style="text-align:left"><strong>{escape(f.headline)}.</strong> '
            f"{escape(f.detail)} <em>{escape(f.advice)}</em></td></tr>\n"
            for f in self
        )
        # The classes stop a notebook from reading users' dollar signs as maths.
        return f'<table class="tex2jax_ignore mathjax_ignore">\n{"".join(rows)}</table>'

    def __rich__(self) -> "RenderableType":
        from rich.table import Table

        styles = {"ok": "green", "doubtful": "yellow", "warning": "bold yellow", "unchecked": "dim"}
        table = Table.grid(padding=(0, 2))
        for finding in self:
            text = " ".join([f"{finding.headline}.", finding.detail, finding.advice])
            table.add_row(plain(finding.status, styles[finding.status]), plain(text.strip()))
        return table
