"""What a fit says about itself, ready for a terminal, a notebook or a report."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from plumbfit.design.borrowed import RowsChanged
from plumbfit.errors import counted
from plumbfit.reports.digits import estimate, number
from plumbfit.spec.words import Statement, describe, title

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.text import Text

    from plumbfit.design.design import Design
    from plumbfit.diagnose.findings import Diagnosis
    from plumbfit.fitting import Fit


@dataclass(frozen=True)
class Grid:
    """A table of text. The first cell of each row is its label."""

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    @property
    def width(self) -> int:
        """In letters, with a gap after each column."""
        return sum(1 + max(map(len, column)) for column in zip(*self.rows, strict=True))

    def abridged(self, most: int) -> "Grid":
        """The first and last rows, if there are more than `most`."""
        if len(self.rows) <= most:
            return self
        head, tail = self.rows[: most * 2 // 3], self.rows[-(most // 3) :]
        gap = (f"… {len(self.rows) - len(head) - len(tail):,} more", *[""] * len(self.header[1:]))
        return Grid(self.header, (*head, gap, *tail))

    def __rich__(self) -> "RenderableType":
        from rich import box
        from rich.table import Table

        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for k, name in enumerate(self.header):
            table.add_column(plain(name), justify="right" if k else "left", overflow="fold")
        for row in self.rows:
            table.add_row(*map(plain, row))
        return table


@dataclass(frozen=True)
class Sheet:
    """The model, the rows used, the summary, the evidence and any warnings, all as text."""

    title: str
    size: str
    statements: tuple[Statement, ...]
    notes: tuple[str, ...]
    table: Grid
    evidence: str
    extras: Mapping[str, Grid]
    warnings: "Diagnosis | None" = None

    @classmethod
    def of(cls, fit: "Fit") -> Self:
        summary = fit.summary()
        rows = [(str(label), *estimate(*row)) for label, *row in summary.itertuples()]
        header = ("", "mean", "sd", "2.5%", "97.5%", *summary.columns[4:])
        design, notes = fit.problem.design, fit.notes
        if design.units:
            header, rows = (*header, "unit"), [(*row, _unit_of(row[0], design)) for row in rows]
            notes += (f"Units: {', '.join(f'{n} in {u}' for n, u in design.units.items())}.",)
        return cls(
            title(fit.problem),
            size(fit),
            describe(fit.problem),
            notes,
            Grid(header, tuple(rows)),
            _evidence(fit),
            _extras(fit),
        )

    @classmethod
    def printed(cls, fit: "Fit") -> Self:
        """With the warnings of its diagnosis."""
        from plumbfit.diagnose.findings import Diagnosis, unchecked

        try:
            found = fit.diagnose().warnings
        except RowsChanged as error:
            found = (unchecked("rows", "The residuals", str(error)),)
        return replace(cls.of(fit), warnings=Diagnosis(found) if found else None)

    def __str__(self) -> str:
        return as_text(self.__rich__())

    def __rich__(self) -> "RenderableType":
        from rich.console import Group
        from rich.table import Table

        model = Table.grid(padding=(0, 2))
        for topic, words, symbols in self.statements:
            model.add_row(plain(topic, "bold"), plain(words))
            model.add_row("", plain(",  ".join(symbols), "cyan"))
        for k, note in enumerate(self.notes):
            model.add_row(plain("" if k else "Data", "bold"), plain(note))
        parts = [plain(self.title, "bold"), plain(self.size), "", model, "", self.table, ""]
        for heading, grid in self.extras.items():
            parts += [plain(heading, "bold"), grid, ""]
        parts += [plain(self.evidence), *(["", self.warnings] if self.warnings else [])]
        return Group(*parts)  # type: ignore[arg-type]

    def _repr_html_(self) -> str:
        from plumbfit.reports.templating import render

        return render("sheet.html", sheet=self)


def size(fit: "Fit") -> str:
    """'6 rows, 2 weights, exact posterior'."""
    left_out = f" ({fit.left_out:,} left out)" if fit.left_out else ""
    method = "exact posterior" if fit.exact else "posterior sampled by NUTS"
    return f"{counted(fit.n, 'row')}{left_out}, {counted(len(fit.terms), 'weight')}, {method}"


def printable(text: str) -> str:
    """`text`, with any control character spelt out so that nothing obeys it."""
    return text.translate({code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))})


def plain(text: str, style: str = "") -> "Text":
    """`text` for a terminal, where it cannot be taken for markup."""
    from rich.text import Text

    return Text(printable(text), style, overflow="fold")


def as_text(renderable: "RenderableType") -> str:
    """What a terminal would show, without the colours."""
    from rich.console import Console

    console = Console(width=100, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        console.print(renderable)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _unit_of(label: str, design: "Design") -> str:
    """That of the noise, or of the weight of a constant, a level, a column or a power of one."""
    y = design.units.get(design.response_name)
    name, _, power = label.partition("^")
    is_term = label in design.basis.terms
    if y and (label == "Intercept" if is_term else label == "sigma" and not design.error_bars):
        return y
    if is_term and name in design.units:
        x = (
            design.units[name]
            if design.units[name].replace("_", "").isalpha()
            else f"({design.units[name]})"
        )
        return f"{f'{y} ' if y else ''}per {x}{f'^{power}' * bool(power)}"
    is_level = is_term and ":" not in label and label.partition("[")[0] in design.categorical
    return y if y and is_level else ""


def _evidence(fit: "Fit") -> str:
    if not fit.exact:
        return (
            f"A model with {fit.problem.sampled_because} has no closed form: these numbers come "
            "from draws, and mcse is the Monte Carlo error of each mean."
        )
    if reason := fit.exact_posterior("The evidence").improper_prior:
        return f"No log evidence, as {reason}."
    return f"Log evidence: {fit.log_evidence:.2f}"


def _extras(fit: "Fit") -> dict[str, Grid]:
    """The top of the rankings that Student-t noise and a relevance prior give."""
    tables = {}
    if fit.problem.noise.nu is not None:
        least = fit.outliers().head(5)[["residual", "z", "weight"]]
        tables["The least trusted rows (an ordinary row has a weight near 1)"] = least
    if fit.problem.prior.kind == "ard":
        most = fit.relevance().head(8)[["effect", "lower", "upper", "p_sign"]]
        tables["The most relevant terms (effect of one sd, in spreads of y)"] = most
    return {
        heading: Grid(
            ("", *table.columns),
            tuple((str(label), *map(number, row)) for label, *row in table.itertuples()),
        )
        for heading, table in tables.items()
    }
