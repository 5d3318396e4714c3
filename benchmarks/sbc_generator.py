"""Data sets drawn from each family's prior, in plain NumPy. Nothing here imports plumbfit.

The priors are written from docs/models.md. Those that are scaled from the data are scaled from
`PILOT`, a fixed response, so that they do not depend on the simulated one.
"""

from collections.abc import Callable

import numpy as np

type Values = dict[str, np.ndarray]
type Part = Callable[[np.random.Generator], Values]

N = 20
# The last point is held out, for the prediction of a new reading.
X = np.r_[np.linspace(0.0, 3.0, N), 3.4]
ERR = 0.2 + 0.15 * (np.arange(N + 1) % 5)
PHI = np.column_stack([np.ones(N + 1), X, X**2])
PILOT = 2 + np.sin(2 * X[:N])


def simulate(prior: Part, noise: Part, rng: np.random.Generator) -> Values:
    """The true parameters by name, and `y` at every point.

    A data set whose noise is lost in the rounding of y is drawn again. That depends on y alone,
    so it leaves each posterior as it is.
    """
    while True:
        truth = prior(rng) | noise(rng)
        y = PHI @ truth["w"] + truth["sd"] * rng.standard_normal(N + 1)
        residual = y[:N] - PHI[:N] @ np.linalg.lstsq(PHI[:N], y[:N])[0]
        if np.median(np.abs(residual)) > 1e-9 * np.abs(y[:N]).max():
            return truth | {"y": y}


def fixed_weights(rng: np.random.Generator) -> Values:
    """For a flat prior, whose intervals are classical ones, right at any true value."""
    return {"w": np.array([1.0, -2.0, 0.5])}


def known_alpha(rng: np.random.Generator) -> Values:
    return {"w": rng.normal(0, 4.0**-0.5, 3)}


def gamma_alpha(rng: np.random.Generator) -> Values:
    alpha = rng.gamma(2, 1 / 3)
    return {"w": rng.normal(0, alpha**-0.5, 3), "alpha": alpha}


def normal(rng: np.random.Generator) -> Values:
    return {"w": rng.normal([1.0, 0.0, -1.0], [2.0, 1.0, 0.1])}


def weak(rng: np.random.Generator) -> Values:
    covariance = N * (10 * PILOT.std()) ** 2 * np.linalg.inv(PHI[:N].T @ PHI[:N])
    return {"w": rng.multivariate_normal([PILOT.mean(), 0, 0], covariance)}


def shrink(rng: np.random.Generator) -> Values:
    return _standardised(rng.lognormal(np.log(2), 4), rng)


def ard(rng: np.random.Generator) -> Values:
    return _standardised(rng.gamma(0.5, 1 / (0.5 * 0.05**2), 2), rng)


def _standardised(alpha: np.ndarray, rng: np.random.Generator) -> Values:
    s, columns = PILOT.std(), PHI[:N, 1:]
    slopes = rng.standard_normal(2) / np.sqrt(alpha) * s / columns.std(axis=0)
    level = rng.normal(PILOT.mean(), 10 * s)
    return {"w": np.r_[level - columns.mean(axis=0) @ slopes, slopes], "alpha": alpha}


def known_sigma(rng: np.random.Generator) -> Values:
    return {"sd": np.full(N + 1, 0.5)}


def fixed_sigma(rng: np.random.Generator) -> Values:
    """For Jeffreys' prior, which is likewise right at any true value."""
    return known_sigma(rng) | {"sigma": np.array(0.5)}


def default_sigma(rng: np.random.Generator) -> Values:
    sigma = rng.lognormal(np.log(PILOT.std()), 10)
    return {"sd": np.full(N + 1, sigma), "sigma": sigma}


def half_cauchy_sigma(rng: np.random.Generator) -> Values:
    sigma = np.abs(0.5 * rng.standard_cauchy())
    return {"sd": np.full(N + 1, sigma), "sigma": sigma}


def gamma_beta(rng: np.random.Generator) -> Values:
    beta = rng.gamma(3, 1 / 0.5)
    return {"sd": np.full(N + 1, beta**-0.5), "beta": beta}


def error_bars(rng: np.random.Generator) -> Values:
    return {"sd": ERR}


def relative(rng: np.random.Generator) -> Values:
    beta = rng.gamma(2, 1 / 2)
    return {"sd": ERR / np.sqrt(beta), "beta": beta}


def scatter(rng: np.random.Generator) -> Values:
    s = np.sqrt(PILOT.var() + np.mean(ERR[:N] ** 2))
    sigma = np.abs(rng.normal(0, 5 * s))
    return {"sd": np.hypot(ERR, sigma), "sigma": sigma}


def log_sigma(rng: np.random.Generator) -> Values:
    slope = 3 * rng.standard_normal() / X[:N].std()
    intercept = rng.normal(np.log(PILOT.std()), 10) - slope * X[:N].mean()
    return {"sd": np.exp(intercept + slope * X), "gamma": np.array([intercept, slope])}


def student(noise: Part, nu: float | None = None) -> Part:
    """`noise` with a Gamma factor on each row's precision. By default ν ~ Gamma(4, 0.5)."""

    def draw(rng: np.random.Generator) -> Values:
        truth, freedom = noise(rng), nu or rng.gamma(4, 1 / 0.5)
        truth["sd"] = truth["sd"] / np.sqrt(rng.gamma(freedom / 2, 2 / freedom, N + 1))
        return truth if nu else truth | {"nu": freedom}

    return draw
