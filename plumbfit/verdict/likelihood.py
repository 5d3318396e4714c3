"""The summary against the rows.

The exact posterior and the fast PyMC model both take the likelihood from the factor R, so their
agreement says nothing about R. This check recomputes it a row at a time.
"""

import numpy as np

from plumbfit.arrays import Array, blocks
from plumbfit.sampled.chains import Mixing
from plumbfit.spec import Problem
from plumbfit.verdict.checks import Checks

_DRAWS = 4
# The relative error in a residual, against the size of the terms in it, that counts as z = 1.
_ROUNDING = 1e-12


def likelihood_check(problem: Problem, w: Array) -> Checks:
    """The Gaussian log likelihood at β = 1, by both routes, at a few of the draws `w`."""
    rows, summary = problem.all_rows("Checking the summary"), problem.summary
    flat = w.reshape(w.shape[0] * w.shape[1], w.shape[2])
    picked = np.unique(np.linspace(0, len(flat) - 1, _DRAWS).astype(int))
    v = problem.basis.working(np.clip(flat[picked], -1e100, 1e100)).T
    curve, y = problem.design.curve, rows.y
    if curve and rows.inputs is not None:  # Its summary is at the reference, and scales the priors.
        y = y - curve.at_reference(rows.inputs)[1]
    by_row, log_errors = np.zeros(len(picked)), 0.0
    for part in blocks(len(rows), len(v)):
        residual = y[part, None] - rows.phi[part] @ v
        if rows.err is not None:
            residual /= rows.err[part, None]
            log_errors += float(np.log(rows.err[part]).sum())
        by_row += np.einsum("nk,nk->k", residual, residual)
    factor, target, rss = summary.least_squares
    reduced = np.sum((factor @ v - target[:, None]) ** 2, axis=0) + rss
    lengths = np.linalg.norm(summary.r, axis=0)
    slack = _ROUNDING * (lengths[:-1] @ np.abs(v) + lengths[-1])
    allowed = slack * (np.sqrt(by_row) + slack) + _ROUNDING * (
        abs(log_errors) + summary.n * (rows.err is not None)
    )
    exact, sampled = -by_row / 2 - log_errors, -reduced / 2 - summary.log_errors
    names = tuple(f"draw {index}" for index in picked)
    z, none = (sampled - exact) / np.maximum(allowed, 1e-300), np.full(len(picked), np.nan)
    mixed = Mixing(none, none, none, none)
    return Checks("summary", "log likelihood", names, exact, sampled, sampled - exact, z, mixed)
