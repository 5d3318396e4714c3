"""Change points and a cosmology, against other people's results."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

import plumbfit as pf


@pytest.fixture
def changepoint(shared_data):
    folder = shared_data / "changepoint"
    facts = json.loads((folder / "reference.json").read_text())
    return lambda name: (pd.read_csv(folder / f"{name}.csv"), facts[name])


@pytest.mark.parametrize("model", ["flow = a + b * (year > c)", "flow ~ I(year > c)"])
def test_the_step_in_the_nile(changepoint, model):
    rows, facts = changepoint("nile")
    fit = pf.fit(model, rows, unknown={"c": (1871, 1970)}, prior="flat", sigma=pf.Jeffreys())
    gaps, expected = fit.modes().set_index("c_from"), facts["exact_posterior"]["p_last_year"]
    listed = {int(year): p for year, p in expected.items() if p > 1e-3}
    assert_allclose(gaps.loc[list(listed), "probability"], list(listed.values()), atol=1e-7)
    assert 1898 < fit.ml["c"] < 1899
    assert_allclose(fit.ml.w.cumsum(), list(facts["fit"]["step"]["coef"].values()), rtol=1e-10)


def test_a_prediction_within_a_gap_is_on_each_side_in_proportion(changepoint):
    fit = pf.fit("flow ~ I(year > c)", changepoint("nile")[0], unknown={"c": (1871, 1970)})
    mean = fit.predict([1898, 1898.25, 1899])["mean"].values
    assert mean[1] == pytest.approx(0.75 * mean[0] + 0.25 * mean[2], rel=1e-9)
    assert mean[0] - mean[2] > 150


@pytest.mark.parametrize(
    "model", ["y ~ x + np.maximum(x - c, 0)", "y = a + b * x + k * (x > c) * (x - c)"]
)
def test_the_broken_line(changepoint, model):
    rows, facts = changepoint("stagnant")
    ml = pf.fit(model, rows, unknown={"c": (-1, 1)}).ml
    assert ml["c"] == pytest.approx(facts["breakpoint"], rel=1e-6)
    assert_allclose(ml.w, list(facts["coef"].values()), rtol=1e-6)
    assert 2 * ml.sum_of_squares == pytest.approx(facts["rss"], rel=1e-10)


def modulus(z, matter):
    def inverse_rate(u):
        return (matter * (1 + u) ** 3 + 1 - matter) ** -0.5

    return 5 * np.log10((1 + z) * np.array([quad(inverse_rate, 0, each)[0] for each in z]))


@pytest.mark.parametrize("prior", ["auto", "flat"])
def test_pantheon_with_a_covariance_and_ones_own_function(shared_data, prior):
    folder = shared_data / "correlated"
    rows, cov = (
        pd.read_csv(folder / "pantheon.csv"),
        np.loadtxt(folder / "pantheon_cov_total.csv", delimiter=","),
    )
    fit = pf.fit("mb = M + modulus(z, Om)", rows, unknown={"Om": (0, 1)}, cov=cov, prior=prior)
    assert_allclose(fit.summary().loc["Om", ["mean", "sd"]], [0.2974, 0.0218], atol=1e-4)
