"""Small fits of every prior with every noise."""

import numpy as np
import pandas as pd

import plumbfit as pf

FORMULA = "y ~ powers(x, 2) + z"

PRIORS = {
    "weak": {},
    "flat": {"prior": "flat"},
    "alpha": {"alpha": 0.3},
    "alpha unknown": {"alpha": pf.Gamma(2, 1)},
    "partly flat": {"prior": pf.Normal([0, 1, 0, 0], sd=[np.inf, 2, 3, 4])},
    "correlated": {"prior": pf.Normal(1, cov=np.eye(4) + 0.5)},
    "shrink": {"prior": "shrink"},
    "ard": {"prior": "ard"},
    "ard, heavy tail": {"prior": "ard", "alpha": pf.LogNormal(2, 2)},
}

NOISES = {
    "unknown": {},
    "known": {"sigma": 0.4},
    "absolute": {"sigma": "err"},
    "relative": {"sigma": "err", "errors": "relative", "beta": pf.Gamma(3, 2)},
    "scatter": {"sigma": "err", "errors": "scatter"},
    "known scatter": {"sigma": "err", "errors": "scatter", "beta": 9.0},
    "log_sigma": {"log_sigma": "powers(x, 2)"},
    "student": {"nu": 4},
    "student, ν unknown": {"sigma": "err", "nu": pf.Gamma(2, 0.1)},
    "student scatter": {"sigma": "err", "errors": "scatter", "nu": 3},
    "student log_sigma": {"log_sigma": "x", "nu": pf.LogNormal(2, 1)},
}


def table(n=30, seed=0):
    rng = np.random.default_rng(seed)
    x, z, err = rng.uniform(1, 5, n), rng.normal(size=n), rng.uniform(0.2, 0.6, n)
    y = 1 + 0.5 * x - 0.2 * x**2 + np.hypot(err, 0.3) * rng.normal(size=n)
    return pd.DataFrame({"x": x, "z": z, "err": err, "y": y}, index=np.arange(n) + 100)


def fit_of(prior="weak", noise="unknown", n=30, seed=0):
    return pf.fit(FORMULA, table(n, seed), **PRIORS[prior], **NOISES[noise])


def wide(n, d, seed=0):
    rng = np.random.default_rng(seed)
    phi = rng.normal(size=(n, d))
    return phi, phi @ rng.normal(size=d) / np.sqrt(d) + 0.2 * rng.normal(size=n)


def coupled_table(n=30, seed=0):
    """The times are unsorted, uneven and tied, and some x have no error."""
    rng = np.random.default_rng([seed, 1])
    return table(n, seed).assign(
        t=np.round(rng.uniform(0, n, n)),
        u=rng.uniform(0, n, n),
        g=rng.choice(["a", "b", "c"], n),
        sx=rng.uniform(0.1, 0.5, n) * (np.arange(n) % 7 > 0),
        rho=rng.uniform(-0.8, 0.8, n),
    )


_ERRORS = table()["err"].to_numpy()
COV = np.outer(_ERRORS, _ERRORS) * 0.6 ** np.abs(np.subtract.outer(np.arange(30), np.arange(30)))
_X = {"x_sigma": {"x": "sx"}}

COUPLED = {
    "correlated": {"correlated": "t"},
    "series with error bars": {"correlated": "t", "within": "g", "sigma": "err"},
    "AR(1)": {"correlated": "u", "share": 1, "length": pf.Uniform(0.01, 5), "prior": "flat"},
    "all known": {"correlated": "t", "share": 0.5, "length": 2, "sigma": 0.5, "alpha": 0.3},
    "correlated, shrunk": {"correlated": "t", "share": pf.Uniform(0.2, 0.9), "prior": "shrink"},
    "cov": {"cov": COV},
    "cov, relative": {"cov": COV, "errors": "relative", "alpha": pf.Gamma(2, 1)},
    "cov, scatter": {"cov": COV, "errors": "scatter"},
    "x": _X,
    "x and y": {**_X, "sigma": "err", "x_rho": "rho", "x_sd": pf.Uniform(0.2, 4)},
    "x and y, scatter": {**_X, "sigma": "err", "x_rho": 0.5, "errors": "scatter"},
    "x, all known": {**_X, "sigma": 0.5, "x_sd": 1.2},
}


def coupled_fit(name):
    return pf.fit("y ~ x + powers(z, 2)", coupled_table(), **COUPLED[name])
