"""Match formulas to the columns of a source, and make the `Design` that they describe."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design import terms
from plumbfit.design.curve.draft import sides_of
from plumbfit.design.design import Design
from plumbfit.design.error_bars import ErrorBars, columns_named
from plumbfit.design.formula.operators import refuse_arithmetic
from plumbfit.design.formula.parsing import ANY_COLUMNS, split, with_dot
from plumbfit.design.formula.side import Side, caller_scope
from plumbfit.design.tables.batch import Batch
from plumbfit.design.tables.schema import Schema
from plumbfit.errors import InputError
from plumbfit.io import units
from plumbfit.io.columns.clock import Clock
from plumbfit.io.columns.kinds import LABELS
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
        cls,
        text: str,
        log_sigma: str | None,
        sigma: Any,
        sigma_of: str | None,
        data: Any,
        reading: Reading,
        more: Sequence[str] = (),
    ) -> Self:
        """For a first fit."""
        scope, texts = caller_scope(), _side_texts(text, log_sigma)
        wanted = _mentioned(texts, scope)
        wanted = wanted._replace(names=[*wanted.names, *columns_named(sigma), *more])
        source = open_source(data, wanted, reading)
        bars = ErrorBars.given(sigma, source.names)
        errors = (*(bars.columns if bars else ()), *more)
        if any("." in side for side in texts):
            # "." stands for every column but the response, the error bars, `more` and an index.
            taken = source.pick([*_mentioned(texts[:1], scope).names, *errors]).values()
            proper = source.names[: len(source.names) - source.coordinates]
            others = tuple(n for j, n in enumerate(proper) if j not in taken and _is_named(n))
            texts = [with_dot(side, others) for side in texts]
        sides = tuple(Side.of(side, scope, source.names) for side in texts)
        picked = source.pick([*(name for side in sides for name in side.variables), *errors])
        bars = bars and bars.with_owner(sigma_of, sides[0], sides[1].variables)
        return cls(text, log_sigma, bars, sides, source, picked)

    @classmethod
    def after(
        cls,
        design: Design,
        sigma: Any,
        sigma_of: str | None,
        data: Any,
        reading: Reading,
        more: Sequence[str] = (),
    ) -> Self:
        """For rows that follow a fit, as in an update."""
        sides = design.sides
        wanted = [*(name for side in sides for name in side.variables), *more]
        usual = design.error_bars.columns if design.error_bars and sigma is None else ()
        source = open_source(
            data, Wanted([*wanted, *usual, *columns_named(sigma)], design.categorical), reading
        )
        bars = later_error_bars(design, sigma, sigma_of, source.names)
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

    def design(
        self,
        sides: Sequence[Side],
        batch: Batch,
        schema: Schema,
        clocks: Mapping[str, Clock],
        most_bytes: float = math.inf,
    ) -> tuple[Design, list[Array]]:
        """Learn from the batch whatever `sides` have not yet; with its matrix for each side."""
        frame, place = batch.table.frame, batch.table.place
        learnt = [terms.learn(side, frame, place, most_bytes) for side in sides]
        response, basis, *noise = (basis for basis, _ in learnt)
        text = tuple(name for name, kind in schema.kinds.items() if kind == LABELS)
        found = self.source.units_of(self.picked)
        design = Design(
            basis=basis,
            formula=self.text,
            response=response,
            error_bars=self.error_bars and replace(self.error_bars, values=None),
            noise_formula=self.log_sigma,
            noise_basis=noise[0] if noise else None,
            text_columns=text,
            dates=clocks,
            units={name: unit for name, unit in found.items() if name not in (*text, *clocks)},
            spellings=schema.spellings,
        )
        if len(response) != 1 or design.sides[0].levels:
            raise InputError(
                f"The response must be one column of numbers, and {self.response} is not. "
                "For arithmetic, write it as I(a + b)."
            )
        if "/" in self.text:
            refuse_arithmetic(split(self.text)[1], frozenset(design.sides[1].levels))
        check_units(design, design.error_bars, self.source, self.picked)
        return design, [matrix for _, matrix in learnt]


def whole_table(
    data: Any,
    reading: Mapping[str, Any] | None = None,
    formulas: Iterable[str] = (),
    every_row: bool = False,
) -> Table:
    """Every column and row, read once, for several fits. `formulas` help to find the header."""
    texts = [side for text in formulas for side in _sides_with_columns(text)]
    wanted = _mentioned(texts, caller_scope())._replace(every_row=every_row, takes_all=True)
    source = open_source(data, wanted, Reading.of(reading))
    table = source.whole({str(j): j for j in range(len(source.names))})
    frame = table.frame.set_axis(list(source.names), axis=1)
    return replace(
        table, frame=frame, notes=source.notes, coordinates=source.coordinates, units=source.units
    )


def later_error_bars(
    design: Design, sigma: Any, sigma_of: str | None, columns: Sequence[str]
) -> ErrorBars | None:
    """Those of rows that come after a fit. Whatever is not said of them is as in that fit."""
    usual = design.error_bars
    bars = usual if sigma is None else ErrorBars.given(sigma, columns)
    if bars is None or (usual and sigma_of is None):
        return bars and usual and replace(bars, of=usual.of)
    if sigma_of is None and np.ndim(sigma) == 0 and not isinstance(sigma, str):
        return bars  # One number, in a fit without error bars, is the sd of the noise.
    if design.response is None:  # A fit of arrays, which the command line gave a formula.
        return bars
    return bars.with_owner(sigma_of, design.sides[0], design.predictors)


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


def _mentioned(texts: Iterable[str], scope: Mapping[str, Any]) -> Wanted:
    """The columns that these sides name, by which a file's header is found."""
    sides = [Side.of(with_dot(text, ANY_COLUMNS), scope, ()) for text in texts]
    names = dict.fromkeys(n for side in sides for n in side.variables if n not in ANY_COLUMNS)
    return Wanted(list(names), {name for side in sides for name in side.declared_categorical})


def _sides_with_columns(text: str) -> list[str]:
    """Of an equation only the left: the header is what tells columns from parameters."""
    if (sides := sides_of(text)) is None:
        return _side_texts(text, None)
    from plumbfit.design.curve.equation import response_of

    return [response_of(sides[0])]


def _side_texts(text: str, log_sigma: str | None) -> list[str]:
    """The response, the predictors and any `log_sigma`."""
    left, right = split(text)
    if left is None:
        raise InputError(f"The formula {text!r} has no response: write it as 'y ~ x'.")
    sides = [left, right, *([split(log_sigma)[1]] if log_sigma is not None else [])]
    for side in sides:
        refuse_arithmetic(side)
    return sides


def _is_named(name: str) -> bool:
    """False for the column of row numbers that pandas and R write without a name."""
    return bool(name) and name != "Unnamed: 0"
