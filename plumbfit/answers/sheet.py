"""What a fit says about itself, ready for a terminal, a notebook or a report."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from plumbfit.answers.fitted import Fitted
from plumbfit.answers.rankings import rankings_of
from plumbfit.answers.summary import summary
from plumbfit.answers.unknowns import cautions, modes
from plumbfit.design.borrowed import RowsChanged
from plumbfit.design.design import Design
from plumbfit.diagnose.findings import Diagnosis, unchecked
from plumbfit.digits import estimate, number
from plumbfit.errors import counted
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
    cautions: tuple[str, ...]
    evidence: str
    rankings: Mapping[str, TextTable]
    warnings: Diagnosis | None

    @classmethod
    def of(cls, fit: Fitted) -> Self:
        table = summary(fit, 0.95)
        rows = [(str(label), *estimate(*row)) for label, *row in table.itertuples()]
        header = ("", "mean", "sd", "2.5%", "97.5%", *table.columns[4:])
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
            cautions(fit),
            _evidence(fit),
            _modes(fit) | _rankings(fit),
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
        for heading, table in self.rankings.items():
            parts += [plain(heading, "bold"), table, ""]
        for caution in self.cautions:
            parts += [plain(caution), ""]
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
    """The unit of a row of the summary, where it follows plainly from those of the columns."""
    y = design.units.get(design.response_name, "")
    if label not in design.basis.terms:
        if label == "length":
            time = str(design.extras.get("time"))
            return design.dates[time].unit if time in design.dates else design.units.get(time, "")
        return y if label == "sigma" and not design.error_bars else ""
    name, caret, power = label.partition("^")
    if x := design.units.get(name):
        x = x if x.replace("_", "").isalpha() else f"({x})"
        return f"{y} per {x}{caret}{power}".lstrip()
    is_level = ":" not in label and label.partition("[")[0] in design.categorical
    return y if is_level or label == "Intercept" else ""


def _evidence(fit: Fitted) -> str:
    if not fit.exact:
        why = "was too hard for quadrature" if fit.problem.unsettled else "has no closed form"
        return (
            f"A model with {fit.problem.sampled_because} {why}: these numbers come from draws, and "
            "mcse is the Monte Carlo error of each mean."
        )
    posterior = fit.exact_posterior("The evidence")
    if reason := posterior.improper_prior:
        text = f"No log evidence, as {reason}."
    else:
        text = f"Log evidence: {posterior.log_evidence:.2f}"
    if len(fit.problem.outer) > 1 or posterior.error > 1e-6:
        own = f"The quadrature puts its own error at under {posterior.error:g} posterior sd."
        text = f"{text.removesuffix('.')}. {own}"
    return text


def _modes(fit: Fitted, most: int = 6) -> dict[str, TextTable]:
    curve = fit.problem.design.curve
    if not (fit.exact and curve and curve.unknowns) or (
        len(table := modes(fit)) < 2 and table["probability"].sum() > 0.99
    ):
        return {}
    top = table.head(most)
    columns = {"probability": [f"{p:.3f}" for p in top["probability"]]}
    for name in curve.unknowns:
        if f"{name}_from" in top:
            columns[name] = [
                f"{a:.10g} to {b:.10g}"
                for a, b in zip(top[f"{name}_from"], top[f"{name}_to"], strict=True)
            ]
        else:
            columns[name] = [
                " ± ".join(estimate(m, s, m - 2 * s, m + 2 * s)[:2])
                for m, s in zip(top[name], top[f"{name}_sd"], strict=True)
            ]
    rest = 1 - top["probability"].sum()
    more = f", and {rest:.2g} of the probability is elsewhere" * bool(rest >= 0.001)
    has_steps = any(f"{name}_from" in top for name in curve.unknowns)
    heading = (
        "The likeliest places"
        if has_steps
        else "There are several modes, which the rows above span"
    )
    return {heading + more: TextTable.of(top.index, columns)}


def _rankings(fit: Fitted) -> dict[str, TextTable]:
    tables = {}
    for ranking in rankings_of(fit).values():
        top = ranking.table(fit, 0.95).head(ranking.most)
        columns = {name: map(number, top[name]) for name in ranking.columns}
        tables[ranking.heading] = TextTable.of(top.index, columns)
    return tables
