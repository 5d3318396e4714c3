"""Updating, saving and loading a fit."""

import os
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Self

from plumbfit.api.sampled import Sampled
from plumbfit.design.design import Design, Observed, observe
from plumbfit.design.merging import same_rows
from plumbfit.errors import InputError

if TYPE_CHECKING:
    from plumbfit.api.fit import Fit


class Storage(Sampled):
    """Updating, saving and loading a fit."""

    def update(self, data: Any, y: Any = None, *, sigma: Any = None, **reading: Any) -> Self:
        """A new fit, of this one's rows and more, in the same basis.

        A prior that you gave stays as it is. One that is scaled from the data is scaled from all.

        Args:
            data: A table with the fit's columns, or a design matrix.
            y: The responses that go with a design matrix.
            sigma: The new rows' error bars, if the fit has them and they are not in its column.
            **reading: `sigma_of`, and how to read a file, as for `plumbfit.fit`.

        Raises:
            InputError: If the rows lie beyond the range of a basis of bumps, steps or splines.
        """
        old = self.problem
        more = self._observe(data, y, sigma, reading, old.needs_rows, old.design.bounded)
        return replace(
            self,
            problem=old.updated(more),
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
        given = self._observe(data, y, sigma, reading, all_rows=True)
        if given.summary.n != self.n:
            raise InputError(
                f"These are not the rows that were fitted: there are {given.summary.n:,} of them, "
                f"and the fit has {self.n:,}. To add rows, use fit.update(more)."
            )
        if not same_rows(self.problem.summary, given.summary):
            raise InputError("These are not the rows that were fitted: their values differ.")
        fit = replace(self, problem=replace(self.problem, rows=given.rows))
        return fit.with_draws(self.own_draws) if "own_draws" in vars(self) else fit

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one NetCDF file that `plumbfit.load` reads. An old file survives any failure.

        It holds the rows only under `errors="scatter"`, `nu` or `log_sigma`. A fit with no closed
        form is saved with its draws, so that it gives the same numbers when loaded.

        Raises:
            InputError: If the formula calls a function that a saved formula may not.
        """
        from plumbfit import saving

        saving.check_savable(self.problem.design)
        draws = None if self.exact else self.own_draws
        saving.save(saving.Contents(self.problem, self.left_out, self.call, self.seed, draws), path)

    def __getstate__(self) -> dict[str, Any]:
        """For pickle, which joblib and multiprocessing use: all but what is quick to recompute."""
        kept = {*(field.name for field in fields(self)), "own_draws"}
        return {name: value for name, value in vars(self).items() if name in kept}

    def _observe(
        self,
        data: Any,
        y: Any,
        sigma: Any,
        reading: dict[str, Any],
        all_rows: bool = False,
        design: Design | None = None,
    ) -> Observed:
        design, has_error_bars = design or self.problem.design, self.problem.noise.has_error_bars
        if design.formula is None and y is None:
            raise InputError("This is a fit of a design matrix, so give both Φ and y.")
        if design.formula is not None and y is not None:
            raise InputError("This is a fit of a formula, so give one table, with y as a column.")
        if sigma is not None and not has_error_bars:
            raise InputError("sigma= gives error bars, but this fit was made without any.")
        if sigma is None and has_error_bars and design.error_column is None:
            raise InputError("This fit has error bars, so give those of these rows as sigma=.")
        return observe(design, data if y is None else (data, y), sigma, None, reading, all_rows)


def load(path: str | os.PathLike[str]) -> "Fit":
    """Read a fit that `Fit.save` wrote. No code in the file is run.

    Raises:
        InputError: If the file is damaged, is not a saved fit, or has a newer format.
    """
    from plumbfit import saving
    from plumbfit.api.fit import Fit

    problem, left_out, call, seed, draws = saving.load(path)
    notes = tuple(f"{name} is in {clock}." for name, clock in problem.design.dates.items())
    fit = Fit(problem, left_out, notes, call, seed)
    return fit if draws is None else fit.with_draws(draws)
