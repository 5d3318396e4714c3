"""Scores on rows that the fit has not seen."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from plumbfit.analytic import ExactPosterior, Posterior
from plumbfit.analytic.predict.bands import tails
from plumbfit.analytic.validate.comparison import standard_error
from plumbfit.analytic.validate.held_out import HeldOut, cross_validate, held_out, rms
from plumbfit.analytic.validate.leave_one_out import LeftOut, leave_one_out
from plumbfit.answers.fitted import Fitted
from plumbfit.arrays import Array, check_count, seeded
from plumbfit.design.rows import Rows
from plumbfit.errors import InputError, listing
from plumbfit.sampled.importance import Reweighted, good_k, importance_loo
from plumbfit.sampled.posterior import SampledPosterior
from plumbfit.spec import Problem

if TYPE_CHECKING:
    from plumbfit.answers.elpd import KFold, Loo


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
        total = float(log_density.sum()), standard_error(log_density)
        coverage = float(np.mean((low <= pit) & (pit <= high)))
        return cls(len(rows), rms(residual, rows.err), *total, coverage, prob, method)

    def to_dict(self) -> dict[str, Any]:
        return json_safe(asdict(self))

    def __str__(self) -> str:
        return (
            f"{self.n:,} held-out row{'s' * (self.n > 1)} ({self.method}): "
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
        return _unpredictable(rows, scores.log_density)
    limit = good_k(fit.posterior.size)
    if (unreliable := scores.pareto_k > limit).any():
        where = _named(rows, unreliable)
        return (f"PSIS is unreliable at {where} (Pareto k > {limit:.2g}): use kfold().",)
    return ()


def loo(fit: Fitted, scores: LeftOut | Reweighted, method: str) -> "Loo":
    from plumbfit.answers.elpd import Loo, fields

    pointwise, notes = scores._asdict(), loo_notes(fit, scores)
    fitted = pointwise.pop("fitted_log_density")
    draws = 0 if fit.exact else fit.posterior.size
    return Loo(
        **fields(fit.problem.all_rows("Leave-one-out"), pointwise, fitted, notes),
        method=method,
        n_samples=draws,
        good_k=good_k(draws) if draws else None,
    )


def kfold(
    fit: Fitted, folds: Any, seed: int | None, shuffle: bool, refit: Callable[[Problem], Posterior]
) -> "KFold":
    """`refit` gives the posterior of the rows outside a fold."""
    from plumbfit.answers.elpd import KFold, fields

    rows = fit.problem.all_rows("Cross-validation")
    fold = _fold_numbers(folds, rows, seed, shuffle)
    groups = np.split(np.argsort(fold, kind="stable"), np.bincount(fold).cumsum()[:-1])
    if fit.exact and len(groups) == len(rows):
        scores = HeldOut(*loo_terms(fit)[:3])
    else:
        scores = cross_validate(fit.problem, groups, refit)
    fitted, notes = held_out(fit.posterior, rows).log_density, _unpredictable(rows, scores[0])
    return KFold(
        **fields(rows, scores._asdict() | {"fold": fold}, fitted, notes),
        method=fit.method,
        n_folds=len(groups),
        n_samples=0 if fit.exact else fit.posterior.size,
        good_k=None,
    )


def json_safe(values: dict[str, Any]) -> dict[str, Any]:
    """With None for each number that is not finite."""
    return {
        name: None if isinstance(value, float) and not np.isfinite(value) else value
        for name, value in values.items()
    }


def _fold_numbers(folds: Any, rows: Rows, seed: int | None, shuffle: bool) -> np.ndarray:
    import pandas as pd

    n = len(rows)
    is_column = isinstance(folds, pd.Series) and rows.frame is not None and folds.index.is_unique
    if is_column and (positions := folds.index.get_indexer(rows.labels)).min() >= 0:
        folds = folds.iloc[positions]
    if np.ndim(folds) == 0:
        if check_count("folds", folds, least=2) > n:
            raise InputError(f"folds={folds} is more than the {n:,} rows.")
        numbers = np.arange(n) * folds // n
        return seeded(seed).permutation(numbers) if shuffle else numbers
    if np.shape(folds) != (n,):
        raise InputError(
            f"folds= needs a label for each of the {n:,} fitted rows, but has shape "
            f"{np.shape(folds)}."
        )
    numbers, labels = pd.factorize(pd.Series(folds), sort=True)
    if numbers.min() < 0:
        raise InputError(f"folds= has no label at position {numbers.argmin()}.")
    if len(labels) < 2:
        raise InputError("folds= needs at least 2 different labels.")
    return numbers


def _unpredictable(rows: Rows, log_density: Array) -> tuple[str, ...]:
    if not (lost := np.isneginf(log_density)).any():
        return ()
    return (
        f"Holding out {_named(rows, lost)} leaves the posterior improper, so elpd is -inf. "
        "Use a proper prior, or fewer terms.",
    )


def _named(rows: Rows, mask: np.ndarray) -> str:
    names = rows.labels[mask]
    return f"row{'s' * (len(names) > 1)} {listing(names, most=5)}"
