"""Cross-validation. The results are of ArviZ's own types, so that `az.compare` takes them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.utils import ELPDDataLOO, ELPDDataLOOKFold

from plumbfit.analytic import Posterior
from plumbfit.analytic.validate.comparison import standard_error
from plumbfit.analytic.validate.held_out import HeldOut, cross_validate, held_out
from plumbfit.analytic.validate.leave_one_out import LeftOut
from plumbfit.answers.fitted import Fitted
from plumbfit.answers.scores import loo_notes, loo_terms, unpredictable
from plumbfit.arrays import Array, check_count, seeded
from plumbfit.design.rows import Rows
from plumbfit.errors import InputError
from plumbfit.sampled.importance import Reweighted, good_k
from plumbfit.spec import Problem


@dataclass(kw_only=True, repr=False)
class _Pointwise:
    """What plumbfit adds to ArviZ's result.

    Attributes:
        pit: The probability of a reading below each y_n, predicted without it.
        residual: y_n less the mean predicted without it.
        method: "exact", "PSIS" or "sampled".
        notes: What makes the result doubtful or infinite, if anything.
    """

    pit: xr.DataArray
    residual: xr.DataArray
    method: str
    notes: tuple[str, ...]

    def _footer(self) -> str:
        return "".join(f"\n\n{note}" for note in self.notes)


@dataclass(kw_only=True, repr=False)
class Loo(_Pointwise, ELPDDataLOO):  # type: ignore[misc]
    """Leave-one-out. An exact fit also has each row's `leverage`, and a sampled one `pareto_k`."""

    leverage: xr.DataArray | None = None

    def _header(self) -> str:
        how = "exact" if self.method == "exact" else f"PSIS estimate from {self.n_samples:,} draws"
        return f"Leave-one-out over {self.n_data_points:,} rows: {how}."


@dataclass(kw_only=True, repr=False)
class KFold(_Pointwise, ELPDDataLOOKFold):  # type: ignore[misc]
    """S-fold cross-validation. `fold` numbers each row's fold."""

    fold: xr.DataArray

    def _header(self) -> str:
        return (
            f"{self.n_folds}-fold cross-validation over {self.n_data_points:,} rows: {self.method}."
        )


def loo(fit: Fitted, scores: LeftOut | Reweighted, method: str) -> Loo:
    pointwise = scores._asdict()
    fitted = pointwise.pop("fitted_log_density")
    shared = _fields(fit, pointwise, fitted, loo_notes(fit, scores))
    return Loo(**shared, method=method, good_k=None if fit.exact else good_k(fit.posterior.size))


def kfold(
    fit: Fitted, folds: Any, seed: int | None, shuffle: bool, refit: Callable[[Problem], Posterior]
) -> KFold:
    """`refit` gives the posterior of the rows outside a fold."""
    rows = fit.problem.all_rows("Cross-validation")
    fold = _fold_numbers(folds, rows, seed, shuffle)
    groups = np.split(np.argsort(fold, kind="stable"), np.bincount(fold).cumsum()[:-1])
    if fit.exact and len(groups) == len(rows):
        scores = HeldOut(*loo_terms(fit)[:3])
    else:
        scores = cross_validate(fit.problem, groups, refit)
    # Under coupled noise, a new reading is not the row itself, so leave-one-out gives its density.
    fitted = loo_terms(fit)[4] if fit.problem.coupling else held_out(fit.posterior, rows)[0]
    notes = unpredictable(rows, scores[0])
    shared = _fields(fit, scores._asdict() | {"fold": fold}, fitted, notes)
    return KFold(**shared, method=fit.method, n_folds=len(groups), good_k=None)


def _fields(
    fit: Fitted, pointwise: dict[str, Array], fitted: Array, notes: tuple[str, ...]
) -> dict[str, Any]:
    """What both results hold. `fitted` is each row's log density given all of the rows."""
    rows = fit.problem.all_rows("Cross-validation")
    arrays = {name: values.copy() for name, values in pointwise.items()}
    elpd_i = arrays["elpd_i"] = arrays.pop("log_density")
    return {
        **rows.labelled(arrays).data_vars,  # type: ignore[dict-item]
        "elpd": float(elpd_i.sum()),
        "se": standard_error(elpd_i),
        "p": float(fitted.sum() - elpd_i.sum()),
        "n_data_points": len(rows),
        "n_samples": 0 if fit.exact else fit.posterior.size,
        "scale": "log",
        "warning": bool(notes),
        "notes": notes,
    }


def _fold_numbers(folds: Any, rows: Rows, seed: int | None, shuffle: bool) -> np.ndarray:
    n = len(rows)
    is_column = isinstance(folds, pd.Series) and rows.frame is not None and folds.index.is_unique
    if is_column and (positions := folds.index.get_indexer(rows.labels)).min() >= 0:
        folds = folds.iloc[positions]
    if np.ndim(folds) == 0:
        if check_count("folds", folds, least=2) > n:
            raise InputError(f"folds={folds} is more than the {n:,} rows.")
        numbers = np.arange(n) * folds // n
        if "time" in rows.extras:  # Shuffled, each row would be predicted from its neighbours.
            ranks = np.argsort(np.argsort(rows.extras["time"], kind="stable"))
            return np.asarray(numbers[ranks])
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
