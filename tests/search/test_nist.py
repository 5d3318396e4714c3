"""Least squares with no starting values, on NIST's StRD sets for non-linear regression."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

import plumbfit as pf
from tests.analytic.nonlinear.cases import nist

SETS = [
    *("Bennett5", "BoxBOD", "Chwirut1", "Chwirut2", "DanWood", "ENSO", "Eckerle4", "Gauss1"),
    *("Gauss2", "Hahn1", "Lanczos1", "Lanczos3", "MGH09", "MGH10", "MGH17", "Misra1a", "Misra1b"),
    *("Misra1c", "Rat42", "Roszman1", "Thurber"),
]
# Terms that may change places: by set, each term's parameters.
TWINS = {
    "ENSO": ["b4 b5 b6", "b7 b8 b9"],
    "Gauss1": ["b4 b3 b5", "b7 b6 b8"],
    "Gauss2": ["b4 b3 b5", "b7 b6 b8"],
    "Lanczos1": ["b2 b1", "b4 b3", "b6 b5"],
    "Lanczos3": ["b2 b1", "b4 b3", "b6 b5"],
    "MGH17": ["b4 b2", "b5 b3"],
}


def two_decades(values, names, rng):
    """Ranges that hold each value anywhere from 8% to 92% of the way, in the log."""
    starts = {name: values[name] * 10 ** -rng.uniform(0.15, 1.85) for name in names}
    return {name: sorted([start, 100 * start]) for name, start in starts.items()}


def in_order(name, values):
    terms = [term.split() for term in TWINS.get(name, [])]
    others = [values[key] for key in sorted(values) if not any(key in term for term in terms)]
    return np.r_[others, np.ravel(sorted([values[key] for key in term] for term in terms))]


@pytest.mark.parametrize("name", SETS)
def test_certified_values(shared_data, name):
    equation, rows, facts = nist(shared_data, name)
    certified = dict(zip(facts["parameters"], facts["certified"], strict=True))
    unknown = two_decades(certified, facts["nonlinear"], np.random.default_rng(SETS.index(name)))
    fit = pf.fit(equation, rows, unknown=unknown)
    assert fit.exact == (len(unknown) <= 3)
    found = {key: fit.ml[key] for key in certified}
    assert_allclose(in_order(name, found), in_order(name, certified), rtol=1e-6)
    # Lanczos1's residuals are 1e-13, so rounding in y leaves them three digits.
    rtol = 1e-2 if name == "Lanczos1" else 1e-8
    assert 2 * fit.ml.sum_of_squares == pytest.approx(facts["rss"], rel=rtol, abs=0)


# The forms of NIST's other sets, on simulated rows: the curve, its parameters, and the range of x.
OTHERS = {
    "(b1 + b2*x + b3*x**2) / (1 + u1*x + u2*x**2)": (
        [1.7, -0.14, 0.0026, -0.0017, 2.2e-5],
        10,
        370,
    ),
    "b1 * u1 * x / (1 + u1 * x)": ([437, 3e-4], 77, 760),
    "b1 / (1 + exp(u1 - u2 * x)) ** (1 / u3)": ([700, 5.3, 0.76, 1.3], 1, 15),
    "b1 - b2 * (1 + 37 * x % 11) * exp(-u1 * x)": ([2.6, 5.6e-9, -0.058], 180, 275),
}


@pytest.mark.parametrize("curve", OTHERS)
def test_agrees_with_curve_fit_started_at_the_truth(curve):
    (truth, low, high), rng = OTHERS[curve], np.random.default_rng(0)
    names = [name for name in ("b1", "b2", "b3", "u1", "u2", "u3") if name in curve]

    def function(x, *values):
        return eval(curve, {"exp": np.exp, "x": x, **dict(zip(names, values, strict=True))})

    x = np.linspace(low, high, 60)
    y = function(x, *truth) + rng.normal(0, 0.005 * function(x, *truth).std(), 60)
    expected, covariance = curve_fit(function, x, y, truth, xtol=1e-14, ftol=1e-14)
    unknown = two_decades(
        dict(zip(names, truth, strict=True)), [n for n in names if n[0] == "u"], rng
    )
    ml = pf.fit(f"y = {curve}", {"x": x, "y": y}, unknown=unknown).ml
    assert_allclose(
        ([ml[name] for name in names] - expected) / np.diag(covariance) ** 0.5, 0, atol=1e-4
    )


def test_a_response_may_be_transformed():
    x = np.linspace(0, 5, 30)
    ml = pf.fit(
        "log(y) = a - b * exp(-k * x)",
        {"x": x, "y": np.exp(2 - 3 * np.exp(-0.7 * x))},
        unknown={"k": (0.1, 10)},
    ).ml
    assert_allclose([ml["a"], ml["b"], ml["k"]], [2, 3, 0.7], rtol=1e-9)


def test_a_very_wide_range_costs_no_digits():
    x = np.linspace(0.5, 5, 10)
    rows = {"x": x, "y": 10 * x / (2.7 + x) + np.random.default_rng(0).normal(0, 0.1, 10)}
    narrow, wide = (
        pf.fit("y = V * x / (K + x)", rows, unknown={"K": (0, end)}).ml for end in (10, 1e9)
    )
    assert wide["K"] == pytest.approx(narrow["K"], rel=1e-9)


@pytest.mark.parametrize("centres", [(12, 7), (7, 12)])
def test_a_tie_goes_to_the_fit_that_the_hyperpriors_favour(centres):
    x = np.linspace(0, 20, 100)
    y = (
        np.exp(-((x - 12) ** 2))
        + 3 * np.exp(-((x - 7) ** 2))
        + np.random.default_rng(0).normal(0, 0.1, 100)
    )
    unknown = {name: pf.Normal(centre, sd=1) for name, centre in zip("mn", centres, strict=True)}
    fit = pf.fit("y = a * exp(-(x - m)^2) + b * exp(-(x - n)^2)", {"x": x, "y": y}, unknown=unknown)
    assert_allclose([fit.ml["m"], fit.ml["n"]], centres, atol=0.2)
    assert_allclose(fit.summary().loc[["m", "n"], "mean"], centres, atol=0.2)
