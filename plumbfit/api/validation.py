"""Scores on rows that the fit has not seen."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from plumbfit.analytic import ExactPosterior, Posterior, solve
from plumbfit.analytic.predict.bands import tails
from plumbfit.analytic.validate.comparison import standard_error
from plumbfit.analytic.validate.held_out import HeldOut, cross_validate, held_out, rms
from plumbfit.analytic.validate.leave_one_out import LeftOut, leave_one_out
from plumbfit.api.core import seeded
from plumbfit.api.storage import Storage
from plumbfit.arrays import Array, check_count
from plumbfit.design.rows import Rows
from plumbfit.errors import InputError, listing
from plumbfit.sampled.importance import Reweighted, good_k, importance_loo
from plumbfit.sampled.posterior import SampledPosterior
from plumbfit.sampled.tails import Tails
from plumbfit.spec import Problem

if TYPE_CHECKING:
    from plumbfit.api.elpd import KFold, Loo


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


class Validation(Storage):
    """Scores on rows that the fit has not seen. A prior scaled from the data stays as it is."""

    def loo(self) -> "Loo":
        """Leave-one-out cross-validation: exact, or by ArviZ's PSIS if the fit is sampled.

        Returns:
            An ArviZ result, with `elpd`, `se`, `p` and `elpd_i`; also `pit`, `residual`, `method`
            and `notes`. A row that the others cannot predict has `elpd_i` -inf.
        """
        from plumbfit.api.elpd import Loo, fields

        pointwise, notes = self.loo_terms._asdict(), self.loo_notes
        fitted = pointwise.pop("fitted_log_density")
        draws = 0 if self.exact else self.posterior.size
        return Loo(
            **fields(self.problem.all_rows("Leave-one-out"), pointwise, fitted, notes),
            method=self.loo_method,
            n_samples=draws,
            good_k=good_k(draws) if draws else None,
        )

    def kfold(self, folds: Any = 10, seed: int | None = 0, *, shuffle: bool = True) -> "KFold":
        """S-fold cross-validation, in one more pass over the rows. A sampled fit is run S times.

        Args:
            folds: Their number; or a label for each fitted row, to hold out groups together.
                A column of the table is matched to the rows by its index.
            seed: For the shuffle.
            shuffle: If False, each fold is a run of neighbouring rows.

        Returns:
            As for `loo`, with each row's `fold`.
        """
        from plumbfit.api.elpd import KFold, fields

        rows = self.problem.all_rows("Cross-validation")
        fold = _fold_numbers(folds, rows, seed, shuffle)
        groups = np.split(np.argsort(fold, kind="stable"), np.bincount(fold).cumsum()[:-1])
        if self.exact and len(groups) == len(rows):
            scores = HeldOut(*self.loo_terms[:3])
        else:
            scores = cross_validate(self.problem, groups, solve if self.exact else self._resampled)
        fitted, notes = held_out(self.posterior, rows).log_density, _unpredictable(rows, scores[0])
        return KFold(
            **fields(rows, scores._asdict() | {"fold": fold}, fitted, notes),
            method=self._method,
            n_folds=len(groups),
            n_samples=0 if self.exact else self.posterior.size,
            good_k=None,
        )

    def score(
        self, data: Any, y: Any = None, *, sigma: Any = None, prob: float = 0.95, **reading: Any
    ) -> Score:
        """RMS error, log predictive density and coverage on held-out rows.

        Args:
            data: A table with the fit's columns, or a design matrix.
            y: The responses that go with a design matrix.
            sigma: The rows' error bars, if the fit has them and they are not in its column.
            prob: The probability of the band whose coverage is counted.
            **reading: How to read a file, as for `plumbfit.fit`.
        """
        rows = held_out_rows(self, data, y, sigma, **reading)
        return Score.of(held_out(self.posterior, rows), rows, prob, self._method)

    @cached_property
    def loo_terms(self) -> LeftOut | Reweighted:
        """The arrays behind `loo`, without labels. An exact fit needs no ArviZ for them."""
        self.problem.all_rows("Leave-one-out")
        if isinstance(self.posterior, ExactPosterior):
            return leave_one_out(self.posterior)
        assert isinstance(self.posterior, SampledPosterior)
        return importance_loo(self.posterior)

    @property
    def loo_method(self) -> str:
        """How `loo` is computed: "exact" or "PSIS"."""
        return "exact" if self.exact else "PSIS"

    @property
    def loo_notes(self) -> tuple[str, ...]:
        """What makes `loo` doubtful or infinite, if anything."""
        rows, scores = self.problem.all_rows("Leave-one-out"), self.loo_terms
        if isinstance(scores, LeftOut):
            return _unpredictable(rows, scores.log_density)
        limit = good_k(self.posterior.size)
        if (unreliable := scores.pareto_k > limit).any():
            where = _named(rows, unreliable)
            return (f"PSIS is unreliable at {where} (Pareto k > {limit:.2g}): use kfold().",)
        return ()

    def _resampled(self, problem: Problem) -> Posterior:
        Tails(problem)  # Refuses an improper posterior before it is sampled.
        return replace(self, problem=problem).posterior


def held_out_rows(
    fit: Storage, data: Any, y: Any = None, sigma: Any = None, **reading: Any
) -> Rows:
    """The arguments of `score`, as rows in the fit's basis."""
    return fit._observe(data, y, sigma, reading | {"stream": False}).rows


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
