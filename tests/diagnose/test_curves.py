"""The checks of a curve with unknowns."""

import numpy as np
import pytest
from scipy import optimize, stats

import plumbfit as pf
from plumbfit.diagnose import linearised
from plumbfit.diagnose.residuals import Residuals

T = np.linspace(0, 10, 50)
DECAY, RANGE = "y = a * exp(-t / tau) + 1", {"tau": (0.1, 10)}


def decay(t, a=3.0, tau=2.0):
    return a * np.exp(-t / tau) + 1


def table(curve, seed=0, noise=0.1):
    return {"t": T, "y": curve + noise * np.random.default_rng(seed).normal(size=len(T))}


def warnings_of(fit):
    return {finding.name: finding for finding in fit.diagnose().warnings}


@pytest.mark.parametrize("coupled", [False, True])
def test_chi_square_is_the_least_with_a_degree_of_freedom_off_for_each_parameter(coupled):
    data, cov = table(decay(T)), 0.01 * np.eye(50) + 0.001 * coupled
    fit = pf.fit(DECAY, data, unknown=RANGE, **({"cov": cov} if coupled else {"sigma": 0.1}))
    residuals = data["y"] - decay(T, *optimize.curve_fit(decay, T, data["y"], (3, 2), cov)[0])
    below = stats.chi2.cdf(residuals @ np.linalg.solve(cov, residuals), 48)
    assert fit.diagnose()["chi_square"].p == pytest.approx(2 * min(below, 1 - below), rel=0.01)


@pytest.mark.parametrize("weight", ["a", "3"])
def test_leverages_sum_to_the_number_of_parameters(weight):
    fit = pf.fit(f"y = {weight} * exp(-t / tau) + 1", table(decay(T)), unknown=RANGE)
    residuals = Residuals(fit.problem, fit.posterior, fit.problem.rows)
    assert residuals.leverage(np.arange(50)).sum() == pytest.approx(1 + len(fit.terms), abs=0.01)
    assert residuals.projection.free == 49 - len(fit.terms)


def test_the_mean_of_draws_stands_in_where_the_exact_mean_is_slow(monkeypatch):
    fit = pf.fit(DECAY, table(decay(T)), unknown=RANGE)
    monkeypatch.setattr(linearised, "_MOST_TERMS", 0)
    found, exact = linearised.mean_curve(fit.problem, fit.posterior, fit.points()), fit.predict()
    assert (abs(found - exact["mean"]) < 4 * exact["curve_sd"] / 200**0.5).all()


def test_a_searched_step_gives_few_false_warnings():
    tables = (table(0.1 * (T > 4), seed) for seed in range(100))
    fits = (pf.fit("y = a + b * (t > c)", d, unknown={"c": (0, 10)}, sigma=0.1) for d in tables)
    assert sum(bool(warnings_of(fit)) for fit in fits) <= stats.binom.isf(0.001, 100, 0.01)


def test_a_wrong_form_gets_advice_that_suits_an_equation():
    found = warnings_of(pf.fit(DECAY, table(decay(T) + 0.3 * np.sin(T)), unknown=RANGE))
    assert "another form" in found["pattern"].advice
    assert found["autocorrelation"].advice.endswith("or fit with correlated='t'.")


def test_priors_that_fight_the_data_are_named():
    data = table(decay(T))
    fit = pf.fit(DECAY, data, unknown=RANGE, prior=pf.Normal(0, sd=0.5))
    assert "prior" in warnings_of(fit)
    fit = pf.fit(DECAY, data, unknown={"tau": pf.Normal(3, sd=0.15)})
    assert warnings_of(fit)["unknown_prior"].headline == "The prior on tau fights the data"
    assert not warnings_of(pf.fit(DECAY, data, unknown={"tau": pf.Normal(2, sd=0.15)}))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_prior_that_picks_one_of_two_equal_fits_is_no_conflict(sign):
    options = {"unknown": {"phase": (0, 2 * np.pi)}, "prior": pf.Normal(sign, sd=0.1)}
    assert not warnings_of(pf.fit("y = a * sin(t + phase)", table(np.sin(T + 1)), **options))


def test_the_residuals_of_a_perfect_curve_are_not_tested():
    fit = pf.fit(DECAY, table(decay(T), noise=0), unknown=RANGE)
    assert fit.diagnose()["pattern"].status == "unchecked"
