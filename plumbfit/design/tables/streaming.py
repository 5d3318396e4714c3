"""A table too large to hold: passes that fix the design, then one that summarises the rows."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from operator import add
from typing import Any

from plumbfit.arrays import blocks
from plumbfit.design import terms
from plumbfit.design.checks import Tally
from plumbfit.design.design import Design, Observed
from plumbfit.design.formula import streamed_state
from plumbfit.design.reduction import Reduced, fold_delayed
from plumbfit.design.tables.batch import Batch
from plumbfit.design.tables.request import Request
from plumbfit.design.tables.schema import Schema
from plumbfit.errors import InputError
from plumbfit.io.columns.clock import Clock
from plumbfit.io.columns.kinds import filled, written
from plumbfit.io.limits import check_weights
from plumbfit.io.reading import Reading
from plumbfit.io.table import Source, Table

_HEAD_ROWS = 1000
_BLOCK_CELLS = 1 << 22

type Merge = Callable[[Any, Any], Any]


def head(source: Source, picked: Mapping[str, int], reading: Reading) -> Table:
    """The first thousand or so complete rows, which show what the columns hold."""
    found: list[Table] = []
    for part in source.read(picked):
        table = part.compute() if source.dask else part
        complete = table[filled(table, reading)]
        found += [complete] if len(complete) else []
        if sum(map(len, found)) >= _HEAD_ROWS:
            break
    if not found:
        raise InputError("There are no rows to fit: none has every value that the model uses.")
    return Table.joined(found)


def labels_in(
    source: Source, picked: Mapping[str, int], reading: Reading
) -> dict[str, frozenset[str]]:
    """A pass for how the labels in these columns are written."""

    def labels(table: Table, _: int) -> dict[str, frozenset[str]]:
        return {name: written(table, name, reading, "") for name in picked}

    def union(first: frozenset[str], second: frozenset[str]) -> frozenset[str]:
        check_weights(len(first), "With a weight for each label, a column")
        return first | second

    return dict(_one_pass(source, picked, "Reading labels", labels, _by_key(union)))


def observe(request: Request, schema: Schema, head: Table) -> Observed:
    """The same design and summary as if all the rows had been held at once."""
    design = request.earlier or _design(request, schema, schema.batch(head))

    def reduced(table: Table, number: int) -> Reduced:
        batch, width = schema.batch(table).with_clocks(design.dates), len(design.basis)
        total = Reduced(batch.tally)
        for rows in blocks(len(batch), width, max(_BLOCK_CELLS, width**2)):
            total += Reduced.of(*batch[rows].rows(design), Tally(), (number, rows.start))
        return total

    total: Reduced = _one_pass(request.source, request.picked, "Fitting", reduced, add)
    observed = total.observed(design)
    # Learning refuses a factor that looks at other rows. The first rows may be too alike to show
    # one, so it is tried again on the random sample.
    for side in () if request.earlier else design.sides:
        assert observed.rows.frame is not None
        terms.learn(side, observed.rows.frame, str)
    return observed


def _design(request: Request, schema: Schema, head: Batch) -> Design:
    """With the origin of dates, and the state and levels of the formula, that all the rows give."""

    def over_batches(task: str, function: Callable[[Batch], dict[Any, Any]], merge: Merge) -> Any:
        def step(table: Table, _: int) -> dict[Any, Any]:
            return function(batch) if len(batch := schema.batch(table)) else {}

        return _one_pass(request.source, request.picked, task, step, _by_key(merge))

    head.tally.require_rows()
    starts = head.earliest()
    if starts and schema.reading.date_origin is None:
        starts = over_batches("Finding the first date", Batch.earliest, _sooner)
    clocks = {name: Clock.starting(first, schema.reading) for name, first in starts.items()}
    head = head[:_HEAD_ROWS].with_clocks(clocks)

    def totals(measure: streamed_state.Measure) -> Any:
        return over_batches("Surveying", lambda b: measure(b.with_clocks(clocks).table.frame), add)

    sides = streamed_state.learn_in_passes(request.sides, head.table.frame, totals)
    return request.design(sides, head, schema, clocks)[0]


def _one_pass(
    source: Source,
    picked: Mapping[str, int],
    task: str,
    step: Callable[[Table, int], Any],
    merge: Merge,
) -> Any:
    """`step` of each part and its number, merged. `task` labels the progress bar."""
    if source.dask:
        import dask

        parts = enumerate(source.read(picked))
        return fold_delayed([dask.delayed(step)(part, k) for k, part in parts], merge)
    tables = _with_progress(source.read(picked), task)
    return reduce(merge, (step(table, k) for k, table in enumerate(tables)))


def _by_key(merge: Merge) -> Merge:
    """A function that joins two dicts, and merges the values of the keys that both have."""
    return lambda a, b: a | b | {key: merge(a[key], b[key]) for key in a.keys() & b.keys()}


def _sooner(first: Any, second: Any) -> Any:
    """Through NumPy, since pandas will not compare a date with a zone to one without."""
    if hasattr(first, "calendar"):
        return min(first, second)
    return first if first.to_numpy() <= second.to_numpy() else second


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
