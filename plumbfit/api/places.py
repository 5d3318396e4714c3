"""The points that a question to a fit is about."""

from typing import Any

from plumbfit.data.design import points
from plumbfit.data.rows import Points
from plumbfit.errors import InputError
from plumbfit.spec import Problem


def points_of(problem: Problem, new: Any = None, sigma: Any = None, **reading: Any) -> Points:
    """From the arguments of `Fit.predict`: new points, or else the fitted rows."""
    if new is not None:
        return points(problem.design, new, sigma, reading)
    if sigma is not None:
        raise InputError("sigma= gives the error bars of new points, so it needs those points.")
    return problem.all_rows("Predicting at the fitted rows")
