"""Small curves of every shape, and one of them with every prior and noise."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.integrate import quad

import plumbfit as pf
from plumbfit.design.inputs import observe
from plumbfit.spec import Options, Problem

N = 40
_rng = np.random.default_rng(0)
T, ERR = np.r_[0.0, _rng.uniform(0, 10, N - 1)], _rng.uniform(0.03, 0.08, N)
NOISE = 0.05 * _rng.normal(size=N)
COV = np.outer(ERR, ERR) * 0.4 ** np.abs(np.subtract.outer(np.arange(N), np.arange(N)))
DECAY, TAU = "y = a * exp(-t / tau) + c", {"tau": (0.1, 10)}


def area(t, rate, power=1.0):
    """A function that only NumPy can run."""
    return np.array([quad(lambda s: (1 + rate * s) ** -power, 0, end)[0] for end in t])


def decay(p):
    return p["a"] * np.exp(-T / p["tau"]) + p["c"]


# The text, `unknown=`, the same curve in NumPy, and its true parameters.
SHAPES = {
    "decay": (DECAY, TAU, decay, {"a": 3, "c": 1, "tau": 2}),
    "peak": (
        "y = h * exp(-0.5 * ((t - 8 - mu) / sigma)^2) + c",
        {"mu": pf.Normal(-2, sd=2), "sigma": pf.LogNormal(0, 1)},
        lambda p: p["h"] * np.exp(-0.5 * ((T - 8 - p["mu"]) / p["sigma"]) ** 2) + p["c"],
        {"h": 2, "c": 0.5, "mu": -3, "sigma": 0.8},
    ),
    "period": (
        "y ~ powers(t, 2) + fourier(t, P, 1)",
        {"P": pf.LogUniform(1, 1000)},
        lambda p: (
            np.c_[T**0, T, T**2, np.sin(2 * np.pi * T / p["P"]), np.cos(2 * np.pi * T / p["P"])]
            @ p["w"]
        ),
        {"w": [1, 0.1, 0, 0.5, 0.2], "P": 1.7},
    ),
    "broken line": (
        "y = a + b * t + k * maximum(t - c, 0)",
        {"c": (1, 9)},
        lambda p: p["a"] + p["b"] * T + p["k"] * np.maximum(T - p["c"], 0),
        {"a": 1, "b": 0.2, "k": -0.4, "c": 6},
    ),
    "two decays": (
        "y = a * exp(-t / u) + b * exp(-t / s)",
        {"u": (0.1, 20), "s": (0.1, 20)},
        lambda p: p["a"] * np.exp(-T / p["u"]) + p["b"] * np.exp(-T / p["s"]),
        {"a": 3, "b": 2, "u": 0.7, "s": 6},
    ),
    "no weights": (
        "y = 3 / (1 + (t / K)^n)",
        {"K": (0.1, 10), "n": (0.2, 4)},
        lambda p: 3 / (1 + (T / p["K"]) ** p["n"]),
        {"K": 2, "n": 0.8},
    ),
    "no unknowns": (
        "y = a * log(1 + t) + sqrt(t)",
        {},
        lambda p: p["a"] * np.log(1 + T) + np.sqrt(T),
        {"a": 2},
    ),
    "own function": (
        "y = area(t, r, power=0.5) + c",
        {"r": (0, 5)},
        lambda p: area(T, p["r"], 0.5) + p["c"],
        {"c": 1, "r": 0.7},
    ),
    "step": (
        "y = a + b * (t > c)",
        {"c": (1, 9)},
        lambda p: p["a"] + p["b"] * (p["c"] < T),
        {"a": 1, "b": 0.08, "c": 6},
    ),
}
KEYWORDS = {
    "known": {"sigma": 0.05, "alpha": 0.1},
    "absolute": {"sigma": "err", "prior": "flat"},
    "relative": {"sigma": "err", "errors": "relative", "alpha": pf.Gamma(2, 1)},
    "scatter": {"sigma": "err", "errors": "scatter", "prior": "shrink"},
    "student": {"nu": 4},
    "log_sigma": {"log_sigma": "t"},
    "ard": {"prior": "ard"},
    "cov": {"cov": COV, "errors": "relative"},
    "correlated": {"correlated": "t", "length": pf.LogUniform(0.05, 2), "share": 0.5},
}


def table(shape):
    *_, function, truth = SHAPES[shape]
    return pd.DataFrame({"t": T, "err": ERR, "y": function(truth) + NOISE})


def problem_of(shape, keywords=None):
    """Without integrating anything."""
    text, unknown, *_ = SHAPES[shape]
    options = Options(unknown=unknown or None, **KEYWORDS.get(keywords, {}))
    wanted = options.needs_rows, options.extras, options.curve_parameters
    observed = observe(text, table(shape), options.error_bars, options.log_sigma, {}, *wanted)
    return Problem.of(observed, options)


def as_sampled(fit):
    """The same model, as if it had no exact posterior."""
    return replace(fit, problem=replace(fit.problem, unsettled=True))


def arrays(draws):
    return {name: x.to_numpy().copy() for name, x in draws["posterior"].data_vars.items()}


@cache
def two_modes(low=-3.0, high=3.0):
    """k and -k give the same curve, so over the whole range each has half of the posterior."""
    data = {"t": T, "y": 3 * np.exp(-T * 0.7**2) + NOISE}
    return pf.fit("y = a * exp(-t * k^2)", data, unknown={"k": (low, high)})


@cache
def fit_of(shape, keywords=None):
    text, unknown, *_ = SHAPES[shape]
    return pf.fit(text, table(shape), unknown=unknown or None, **KEYWORDS.get(keywords, {}))
