"""A design matrix that the user gives: a NumPy, sparse or Dask array, or a DataFrame."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from plumbfit.arrays import Array, as_floats, as_vector, library_of, shared_index
from plumbfit.design.basis import Basis
from plumbfit.design.borrowed import owned
from plumbfit.design.checks import Tally, error_bars_of, require_finite
from plumbfit.design.design import Design, Observed
from plumbfit.design.merging import constant_columns
from plumbfit.design.reduction import Reduced, fold_delayed
from plumbfit.design.rows import Points, Rows
from plumbfit.design.same_rows import same_rows
from plumbfit.design.summary import Summary
from plumbfit.errors import InputError, listing
from plumbfit.io.limits import check_weights


def observe_matrix(
    design: Design | None, matrix: Any, y: Any, error_bars: Any, all_rows: bool
) -> Observed:
    """The rows of (Φ, y), under the design of an earlier fit or under their own."""
    _check_not_named(error_bars)
    matrix = _in_order(matrix, design)
    if _is_dask(matrix) and not all_rows:
        return _observe_dask(design, matrix, y, error_bars)
    matrix = matrix.compute() if _is_dask(matrix) else matrix
    index = shared_index({"The design matrix": matrix, "y": y, "sigma": error_bars})
    phi = _floats(matrix, design)
    terms = design.basis.terms if design else _terms(matrix, phi.shape[1])
    rows, summary, tally, kept = _complete(terms, phi, y, error_bars, index)
    tally.require_rows()
    assert summary is not None
    basis = design.basis if design else Basis(terms, _first(constant_columns(rows.phi)))
    design = design or Design(basis, has_column_names=hasattr(matrix, "columns"))
    if not tally.left_out:
        rows = owned(rows, "phi", all_rows, partial(_has_summary, summary, rows.y, rows.err))
    return Observed(design, rows, summary, tally.left_out, tally.notes, kept)


def matrix_points(design: Design, new: Any, error_bars: Any) -> Points:
    _check_not_named(error_bars)
    new = _in_order(new.compute() if _is_dask(new) else new, design)
    index = shared_index({"The design matrix": new, "sigma": error_bars})
    phi, place = _floats(new, design), partial(_place, index)
    if not np.isfinite(phi.sum()):
        require_finite(np.where(np.isnan(phi), 0.0, phi), design.basis.terms, place)
    return Points(phi=phi, err=error_bars_of(error_bars, len(phi), place), index=index)


def _complete(
    terms: tuple[str, ...], phi: Array, y: Any, error_bars: Any, index: Any
) -> tuple[Rows, Summary | None, Tally, np.ndarray | None]:
    """The rows that lack no value. A finite summary shows that none does, which saves a pass."""
    place = partial(_place, index)
    y = as_vector(y, "y", len(phi)).copy()
    rows = Rows(phi=phi, y=y, err=error_bars_of(error_bars, len(phi), place), index=index)
    summary = Summary.observed(phi, y, rows.err) if len(phi) else None
    if summary is None or np.isfinite(summary.r).all():
        return rows, summary, Tally(len(phi)), None
    gaps = dict(zip(terms, np.isnan(phi).T, strict=True))
    gaps["y" if "y" not in gaps else "the response"] = np.isnan(y)
    if rows.err is not None:
        gaps["the error bars"] = np.isnan(rows.err)
    tally, kept = Tally.of(len(phi), gaps, place)
    if kept is not None:
        rows = replace(rows, index=rows.labels)[kept]
    require_finite(rows.phi, terms, partial(_place, rows.index))
    require_finite(rows.y[:, None], ("y",), partial(_place, rows.index))
    return rows, Summary.observed(rows.phi, rows.y, rows.err) if len(rows) else None, tally, kept


def _has_summary(summary: Summary, y: Array, err: Array | None, phi: Array) -> bool:
    return same_rows(summary, Summary.of(phi, y, err))


def _place(index: Any, position: int) -> str:
    return f"row {position if index is None else index[position]}"


def _check_not_named(error_bars: Any) -> None:
    if isinstance(error_bars, str):
        raise InputError(f"sigma={error_bars!r} names a column, but the data are arrays.")


def _terms(matrix: Any, width: int) -> tuple[str, ...]:
    terms = tuple(map(str, getattr(matrix, "columns", (f"w{j}" for j in range(width)))))
    if twice := [name for name, count in Counter(terms).items() if count > 1]:
        raise InputError(f"The design matrix has more than one column named {listing(twice)}.")
    return terms


def _in_order(matrix: Any, design: Design | None) -> Any:
    """Named columns, in the order of the first fit's."""
    if not (design and design.has_column_names and hasattr(matrix, "columns")):
        return matrix
    names = dict(zip(_terms(matrix, 0), matrix.columns, strict=True))
    if absent := [term for term in design.basis.terms if term not in names]:
        raise InputError(
            f"The design matrix lacks the columns {listing(absent)}. It has {listing(names)}."
        )
    return matrix[[names[term] for term in design.basis.terms]]


def _check_shape(shape: tuple[Any, ...], design: Design | None) -> None:
    if len(shape) != 2 or shape[1] == 0:
        raise InputError(f"The design matrix must have shape (rows, weights), not {shape}.")
    check_weights(shape[1], "With a weight for each column, the design matrix")
    if design and shape[1] != len(design.basis):
        raise InputError(
            f"The design matrix has {shape[1]} columns, but the fit has {len(design.basis)}."
        )


def _floats(matrix: Any, design: Design | None) -> Array:
    if hasattr(matrix, "shape"):
        _check_shape(tuple(matrix.shape), design)
    if hasattr(matrix, "toarray"):
        matrix = matrix.toarray()
    elif hasattr(matrix, "isna"):
        for name, dtype in matrix.dtypes.items():
            if dtype.kind in "Mm" or dtype in ("str", "category"):
                raise InputError(
                    f"The column {name!r} of the design matrix holds {dtype}, not numbers. "
                    "A formula can use labels and dates."
                )
        if not all(isinstance(dtype, np.dtype) for dtype in matrix.dtypes):
            matrix = matrix.to_numpy(np.float64, na_value=np.nan)
    phi = as_floats(matrix, "The design matrix")
    _check_shape(phi.shape, design)
    return phi


def _first(constants: dict[int, float] | None) -> int | None:
    return min(constants or (), default=None)


def _is_dask(value: Any) -> bool:
    return library_of(value) == "dask"


@dataclass(frozen=True)
class _Block:
    """Some rows of a Dask array, reduced, with their constant columns: None if no row is kept."""

    reduced: Reduced
    constants: dict[int, float] | None

    def __add__(self, other: "_Block") -> "_Block":
        known = [block.constants for block in (self, other) if block.constants is not None]
        both = dict(known[0].items() & known[-1].items()) if known else None
        return _Block(self.reduced + other.reduced, both)


def _reduce_block(terms: tuple[str, ...], start: int, phi: Any, y: Any, err: Any) -> _Block:
    phi = as_floats(phi, "The design matrix")
    rows, summary, tally, _ = _complete(terms, phi, y, err, np.arange(start, start + len(phi)))
    return _Block(
        Reduced.of(rows, summary, tally, start), constant_columns(rows.phi) if summary else None
    )


def _observe_dask(design: Design | None, matrix: Any, y: Any, error_bars: Any) -> Observed:
    import dask
    import dask.array as da

    def as_array(values: Any) -> Any:
        if hasattr(values, "to_dask_array"):
            return values.to_dask_array(lengths=True)
        array = da.asarray(values if _is_dask(values) else as_floats(values, "y or sigma"))
        return array.compute_chunk_sizes() if np.isnan(array.size) else array

    phi = as_array(matrix)
    _check_shape(phi.shape, design)
    terms = design.basis.terms if design else _terms(matrix, phi.shape[1])
    phi = phi.rechunk({1: -1})

    def chunked_alike(values: Any, name: str) -> Any:
        if values is None or (name == "sigma" and np.isscalar(values)):
            return [values] * phi.numblocks[0]
        array = as_array(values)
        if array.shape not in ((len(phi),), (len(phi), 1)):
            raise InputError(f"{name} has shape {array.shape}, but there are {len(phi):,} rows.")
        return array.ravel().rechunk((phi.chunks[0],)).to_delayed()

    starts = np.cumsum((0, *phi.chunks[0][:-1])).tolist()
    parts = zip(
        starts,
        phi.to_delayed()[:, 0],
        chunked_alike(y, "y"),
        chunked_alike(error_bars, "sigma"),
        strict=True,
    )
    total: _Block = fold_delayed([dask.delayed(_reduce_block)(terms, *part) for part in parts])
    basis = design.basis if design else Basis(terms, _first(total.constants))
    return total.reduced.observed(
        design or Design(basis, has_column_names=hasattr(matrix, "columns"))
    )
