"""Which columns of a source a model reads, and as what."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from plumbfit.arrays import Array
from plumbfit.data import formula, terms
from plumbfit.data.dates import Clock, origin_of
from plumbfit.data.design import Design
from plumbfit.data.formula import Columns, Side
from plumbfit.data.intake import Batch
from plumbfit.data.kinds import LABELS, NUMBERS, Kind, kind_of
from plumbfit.data.reading import Reading
from plumbfit.data.sources import open_source
from plumbfit.data.table import Source, Table
from plumbfit.errors import InputError


@dataclass(frozen=True, eq=False)
class Request:
    """The formulas of a first fit, matched to a source.

    Attributes:
        sides: The response, the predictors and any `log_sigma`.
        picked: The position in the source of each column that they, or the error bars, read.
    """

    text: str
    log_sigma: str | None
    error_column: str | None
    sides: tuple[Side, ...]
    source: Source
    picked: Mapping[str, int]

    @classmethod
    def of(
        cls, text: str, log_sigma: str | None, error_column: str | None, data: Any, reading: Reading
    ) -> Self:
        scope, texts = formula.caller_scope(), _texts(text, log_sigma)
        errors = [error_column] if error_column else []
        source = open_source(data, [*mentioned([text], log_sigma), *errors], reading)
        if any("." in side for side in texts):
            taken = source.pick([*formula.mentioned(texts[0], scope), *errors]).values()
            proper = source.names[: len(source.names) - source.coordinates]
            others = tuple(n for j, n in enumerate(proper) if j not in taken and _is_named(n))
            texts = [formula.with_dot(side, others) for side in texts]
        sides = tuple(formula.side_of(side, scope, source.names) for side in texts)
        wanted = [name for side in sides for name in side.variables]
        return cls(text, log_sigma, error_column, sides, source, source.pick([*wanted, *errors]))

    def kinds(self, table: Table, reading: Reading) -> dict[str, Kind]:
        declared = {name for side in self.sides for name in formula.labels(side)}
        kinds = {name: kind_of(table, name, reading, name in declared) for name in self.picked}
        numeric = {self.error_column: "The error bars", self.sides[0].text[4:]: "The response"}
        for name, role in numeric.items():
            if name in kinds and kinds[name].holds in ("labels", "dates"):
                cells = table.frame[name].dropna()
                if kinds[name].style.startswith("%"):
                    kinds[name] = NUMBERS
                    continue
                raise InputError(
                    f"{role} must be numbers, but {name} holds {kinds[name].holds} such as "
                    f"{str(cells.iloc[0])!r}."
                )
        return kinds

    def design(
        self,
        columns: Sequence[Columns],
        batch: Batch,
        kinds: Mapping[str, Kind],
        clocks: Mapping[str, Clock],
    ) -> tuple[Design, list[Array]]:
        """Fix from the batch whatever `columns` leave open; with its matrix for each side."""
        learnt = [terms.learn(side, batch.table.frame, batch.table.place) for side in columns]
        response, basis, *noise = (basis for basis, _ in learnt)
        if len(response) != 1 or (response.columns and response.columns.levels):
            raise InputError(
                f"The response must be one column of numbers, and {self.sides[0].text[4:]} is not. "
                "For arithmetic, write it as I(a + b)."
            )
        text = tuple(name for name, kind in kinds.items() if kind == LABELS)
        design = Design(
            basis, self.text, response, self.error_column, self.log_sigma, *noise or [None],
            text_columns=text, dates=clocks,
        )  # fmt: skip
        return design, [matrix for _, matrix in learnt]


def mentioned(formulas: Iterable[str], log_sigma: str | None = None) -> list[str]:
    """The columns that formulas name, by which a file's header is found."""
    scope = formula.caller_scope()
    sides = [side for text in formulas for side in _texts(text, log_sigma)]
    return list(dict.fromkeys(name for side in sides for name in formula.mentioned(side, scope)))


def earliest(batch: Batch) -> dict[str, Any]:
    """The first date, or the shortest duration, in each column of them."""
    frame = batch.table.frame
    timed = [name for name, dtype in frame.dtypes.items() if dtype.kind in "Mm" and len(frame)]
    return {str(name): frame[name].min() for name in timed}


def known_kinds(design: Design, table: Table, reading: Reading) -> dict[str, Kind]:
    """The kinds of the first fit, in the style in which this table writes them."""
    kinds = {}
    for name in map(str, table.frame.columns):
        if name in design.text_columns:
            kinds[name] = LABELS
        elif name in design.dates:
            kinds[name] = _timed_kind(name, design.dates[name], table, reading)
        elif table.frame[name].dtype.kind in "iufb":
            kinds[name] = NUMBERS
        else:
            found = kind_of(table, name, reading, declared_labels=True)
            kinds[name] = found if found.holds == "truths" else NUMBERS
    return kinds


def date_notes(clocks: Mapping[str, Clock], kinds: Mapping[str, Kind]) -> tuple[str, ...]:
    styles = {name: f" ({kind.style})" if kind.style else "" for name, kind in kinds.items()}
    return tuple(
        f"{name} holds {'dates' if clock.origin else 'times'}{styles[name]}, counted in {clock}."
        for name, clock in clocks.items()
    )


def _timed_kind(name: str, clock: Clock, table: Table, reading: Reading) -> Kind:
    if reading.date_unit not in (None, clock.unit) or (
        clock.origin and origin_of(reading) not in (None, clock.origin)
    ):
        raise InputError(f"The first fit fixed date_unit= and date_origin=: {name} is in {clock}.")
    kind = kind_of(table, name, reading)
    if kind == LABELS:
        return Kind("dates" if clock.origin else "durations")
    if kind == NUMBERS and clock.origin:
        column = table.frame[name]
        values = pd.to_numeric(column, errors="coerce").dropna().to_numpy(np.float64)
        is_year = len(values) and (np.abs(values - int(clock.origin[:4])) < 300).all()
        if is_year and (clock.unit == "years" or column.dtype != np.float64):
            raise InputError(
                f"{name} holds dates, counted in {clock}, and {values[0]:g} looks like a year. "
                f"Write it as a date, such as '{values[0]:.0f}-01-01'."
            )
    return kind


def _texts(text: str, log_sigma: str | None) -> list[str]:
    left, right = formula.split(text)
    if left is None:
        raise InputError(f"The formula {text!r} has no response: write it as 'y ~ x'.")
    return [left, right, *([formula.split(log_sigma)[1]] if log_sigma is not None else [])]


def _is_named(name: str) -> bool:
    """False for the column of row numbers that pandas and R write without a name."""
    return bool(name) and name != "Unnamed: 0"
