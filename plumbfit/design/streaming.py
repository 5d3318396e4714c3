"""A table too large to hold: passes that fix the design, then one that reduces the rows."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial, reduce
from operator import add
from typing import Any

from plumbfit.arrays import blocks
from plumbfit.design import terms
from plumbfit.design.checks import Tally
from plumbfit.design.design import Design, Observed
from plumbfit.design.intake import Batch, Intake
from plumbfit.design.reduction import Reduced, fold_delayed
from plumbfit.design.request import Request, earliest
from plumbfit.design.survey import settled
from plumbfit.errors import InputError
from plumbfit.io.columns.clock import Clock
from plumbfit.io.columns.kinds import filled, written
from plumbfit.io.limits import check_weights
from plumbfit.io.reading import Reading
from plumbfit.io.table import Source, Table

_HEAD_ROWS = 1000
_BLOCK_CELLS = 1 << 22


def head(source: Source, picked: Mapping[str, int], reading: Reading) -> Table:
    """The first thousand or so whole rows, which show what the columns hold."""
    found: list[Table] = []
    for part in source.read(picked):
        table = part.compute() if source.dask else part
        whole = table[filled(table, reading)]
        found += [whole] if len(whole) else []
        if sum(map(len, found)) >= _HEAD_ROWS:
            break
    if not found:
        raise InputError("There are no rows to fit: none has every value that the model uses.")
    return Table.joined(found)


def labels_in(
    source: Source, picked: Mapping[str, int], reading: Reading
) -> dict[str, frozenset[str]]:
    """A pass for how the labels in these columns are written."""
    look = partial(_written, reading)
    return dict(_pass(source, picked, "Reading labels", look, partial(_by_key, _union)))


def observe(request: Request, intake: Intake, head: Table) -> Observed:
    """The same design and summary as if all the rows had been held at once."""
    fold = partial(_fold, request.source, request.picked, intake)
    design = request.earlier or _design(request, fold, intake, head)
    total: Reduced = fold("Fitting", design.dates, partial(_reduced, design), add)
    observed = total.observed(design)
    if not request.earlier:
        # The first rows may all be alike, and hide that a factor looks at other rows.
        assert observed.rows.frame is not None
        for basis in design.bases:
            assert basis.columns is not None
            terms.learn(basis.columns, observed.rows.frame, str)
    return observed


def _design(request: Request, fold: Callable[..., Any], intake: Intake, head: Table) -> Design:
    batch = intake.batch(head)
    batch.tally.require_rows()
    starts = earliest(batch)
    if starts and intake.reading.date_origin is None:
        starts = fold("Finding the first date", {}, _earliest, partial(_by_key, _sooner))
    clocks = {name: Clock.starting(first, intake.reading) for name, first in starts.items()}
    batch = batch[:_HEAD_ROWS].counted(clocks)

    def survey(look: Callable[..., Any], merge: Callable[..., Any]) -> Any:
        return fold("Surveying", clocks, partial(_looked_at, look), partial(_by_key, merge))

    columns = settled(request.sides, batch.table.frame, survey)
    return request.design(columns, batch, intake, clocks)[0]


def _fold(
    source: Source,
    picked: Mapping[str, int],
    intake: Intake,
    task: str,
    clocks: Mapping[str, Clock],
    function: Callable[[Batch, int], Any],
    merge: Callable[[Any, Any], Any],
) -> Any:
    return _pass(source, picked, task, partial(_step, intake, clocks, function), merge)


def _pass(
    source: Source,
    picked: Mapping[str, int],
    task: str,
    step: Callable[[Table, int], Any],
    merge: Callable[[Any, Any], Any],
) -> Any:
    """`step` of each part and its number, merged."""
    if source.dask:
        import dask

        parts = enumerate(source.read(picked))
        return fold_delayed([dask.delayed(step)(part, k) for k, part in parts], merge)
    tables = _with_progress(source.read(picked), task)
    return reduce(merge, (step(table, k) for k, table in enumerate(tables)))


def _step(
    intake: Intake, clocks: Mapping[str, Clock], function: Callable[..., Any], table: Table, k: int
) -> Any:
    return function(intake.batch(table).counted(clocks), k)


def _reduced(design: Design, batch: Batch, number: int) -> Reduced:
    total = Reduced(batch.tally)
    for rows in blocks(len(batch), len(design.basis), max(_BLOCK_CELLS, len(design.basis) ** 2)):
        total += Reduced.of(*batch[rows].rows(design), Tally(), (number, rows.start))
    return total


def _written(reading: Reading, table: Table, _: int) -> dict[str, frozenset[str]]:
    return {str(name): written(table, str(name), reading, "") for name in table.frame}


def _union(first: frozenset[str], second: frozenset[str]) -> frozenset[str]:
    check_weights(len(first), "With a weight for each label, a column")
    return first | second


def _earliest(batch: Batch, _: int) -> dict[str, Any]:
    return earliest(batch)


def _sooner(first: Any, second: Any) -> Any:
    """A date with a zone and one without do not compare; the next pass refuses them."""
    if hasattr(first, "calendar"):
        return min(first, second)
    return first if first.to_numpy() <= second.to_numpy() else second


def _looked_at(look: Callable[..., Any], batch: Batch, _: int) -> Any:
    return look(batch.table.frame) if len(batch) else {}


def _by_key(merge: Callable[..., Any], first: dict[Any, Any], second: dict[Any, Any]) -> Any:
    both = {key: merge(first[key], second[key]) for key in first.keys() & second.keys()}
    return first | second | both


def _with_progress(tables: Iterable[Table], task: str) -> Iterator[Table]:
    if not sys.stderr.isatty():
        yield from tables
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        bar = progress.add_task(task, total=1.0)
        for table in tables:
            yield table
            progress.update(bar, completed=table.progress)
