"""Scores of rows that the fit has not seen: held-out ones, or its own left out in turn."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from plumbfit.analytic import ExactPosterior
from plumbfit.analytic.predict.bands import tails
from plumbfit.analytic.validate.comparison import standard_error
from plumbfit.analytic.validate.held_out import HeldOut, held_out, rms
from plumbfit.analytic.validate.leave_one_out import LeftOut, leave_one_out
from plumbfit.answers.fitted import Fitted
from plumbfit.arrays import Array
from plumbfit.design.rows import Rows
from plumbfit.errors import counted, listing
from plumbfit.sampled.importance import Reweighted, good_k, importance_loo
from plumbfit.sampled.posterior import SampledPosterior


@dataclass(frozen=True)
class Score:
    """How well `n` held-out rows were predicted.

    Attributes:
        rms: The root mean squared error, weighted by the precisions of any error bars.
        elpd, se: The sum of the rows' log predictive densities, and its standard error.
        coverage: The share of the rows inside the band that should hold `prob` of them.
        method: "exact", "sampled" or "plug-in".
    """

    n: int
    rms: float
    elpd: float
    se: float
    coverage: float
    prob: float
    method: str

    @classmethod
    def of(cls, scores: HeldOut, rows: Rows, prob: float, method: str) -> Self:
        (low, high), (log_density, pit, residual) = tails(prob), scores
        elpd, se = float(log_density.sum()), standard_error(log_density)
        coverage = float(np.mean((low <= pit) & (pit <= high)))
        return cls(len(rows), rms(residual, rows.err), elpd, se, coverage, prob, method)

    def to_dict(self) -> dict[str, Any]:
        return json_safe(asdict(self))

    def __str__(self) -> str:
        return (
            f"{counted(self.n, 'held-out row')} ({self.method}): "
            f"RMS error {self.rms:.4g}, log predictive density {self.elpd:.2f} ± {self.se:.2f}, "
            f"{self.coverage:.1%} inside the {100 * self.prob:g}% band."
        )


def score(fit: Fitted, rows: Rows, prob: float) -> Score:
    return Score.of(held_out(fit.posterior, rows), rows, prob, fit.method)


def loo_terms(fit: Fitted) -> LeftOut | Reweighted:
    fit.problem.all_rows("Leave-one-out")
    if isinstance(fit.posterior, ExactPosterior):
        return leave_one_out(fit.posterior)
    assert isinstance(fit.posterior, SampledPosterior)
    return importance_loo(fit.posterior)


def loo_notes(fit: Fitted, scores: LeftOut | Reweighted) -> tuple[str, ...]:
    rows = fit.problem.all_rows("Leave-one-out")
    if isinstance(scores, LeftOut):
        return unpredictable(rows, scores.log_density)
    limit = good_k(fit.posterior.size)
    if (unreliable := scores.pareto_k > limit).any():
        where = _named(rows, unreliable)
        return (f"PSIS is unreliable at {where} (Pareto k > {limit:.2g}): use kfold().",)
    return ()


def json_safe(values: dict[str, Any]) -> dict[str, Any]:
    """With None for each number that is not finite."""
    return {
        name: None if isinstance(value, float) and not np.isfinite(value) else value
        for name, value in values.items()
    }


def unpredictable(rows: Rows, log_density: Array) -> tuple[str, ...]:
    """A note on the rows that the others cannot predict, if there are any."""
    if not (lost := np.isneginf(log_density)).any():
        return ()
    return (
        f"Holding out {_named(rows, lost)} leaves the posterior improper, so elpd is -inf. "
        "Use a proper prior, or fewer terms.",
    )


def _named(rows: Rows, mask: np.ndarray) -> str:
    names = rows.labels[mask]
    return f"row{'s' * (len(names) > 1)} {listing(names, most=5)}"
