"""A fit for each kind of state that a saved file can hold."""

import numpy as np
import pandas as pd

import plumbfit as pf

KNOTS = [3.0, 6.0]
PERIOD = 2.5

EXACT = {
    "powers": ("y ~ powers(x, 3)", {}),
    "no_intercept": ("y ~ 0 + powers(x, 2) + fourier(x, PERIOD, 1)", {"prior": "flat"}),
    "splines": ("y ~ bs(x, knots=KNOTS) + cr(z, df=3, constraints='center')", {"prior": "shrink"}),
    "bumps": (
        "y ~ rbf(x, 3) + sigmoids(z, 2) + cc(`u (m)`, df=3)",
        {"alpha": pf.Gamma(2, 1), "sigma": pf.HalfStudentT(4, 2)},
    ),
    "scaled": (
        "np.sqrt(y + 9) ~ poly(x, 2) + scale(z) + center(`u (m)`) + I(z ** 2)",
        {"prior": pf.Normal(1, sd=10), "beta": pf.Exponential(0.1)},
    ),
    "nested": ("y ~ scale(bs(x, df=4)) + powers(standardize(z), 2):g", {}),
    "levels": ("y ~ x * g + C(k, contr.sum) + flag", {"sigma": "err", "errors": "relative"}),
    "dates": ("y ~ day", {"sigma": "err", "date_unit": "weeks"}),
    "scatter": ("y ~ x + g + day", {"sigma": "err", "errors": "scatter"}),
}
SAMPLED = {
    "student": ("y ~ x", {"nu": pf.Gamma(2, 0.1)}),
    "log_sigma": ("y ~ powers(x, 2)", {"log_sigma": "scale(z)"}),
    "ard": ("y ~ x + z", {"prior": "ard"}),
}


def table(n=40, seed=0):
    """Its first two rows span the range of every other table."""
    rng = np.random.default_rng(seed)
    x, z, u = np.hstack([np.tile([0, 10], (3, 1)), rng.uniform(0, 10, (3, n - 2))])
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "u (m)": u,
            "g": np.resize(["a", "b b", "ç"], n),
            "k": np.resize([1, 2, 2, 5], n),
            "flag": np.resize([True, False, False, True, True], n),
            "day": pd.Timestamp("2020-02-01") + pd.to_timedelta(np.round(30 * x), "D"),
            "err": rng.uniform(0.2, 0.6, n),
            "y": 1 + 0.5 * x + np.sin(z) + rng.normal(0, 0.4, n),
        }
    )


def new_rows():
    """Inside the fitted range, and lacking a level, so that state learnt afresh would show."""
    return pd.DataFrame(
        {
            "x": [4.5, 7.25],
            "z": [8.0, 2.5],
            "u (m)": [3.0, 4.0],
            "g": ["ç", "b b"],
            "k": [5, 2],
            "flag": [True, True],
            "day": pd.to_datetime(["2020-06-15", "2020-09-05"]),
            "err": [0.3, 0.5],
        }
    )


def fitted(name, data=None):
    formula, options = (EXACT | SAMPLED)[name]
    return pf.fit(formula, table() if data is None else data, **options)
