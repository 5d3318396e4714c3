"""Data given to an existing fit: new points, more rows, held-out rows, or its own rows again."""

from dataclasses import replace
from typing import Any

from plumbfit.design.design import Observed
from plumbfit.design.extras import KEYWORDS
from plumbfit.design.inputs import observe, points
from plumbfit.design.rows import Points, Rows
from plumbfit.design.same_rows import same_rows
from plumbfit.errors import InputError
from plumbfit.spec import Problem


def new_points(problem: Problem, new: Any, sigma: Any, reading: dict[str, Any]) -> Points:
    """The points at which to predict; by default, the fitted rows."""
    if new is not None:
        return points(problem.design, new, sigma, reading)
    if sigma is not None:
        raise InputError("sigma= gives the error bars of new points, so it needs those points.")
    return problem.all_rows("Predicting at the fitted rows")


def more_rows(problem: Problem, data: Any, y: Any, sigma: Any, reading: dict[str, Any]) -> Observed:
    """Rows to update with, which must lie within the range of a basis that has one."""
    for role, source in problem.design.extras.items():
        if source is None:
            raise InputError(
                f"This fit cannot be updated in parts, as {KEYWORDS[role]} gave values for its own "
                "rows alone. Fit all the rows together."
            )
    bounded = replace(problem, design=problem.design.bounded)
    return _observe(bounded, data, y, sigma, reading, problem.needs_rows)


def held_out_rows(
    problem: Problem, data: Any, y: Any = None, sigma: Any = None, **reading: Any
) -> Rows:
    """The arguments of `Fit.score`, as rows in the fit's basis."""
    return _observe(problem, data, y, sigma, reading | {"stream": False}, all_rows=False).rows


def with_rows(problem: Problem, data: Any, y: Any, sigma: Any, reading: dict[str, Any]) -> Problem:
    given = _observe(problem, data, y, sigma, reading, all_rows=True)
    if given.summary.n != problem.summary.n:
        raise InputError(
            f"These are not the rows that were fitted: there are {given.summary.n:,} of them, "
            f"and the fit has {problem.summary.n:,}. To add rows, use fit.update(more)."
        )
    if not same_rows(problem.summary, given.summary):
        raise InputError("These are not the rows that were fitted: their values differ.")
    # The summary knows nothing of the extras, so rows that have some are not replaced.
    return problem if problem.design.extras else replace(problem, rows=given.rows)


def _observe(
    problem: Problem, data: Any, y: Any, sigma: Any, reading: dict[str, Any], all_rows: bool
) -> Observed:
    design, has_error_bars = problem.design, problem.noise.has_error_bars
    if design.formula is None and y is None:
        raise InputError("This is a fit of a design matrix, so give both Φ and y.")
    if design.formula is not None and y is not None:
        raise InputError("This is a fit of a formula, so give one table, with y as a column.")
    if sigma is not None and not has_error_bars:
        raise InputError("sigma= gives error bars, but this fit was made without any.")
    if sigma is None and has_error_bars and design.error_column is None:
        raise InputError("This fit has error bars, so give those of these rows as sigma=.")
    extras = {role: source for role, source in design.extras.items() if source is not None}
    given = data if y is None else (data, y)
    return observe(design, given, sigma, None, reading, all_rows, extras)
