"""plumbfit as a scikit-learn estimator. It needs the `sklearn` extra."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.fitting import fit
from plumbfit.spec import Hyperprior, Normal


class BayesianRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Linear regression with unknown precisions integrated out, in any units of X and y.

    The parameters are those of `plumbfit.fit`. There `alpha` is the precision of the prior and
    `beta` that of the noise, which `BayesianRidge` calls `lambda_` and `alpha_`.

    Args:
        fit_intercept: Whether to put a column of ones before those of X. A `Normal` prior then
            has the intercept first.

    Attributes:
        coef_: The posterior mean of each feature's weight.
        intercept_: That of the intercept, or 0.
        fit_: The `plumbfit.Fit`. It keeps the training rows only if its model needs them.
    """

    def __init__(
        self,
        *,
        prior: str | Normal = "auto",
        alpha: float | Hyperprior | None = None,
        sigma: float | Hyperprior | None = None,
        beta: float | Hyperprior | None = None,
        errors: str = "absolute",
        nu: float | Hyperprior | None = None,
        fit_intercept: bool = True,
        seed: int = 0,
    ) -> None:
        self.prior = prior
        self.alpha = alpha
        self.sigma = sigma
        self.beta = beta
        self.errors = errors
        self.nu = nu
        self.fit_intercept = fit_intercept
        self.seed = seed

    def fit(self, X: Any, y: Any, error_bars: Any = None) -> Self:
        """Fit X of shape (N, D) and y of shape (N,). `error_bars` are the sds of y, if known."""
        _refuse_masked(X=X, y=y)
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        options = self.get_params()
        del options["fit_intercept"]
        if error_bars is not None:
            if self.sigma is not None:
                raise InputError("sigma= and error_bars= both set the noise: give one of them.")
            options["sigma"] = error_bars
        fitted = fit(self._design(X), y, **options)
        weights = np.array(fitted.posterior.mean)
        if fitted.exact and not fitted.problem.needs_rows:
            fitted = replace(fitted, problem=replace(fitted.problem, rows=None))
        self.fit_ = fitted
        self.intercept_ = float(weights[0]) if self.fit_intercept else 0.0
        self.coef_ = weights[-X.shape[1] :]
        return self

    def predict(
        self, X: Any, return_std: bool = False, error_bars: Any = None
    ) -> Array | tuple[Array, Array]:
        """The posterior mean and, with `return_std`, the sd of a new reading, noise included.

        After a fit with error bars, that sd needs the `error_bars` of the new readings.
        """
        check_is_fitted(self)
        _refuse_masked(X=X)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        mean: Array = X @ self.coef_ + self.intercept_
        if not return_std:
            return mean
        if error_bars is None and self.fit_.problem.noise.has_error_bars:
            raise InputError("This fit has error bars, so return_std needs error_bars= for X.")
        return mean, self.fit_.predict(self._design(X), error_bars)["sd"].to_numpy()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the posterior mean."""
        _refuse_masked(y=y, sample_weight=sample_weight)
        return float(super().score(X, y, sample_weight))

    def _design(self, X: Array) -> Array:
        return np.column_stack([np.ones(len(X)), X]) if self.fit_intercept else X


def _refuse_masked(**arrays: Any) -> None:
    """scikit-learn would drop the mask and use the values under it."""
    for name, values in arrays.items():
        parts = values if isinstance(values, list | tuple) else [values]
        if any(map(np.ma.is_masked, parts)):
            raise InputError(
                f"{name} has masked values. Drop those rows first, or use plumbfit.fit, which "
                "leaves them out."
            )
