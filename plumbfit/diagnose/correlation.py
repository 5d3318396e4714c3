"""What to do about autocorrelated residuals: the call that mends them, and what it would give."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from plumbfit.analytic import solve
from plumbfit.analytic.predict.bands import tails
from plumbfit.design.design import Observed
from plumbfit.diagnose.residuals import Residuals
from plumbfit.digits import to_resolution
from plumbfit.errors import InputError
from plumbfit.spec import Nonlinear, Problem, Scatter

# Up to this many numbers in Φ, the fit with correlated noise takes a few tenths of a second.
# That of a curve with unknowns can take many seconds, so it is left to the user.
MOST_CELLS = 20_000


def advice_on_correlation(residuals: Residuals, how: str) -> str:
    """`how` is one of `Residuals.orders`."""
    problem, name = residuals.problem, how.removeprefix("along ")
    in_the_way = [c.keyword for c in problem.components if not isinstance(c, Scatter | Nonlinear)]
    in_the_way += ["errors='relative'"] * (problem.options.errors == "relative")
    if name in residuals.predictors:
        call, time = f"correlated={name!r}", residuals.predictors[name]
    else:
        call, time = "correlated= and a column of times", np.arange(float(len(residuals.rows)))
    if in_the_way:
        return (
            f"Fit with {call}, in place of {in_the_way[0]}, or add terms for what the curve misses."
        )
    advice = f"Add terms for what the curve misses, or fit with {call}."
    is_quick = residuals.rows.phi.size <= MOST_CELLS // (1 if residuals.rows.err is None else 20)
    if is_quick and problem.has_all_rows and problem.design.curve is None:
        with suppress(InputError):
            advice += _new_interval(residuals, np.asarray(time, dtype=np.float64), name)
    return advice


def _new_interval(residuals: Residuals, time: np.ndarray, name: str) -> str:
    """That of the term `name`, or else of the first term after the intercept."""
    problem, basis = residuals.problem, residuals.problem.basis
    design = replace(problem.design, extras={"time": None})
    rows = replace(residuals.rows, extras={"time": time})
    options = replace(problem.options, correlated=time)
    mended = solve(Problem.of(Observed(design, rows, problem.summary, 0, ()), options))
    others = [j for j in range(len(basis)) if j != basis.intercept]
    j = basis.terms.index(name) if name in basis.terms else [*others, 0][0]
    new, old = (
        p.curve(basis.to_named[[j]]).quantile(tails(0.95)).ravel()
        for p in (mended, residuals.posterior)
    )
    ends = to_resolution([*new, *old], np.ptp(old), 2)
    return (
        f" That gives {basis.terms[j]} a 95% interval of {ends[0]} to {ends[1]}, in place of "
        f"{ends[2]} to {ends[3]}."
    )
