"""The default prior on a curve's weights must say nothing of its unknowns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import plumbfit as pf


def noise(sd, n):
    return np.random.default_rng(0).normal(0, sd, n)


@pytest.mark.parametrize("prior", ["auto", "shrink"])
def test_a_weight_may_cancel_an_offset(prior):
    x = np.arange(2000, 2011.0)
    rows = {"x": x, "y": 2 * (x - 2000) + noise(1, 11)}
    curve, line = (
        pf.fit("y = c + k * x", rows, unknown={"k": (0, 10)}, prior=prior),
        pf.fit("y ~ x", rows, prior="flat"),
    )
    assert_allclose(curve.summary()[:2], line.summary()[:2], rtol=3e-3)


@pytest.mark.parametrize("equation", ["y = A * exp(-E / T)", "log(y) = lnA - E / T"])
def test_an_activation_energy_is_as_uncertain_as_least_squares_says(equation):
    from scipy.optimize import curve_fit

    T = np.linspace(300, 310, 40)
    y, is_log = 1e12 * np.exp(-9000 / T) * (1 + noise(0.05, 40)), equation.startswith("log")
    shape = (lambda f: f) if is_log else np.exp
    covariance = curve_fit(
        lambda T, a, e: shape(a - e / T), T, np.log(y) if is_log else y, [27.6, 9000]
    )[1]
    fit = pf.fit(equation, {"T": T, "y": y}, unknown={"E": (1000, 30_000)})
    # Student's t on 38 degrees of freedom has this much more variance.
    assert fit.summary().loc["E", "sd"] == pytest.approx(
        np.sqrt(covariance[1, 1] * 38 / 36), rel=0.02
    )


@pytest.mark.parametrize("end", [1e3, 1e5, 1e7])
def test_an_unknown_that_the_rows_do_not_bound_runs_into_its_range(end):
    x = np.linspace(0.5, 5, 10)
    fit = pf.fit(
        "y = V * x / (K + x)",
        {"x": x, "y": 100 * x / (60 + x) + noise(0.2, 10)},
        unknown={"K": (0, end)},
    )
    assert fit.summary().loc["K", "upper"] > 0.9 * end
    assert "shapes the answer" in " ".join(str(fit).split())


def test_growth_that_has_not_turned_is_unbounded_or_refused():
    x, equation = np.arange(20.0), "y = K / (1 + exp(-r * (x - t0)))"
    rows = {"x": x, "y": 1000 / (1 + np.exp(-0.3 * (x - 30))) + noise(0.5, 20)}
    fit = pf.fit(equation, rows, unknown={"r": (0.01, 2), "t0": (0, 200)})
    assert fit.summary().loc["t0", "upper"] > 190
    with pytest.raises(pf.InputError, match=r"fitted nearly as well at r = .*Narrow the ranges"):
        pf.fit(equation, rows, unknown={"r": (0.01, 2), "t0": (0, 1000)})


def test_a_limit_that_does_shape_the_posterior_is_named(monkeypatch):
    monkeypatch.setattr(pf.spec.following, "SLACK", 1000.0)
    x = np.linspace(0.5, 5, 10)
    fit = pf.fit(
        "y = V * x / (K + x)",
        {"x": x, "y": 100 * x / (60 + x) + noise(0.2, 10)},
        unknown={"K": (0, 1e5)},
    )
    assert "it is the default prior's limit" in " ".join(str(fit).split())
