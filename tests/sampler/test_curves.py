"""NUTS on curves. Each equation is compiled, so few are run; their densities are tested apart."""

import numpy as np
import pytest
from scipy import stats

import plumbfit as pf
from plumbfit.models.fast.curve_pilot import pilot_of
from plumbfit.models.textbook.start import guesses
from plumbfit.sampler import pointwise
from tests.models.curves import COV, SHAPES, T, arrays, fit_of, table


def test_the_fast_form_passes_on_two_decays_and_keeps_them_in_order():
    fit = fit_of("two decays")
    draws = fit.sample(seed=1)
    assert fit.verify(draws).status == "pass"
    assert draws.attrs["ess_bulk"] > 1500
    assert (draws["posterior"]["u"] < draws["posterior"]["s"]).all()
    assert draws["log_likelihood"]["y"].shape == (4, 1000, len(T))


def test_the_textbook_form_finds_a_period_in_a_range_of_three_decades():
    text, *_ = SHAPES["period"]
    fit = pf.fit(text, table("period"), unknown={"P": (1, 1000)}, alpha=0.1)
    draws = fit.sample(seed=1, form="textbook", pointwise=False)
    assert fit.verify(draws).status == "pass"
    assert draws.attrs["ess_bulk"] > 1500


def test_the_guess_has_the_posteriors_correlation_of_weights_and_unknown():
    fit = fit_of("decay")
    guessed, draws = guesses(pilot_of(fit.problem)), arrays(fit.draw(seed=1))
    scales = guessed["w"].scales
    follow = scales["tau_interval__"] * np.sign(guessed["tau_interval__"].scales["tau_interval__"])
    correlation = follow / np.linalg.norm(np.c_[follow, scales["w"]], axis=1)
    exact = np.corrcoef(draws["tau"][0], draws["w"][0].T)[0, 1:]
    np.testing.assert_allclose(correlation, exact, atol=0.06)


@pytest.mark.parametrize("keywords", [None, "cov"])
def test_the_pointwise_groups_follow_each_draws_unknowns(keywords):
    fit = fit_of("decay", keywords)
    draws = arrays(fit.draw(2000, seed=1))
    groups = pointwise.groups(pilot_of(fit.problem), draws | {"v": draws["w"]}, seed=1)
    (a, c), tau, sigma = draws["w"][0].T[..., None], draws["tau"].T, draws["sigma"].T
    curve, cov = a * np.exp(-T / tau) + c, COV if keywords else np.eye(len(T))
    precision = np.linalg.inv(cov)
    left_out = (fit.problem.rows.y - curve) @ precision / np.diag(precision)
    expected = stats.norm.logpdf(left_out, 0, sigma / np.sqrt(np.diag(precision)))
    np.testing.assert_allclose(groups["log_likelihood"]["y"][0], expected, atol=1e-9)
    noise = (groups["posterior_predictive"]["y"].to_numpy()[0] - curve) / sigma
    assert stats.kstest((noise @ np.linalg.cholesky(precision)).ravel(), "norm").pvalue > 1e-3


@pytest.mark.parametrize("method", ["sample", "verify"])
def test_nuts_refuses_a_step(method):
    with pytest.raises(pf.InputError, match=r"jumps as c changes.*no gradient.*fit\.draw\(\)"):
        getattr(fit_of("step"), method)()
