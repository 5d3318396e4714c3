"""The exact fit of arrays, and its bands, beside scikit-learn and statsmodels."""

from collections.abc import Iterator

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import BayesianRidge

import plumbfit as pf
from benchmarks.harness import Row, print_table, race

VAGUE = pf.Gamma(1e-6, 1e-6)  # BayesianRidge's own hyperpriors


def simulated(n, d, correlation=0.0):
    """Fresh numbers on every run, so that nothing can be tuned to them."""
    rng = np.random.default_rng()
    x = rng.normal(size=(n, d))
    x += np.sqrt(correlation / (1 - correlation)) * rng.normal(size=(n, 1))
    return x, x @ rng.normal(size=d) + rng.normal(size=n)


def fit_rows(n, d, target, correlation=0.0, gram=False) -> Iterator[Row]:
    x, y = simulated(n, d, correlation)

    def ours():
        fit = pf.fit(x, y, alpha=VAGUE, beta=VAGUE)
        return fit.mean, fit.cov

    # Without an intercept or a copy, the peer fits the same model at its quickest.
    peer = BayesianRidge(fit_intercept=False, copy_X=False)
    jobs = [ours, lambda: peer.fit(x, y), *([lambda: x.T @ x] if gram else [])]
    mine, theirs, *product = race(*jobs)
    job = f"exact fit, both hyperpriors, {n:,} × {d:,}" + (", correlated" if correlation else "")
    yield Row(job, "BayesianRidge", mine, theirs, target)
    for taken in product:
        yield Row(job, "`X.T @ X`", mine, taken, 0.5)


def band_rows(n, d, points, target) -> Iterator[Row]:
    x, y = simulated(n, d)
    new = simulated(points, d)[0]
    fit, peer = pf.fit(x, y), sm.OLS(y, x).fit()
    times = race(lambda: fit.predict(new), lambda: peer.get_prediction(new).summary_frame())
    job = f"bands at {points:,} points, default model of {n:,} × {d}"
    yield Row(job, "statsmodels `get_prediction`", *times, target)


def rows() -> Iterator[Row]:
    yield from fit_rows(1_000_000, 50, 8, gram=True)
    yield from fit_rows(1_000_000, 50, 8, correlation=0.99, gram=True)
    yield from fit_rows(100_000, 500, 4)
    yield from fit_rows(100, 5, 0.5)
    yield from fit_rows(100, 2000, None)
    yield from band_rows(200, 4, 1_000_000, 2)
    yield from band_rows(20_000, 25, 1_000_000, 2)
    yield from band_rows(200, 4, 100, None)


if __name__ == "__main__":
    print_table(rows())
