"""Updating, saving and loading a fit."""

from dataclasses import replace
from typing import Any, Self

from plumbfit.api.core import FitCore
from plumbfit.data.design import Observed, observe
from plumbfit.data.merging import merge_rows, same_rows
from plumbfit.errors import InputError


class Storage(FitCore):
    """Updating, saving and loading a fit."""

    def update(self, data: Any, y: Any = None, *, sigma: Any = None, **reading: Any) -> Self:
        """A new fit, of this one's rows and more. The basis and the prior stay as they are.

        Args:
            data: A table with the fit's columns, or a design matrix.
            y: The responses that go with a design matrix.
            sigma: The new rows' error bars, if the fit has them and they are not in its column.
            **reading: How to read a file, as for `plumbfit.fit`.
        """
        old, more = self.problem, self._observe(data, y, sigma, reading)
        rows = old.rows
        if rows is not None:
            rows = merge_rows(rows, old.summary.n, more.rows, more.summary.n)
        return replace(
            self,
            problem=replace(old, summary=old.summary + more.summary, rows=rows),
            left_out=self.left_out + more.left_out,
            notes=(*self.notes, f"Updated with {more.summary.n:,} more rows.", *more.notes),
        )

    def with_rows(self, data: Any, y: Any = None, *, sigma: Any = None, **reading: Any) -> Self:
        """The same fit with its rows given back, for residuals, `loo`, `kfold` and figures.

        A loaded or streamed fit may hold only a summary of them. The arguments are as for
        `update`, and the rows may come in any order.

        Raises:
            InputError: If these are not the rows that were fitted.
        """
        given = self._observe(data, y, sigma, reading)
        if given.summary.n != self.n:
            raise InputError(
                f"These are not the rows that were fitted: there are {given.summary.n:,} of them, "
                f"and the fit has {self.n:,}. To add rows, use fit.update(more)."
            )
        if not same_rows(self.problem.summary, given.summary):
            raise InputError("These are not the rows that were fitted: their values differ.")
        return replace(self, problem=replace(self.problem, rows=given.rows))

    def _observe(self, data: Any, y: Any, sigma: Any, reading: dict[str, Any]) -> Observed:
        design, has_error_bars = self.problem.design, self.problem.noise.has_error_bars
        if design.formula is None and y is None:
            raise InputError("This is a fit of a design matrix, so give both Φ and y.")
        if design.formula is not None and y is not None:
            raise InputError("This is a fit of a formula, so give one table, with y as a column.")
        if sigma is not None and not has_error_bars:
            raise InputError("sigma= gives error bars, but this fit was made without any.")
        if sigma is None and has_error_bars and design.error_column is None:
            raise InputError("This fit has error bars, so give those of these rows as sigma=.")
        return observe(design, data if y is None else (data, y), sigma, reading=reading)
