"""The `Intake` of a source, once it is known how the labels in all its rows are spelt."""

from collections.abc import Mapping
from dataclasses import replace

from plumbfit.design import formula, streaming
from plumbfit.design.design import Design
from plumbfit.design.error_bars import ErrorBars
from plumbfit.design.intake import Intake
from plumbfit.design.request import Request
from plumbfit.io.columns import cells, labels
from plumbfit.io.columns.cells import is_missing
from plumbfit.io.columns.fills import DOUBTFUL_LABELS
from plumbfit.io.columns.kinds import LABELS, NUMBERS, Kind, written
from plumbfit.io.reading import Reading
from plumbfit.io.table import Table


def intake_of(request: Request, table: Table, reading: Reading, is_whole: bool) -> Intake:
    """What each column holds, and how its labels are spelt in all the rows."""
    kinds, source = request.kinds(table, reading), request.source
    if request.earlier:
        return later_intake(request.earlier, kinds, reading, request.error_bars)
    texts = [name for name, kind in kinds.items() if kind == LABELS]
    if source.file and reading.ignore_case is None:
        for name in texts:
            missing = cells.MISSING_LABEL + f"|{'|'.join(DOUBTFUL_LABELS)}" * (not reading.real)
            labels.refuse_twins(name, sorted(written(table, name, reading, missing)), source.file)
    declared = {name for side in request.sides for name in formula.labels(side)}
    coded = [n for n in declared if kinds[n] == NUMBERS and table.frame[n].dtype.kind == "O"]
    names = coded + texts * bool(reading.ignore_case)
    if is_whole or not names:
        found = {name: written(table, name, reading, "") for name in names}
    else:
        found = streaming.labels_in(source, {name: request.picked[name] for name in names}, reading)
    for name in coded:
        numbers = {label for label in found[name] if not is_missing(label)}
        if labels.are_distinct_numbers(numbers) or not numbers:
            found[name] = frozenset(numbers)
        else:
            kinds[name] = LABELS
            del found[name]
    spellings = {name: tuple(sorted(seen)) for name, seen in found.items() if seen}
    return Intake(kinds, reading, request.error_bars, spellings)


def later_intake(
    design: Design, kinds: Mapping[str, Kind], reading: Reading, error_bars: ErrorBars | None
) -> Intake:
    """Labels are as in the first fit: NA is one if it was one there."""
    levels = text_levels(design)
    for mark in sorted(
        {*DOUBTFUL_LABELS} & {label for known in levels.values() for label in known}
    ):
        reading = replace(reading, real=f"{reading.real or ''} {mark}".strip())
    every = tuple(label for known in levels.values() for label in known)
    caseless = {
        name: levels.get(name, every) for name in design.text_columns if reading.ignore_case
    }
    return Intake(kinds, reading, error_bars, {**caseless, **design.spellings})


def text_levels(design: Design) -> dict[str, tuple[str, ...]]:
    """The levels of each factor that are text."""
    found = (
        pair for basis in design.bases if basis.columns for pair in basis.columns.levels.items()
    )
    return {name: tuple(x for x in levels if isinstance(x, str)) for name, levels in found}
