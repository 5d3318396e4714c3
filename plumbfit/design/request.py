"""Which columns of a source a model reads, and as what."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from plumbfit.arrays import Array
from plumbfit.design import formula, terms
from plumbfit.design.design import Design
from plumbfit.design.error_bars import ErrorBars, Sigma, columns_named
from plumbfit.design.formula import Columns, Side
from plumbfit.design.intake import Batch, Intake
from plumbfit.design.operators import refuse_arithmetic
from plumbfit.errors import InputError, counted, listing
from plumbfit.io import units
from plumbfit.io.columns import labels
from plumbfit.io.columns.clock import Clock, origin_of
from plumbfit.io.columns.kinds import LABELS, NUMBERS, Kind, holds_truths, is_model_time, kind_of
from plumbfit.io.reading import Reading
from plumbfit.io.sources import open_source
from plumbfit.io.table import Source, Table, Wanted


@dataclass(frozen=True, eq=False)
class Request:
    """Formulas, matched to a source.

    Attributes:
        sides: The response, the predictors and any `log_sigma`.
        picked: The position in the source of each column that they, or the error bars, read.
        earlier: The design of an earlier fit, if these rows are to follow it.
    """

    text: str
    log_sigma: str | None
    error_bars: ErrorBars | None
    sides: tuple[Side, ...]
    source: Source
    picked: Mapping[str, int]
    earlier: Design | None = None

    @classmethod
    def first(
        cls, text: str, log_sigma: str | None, sigma: Sigma, data: Any, reading: Reading
    ) -> Self:
        scope, texts = formula.caller_scope(), _texts(text, log_sigma)
        wanted = mentioned([text], log_sigma)
        wanted = wanted._replace(names=[*wanted.names, *columns_named(sigma)])
        source = open_source(data, wanted, reading)
        bars = ErrorBars.given(sigma, source.names)
        errors = bars.columns if bars else ()
        if any("." in side for side in texts):
            taken = source.pick([*formula.mentioned(texts[0], scope), *errors]).values()
            proper = source.names[: len(source.names) - source.coordinates]
            others = tuple(n for j, n in enumerate(proper) if j not in taken and _is_named(n))
            texts = [formula.with_dot(side, others) for side in texts]
        sides = tuple(formula.side_of(side, scope, source.names) for side in texts)
        picked = source.pick([*(name for side in sides for name in side.variables), *errors])
        bars = bars and bars.belonging(sigma[1], sides[0], sides[1].variables)
        return cls(text, log_sigma, bars, sides, source, picked)

    @classmethod
    def after(cls, design: Design, sigma: Sigma, data: Any, reading: Reading) -> Self:
        sides = tuple(basis.columns.side for basis in design.bases if basis.columns)
        wanted = [name for side in sides for name in side.variables]
        usual = design.error_bars.columns if design.error_bars and sigma[0] is None else ()
        source = open_source(
            data, Wanted([*wanted, *usual, *columns_named(sigma)], design.categorical), reading
        )
        bars = later_error_bars(design, sigma, source.names)
        picked = source.pick([*wanted, *(bars.columns if bars else ())])
        found = {n: u for n, u in source.units_of(picked).items() if n not in design.dates}
        design = replace(
            design, error_bars=bars and replace(bars, values=None), units={**found, **design.units}
        )
        check_units(design, bars, source, picked)
        return cls(str(design.formula), design.noise_formula, bars, sides, source, picked, design)

    @property
    def response(self) -> str:
        return self.text.partition("~")[0].strip()

    def kinds(self, table: Table, reading: Reading) -> dict[str, Kind]:
        if self.earlier:
            return known_kinds(self.earlier, table, reading)
        declared = {name for side in self.sides for name in formula.labels(side)}
        column = self.error_bars.text if self.error_bars else None
        numeric = {column: "The error bars", self.response.strip("`"): "The response"}
        kinds = {}
        for name in self.picked:
            how = replace(reading, date_format="none") if name in numeric else reading
            kinds[name] = kind = kind_of(table, name, how, name in declared)
            if name in numeric or name in self.sides[0].variables:
                kinds[name] = kind._replace(may_be_labels=False)
            if name in numeric and kind.holds in ("labels", "dates"):
                cells = table.frame[name].astype("str").str.strip().fillna("")
                row = int(np.argmax(cells != ""))
                advice = f" If it marks a gap, give {reading.adding('missing', cells.iloc[row])}."
                raise InputError(
                    f"{numeric[name]} must be numbers, but {name} holds {kind.holds} such as "
                    f"{cells.iloc[row]!r} in {table.place(row)}.{advice * (kind == LABELS)}"
                )
        return kinds

    def design(
        self,
        columns: Sequence[Columns],
        batch: Batch,
        intake: Intake,
        clocks: Mapping[str, Clock],
        most_bytes: float = math.inf,
    ) -> tuple[Design, list[Array]]:
        """Fix from the batch whatever `columns` leave open; with its matrix for each side."""
        learnt = [
            terms.learn(side, batch.table.frame, batch.table.place, most_bytes) for side in columns
        ]
        response, basis, *noise = (basis for basis, _ in learnt)
        if len(response) != 1 or (response.columns and response.columns.levels):
            raise InputError(
                f"The response must be one column of numbers, and {self.response} is not. "
                "For arithmetic, write it as I(a + b)."
            )
        if "/" in self.text and basis.columns:
            refuse_arithmetic(formula.split(self.text)[1], frozenset(basis.columns.levels))
        text = tuple(name for name, kind in intake.kinds.items() if kind == LABELS)
        bars = self.error_bars and replace(self.error_bars, values=None)
        design = Design(basis, self.text, response, bars, self.log_sigma)
        design = replace(
            design, noise_basis=next(iter(noise), None), text_columns=text, dates=clocks
        )
        found = {
            n: u for n, u in self.source.units_of(self.picked).items() if n not in (*text, *clocks)
        }
        design = replace(design, units=found, spellings=intake.spellings)
        check_units(design, bars, self.source, self.picked)
        return design, [matrix for _, matrix in learnt]


def mentioned(formulas: Iterable[str], log_sigma: str | None = None) -> Wanted:
    """The columns that formulas name, by which a file's header is found."""
    scope = formula.caller_scope()
    texts = [side for text in formulas for side in _texts(text, log_sigma)]
    names = list(dict.fromkeys(name for text in texts for name in formula.mentioned(text, scope)))
    sides = (Side(formula.with_dot(text, formula.ANY_COLUMNS), (), {}) for text in texts)
    return Wanted(names, {name for side in sides for name in formula.labels(side)})


def later_error_bars(design: Design, sigma: Sigma, columns: Sequence[str]) -> ErrorBars | None:
    """Those of rows that come after a fit. Whatever is not said of them is as in that fit."""
    usual, (given, sigma_of) = design.error_bars, sigma
    bars = usual if given is None else ErrorBars.given((given, None), columns)
    if bars is None or (usual and sigma_of is None):
        return bars and usual and replace(bars, of=usual.of)
    if sigma_of is None and np.ndim(given) == 0 and not isinstance(given, str):
        return bars  # One number, in a fit without error bars, is the sd of the noise.
    response = design.response and design.response.columns
    return bars.belonging(sigma_of, response.side, design.predictors) if response else bars


def earliest(batch: Batch) -> dict[str, Any]:
    """The first date, or the shortest duration, in each column of them."""
    frame = batch.table.frame
    kinds = {str(name): dtype.kind for name, dtype in frame.dtypes.items() if len(frame)}
    timed = [
        n for n, kind in kinds.items() if kind in "Mm" or (kind == "O" and is_model_time(frame[n]))
    ]
    return {name: frame[name].min() for name in timed}


def check_units(
    design: Design, bars: ErrorBars | None, source: Source, picked: Mapping[str, int]
) -> None:
    """Refuse a column in another unit than the fit's, or error bars unlike their values."""
    found = source.units_of(picked)
    pairs = [(name, f"the fit has {name}", design.units.get(name)) for name in found]
    if bars and bars.text in found:
        owner = bars.of or design.response_name
        pairs += [(str(bars.text), f"{owner} is", found.get(owner) or design.units.get(owner))]
    for name, other, unit in pairs:
        if unit and units.conflict(found[name], unit):
            where = f" in {source.file}" if source.file else ""
            raise InputError(
                f"{name} is in {found[name]!r}{where}, but {other} in {unit!r}, and nothing is "
                "converted. Convert the column; or, if both are the same unit, rename it"
                f"{' with columns=' * bool(source.file)}."
            )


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
            kinds[name] = Kind("truths") if holds_truths(table, name, reading) else NUMBERS
    return kinds


def column_notes(design: Design, kinds: Mapping[str, Kind], from_file: bool) -> Iterator[str]:
    """How dates are counted, and which columns turned out to hold labels."""
    for name, clock in design.dates.items():
        style = f" ({kinds[name].style})" if kinds[name].style else ""
        yield f"{name} holds {'dates' if clock.origin else 'times'}{style}, counted in {clock}."
    for name, levels in design.basis.columns.levels.items() if design.basis.columns else ():
        if from_file and name in design.text_columns:
            yield f"{name} holds {counted(len(levels), 'label')}: {listing(levels, 5)}."
        if twins := labels.twins(map(str, levels)):
            yield f"In {name}, {listing(twins)} count as different levels."


def _timed_kind(name: str, clock: Clock, table: Table, reading: Reading) -> Kind:
    if reading.date_unit not in (None, clock.unit) or (
        clock.origin and origin_of(reading) not in (None, clock.origin)
    ):
        raise InputError(f"The first fit fixed date_unit= and date_origin=: {name} is in {clock}.")
    if reading.date_format is None and table.frame[name].dtype != np.float64:
        reading = replace(reading, date_format=clock.date_format)
    kind = kind_of(table, name, reading)
    if kind == LABELS:
        return Kind("dates" if clock.origin else "durations")
    if kind.holds == "numbers" and clock.origin:
        column = table.frame[name]
        values = pd.to_numeric(column, errors="coerce").dropna().to_numpy(np.float64)
        is_year = len(values) and (np.abs(values - int(clock.origin[:4])) < 300).all()
        if is_year and (clock.unit == "years" or column.dtype != np.float64):
            raise InputError(
                f"{name} holds dates, counted in {clock}, and {values[0]:g} looks like a year. "
                f"Write it as a date, such as '{values[0]:.0f}-01-01'."
            )
        # A spreadsheet counts days from the end of 1899.
        serial = (int(clock.origin[:4]) - 1900) * 365.25
        is_serial = len(values) and serial > 2e4 and (np.abs(values - serial) < 1e4).all()
        if is_serial and table.lines is not None and clock.unit in ("days", "weeks", "years"):
            raise InputError(
                f"{name} holds dates, counted in {clock}, and {values[0]:g} in {table.file} looks "
                "like a spreadsheet's number for a date. Format the column as dates."
            )
    return kind


def _texts(text: str, log_sigma: str | None) -> list[str]:
    left, right = formula.split(text)
    if left is None:
        raise InputError(f"The formula {text!r} has no response: write it as 'y ~ x'.")
    sides = [left, right, *([formula.split(log_sigma)[1]] if log_sigma is not None else [])]
    for side in sides:
        refuse_arithmetic(side)
    return sides


def _is_named(name: str) -> bool:
    """False for the column of row numbers that pandas and R write without a name."""
    return bool(name) and name != "Unnamed: 0"
