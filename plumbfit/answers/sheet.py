"""What a fit says about itself, ready for a terminal, a notebook or a report."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from plumbfit.answers import sampled, weights
from plumbfit.answers.fitted import Fitted
from plumbfit.design.borrowed import RowsChanged
from plumbfit.design.design import Design
from plumbfit.diagnose.findings import Diagnosis, unchecked
from plumbfit.digits import estimate, number
from plumbfit.errors import counted
from plumbfit.spec import Relevance, StudentT
from plumbfit.spec.words import Statement, describe, title
from plumbfit.text import TextTable, plain

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True)
class Sheet:
    """The model, the rows used, the summary, the evidence and any warnings, all as text."""

    title: str
    size: str
    statements: tuple[Statement, ...]
    notes: tuple[str, ...]
    table: TextTable
    evidence: str
    extras: Mapping[str, TextTable]
    warnings: Diagnosis | None

    @classmethod
    def of(cls, fit: Fitted) -> Self:
        summary = weights.summary(fit, 0.95)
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
            TextTable(header, tuple(rows)),
            _evidence(fit),
            _extras(fit),
            _warnings(fit),
        )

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
        for heading, table in self.extras.items():
            parts += [plain(heading, "bold"), table, ""]
        parts += [plain(self.evidence), *(["", self.warnings] if self.warnings else [])]
        return Group(*parts)  # type: ignore[arg-type]


def size(fit: Fitted) -> str:
    """'6 rows, 2 weights, exact posterior'."""
    left_out = f" ({fit.left_out:,} left out)" if fit.left_out else ""
    method = "exact posterior" if fit.exact else "posterior sampled by NUTS"
    rows = counted(fit.problem.summary.n, "row")
    return f"{rows}{left_out}, {counted(len(fit.terms), 'weight')}, {method}"


def _warnings(fit: Fitted) -> Diagnosis | None:
    try:
        found = fit.diagnose().warnings
    except RowsChanged as error:
        found = (unchecked("rows", "The residuals", str(error)),)
    return Diagnosis(found) if found else None


def _unit_of(label: str, design: Design) -> str:
    """That of the noise, or of the weight of a constant, a level, a column or a power of one."""
    y = design.units.get(design.response_name)
    name, _, power = label.partition("^")
    is_term = label in design.basis.terms
    if y and (label == "Intercept" if is_term else label == "sigma" and not design.error_bars):
        return y
    if is_term and name in design.units:
        x = design.units[name]
        x = x if x.replace("_", "").isalpha() else f"({x})"
        return f"{f'{y} ' if y else ''}per {x}{f'^{power}' * bool(power)}"
    is_level = is_term and ":" not in label and label.partition("[")[0] in design.categorical
    return y if y and is_level else ""


def _evidence(fit: Fitted) -> str:
    if not fit.exact:
        return (
            f"A model with {fit.problem.sampled_because} has no closed form: these numbers come "
            "from draws, and mcse is the Monte Carlo error of each mean."
        )
    posterior = fit.exact_posterior("The evidence")
    if reason := posterior.improper_prior:
        return f"No log evidence, as {reason}."
    return f"Log evidence: {posterior.log_evidence:.2f}"


def _extras(fit: Fitted) -> dict[str, TextTable]:
    """The top of the rankings that Student-t noise and a relevance prior give."""
    tables = {}
    if fit.problem.component(StudentT):
        least = sampled.outliers(fit, 0.95).head(5)[["residual", "z", "weight"]]
        tables["The least trusted rows (an ordinary row has a weight near 1)"] = least
    if fit.problem.component(Relevance):
        most = sampled.relevance(fit, 0.95).head(8)[["effect", "lower", "upper", "p_sign"]]
        tables["The most relevant terms (effect of one sd, in spreads of y)"] = most
    return {
        heading: TextTable.of(
            table.index, {name: map(number, table[name]) for name in table.columns}
        )
        for heading, table in tables.items()
    }
