"""A curve's posterior from draws. Exact draws stand in for NUTS, so the answers are known."""

import re

import numpy as np
import pytest

import plumbfit as pf
from plumbfit.answers.sampled import own_draws
from plumbfit.sampled.modes import missed_mode
from plumbfit.sampled.state import State
from tests.models.curves import NOISE, SHAPES, N, T, arrays, as_sampled, fit_of, table, two_modes
from tests.sampled.helpers import tree

CASES = [("decay", None), ("no weights", None), ("decay", "correlated")]


def from_exact_draws(fit):
    sampled = as_sampled(fit)
    return sampled.with_draws(tree(sampled, arrays(fit.draw(1000, seed=1, chains=4))))


@pytest.mark.parametrize(("shape", "keywords"), CASES)
def test_summaries_bands_and_leave_one_out_match_the_exact_ones(shape, keywords):
    fit, new = fit_of(shape, keywords), {"t": [0.3, 4.0, 15.0]}
    sampled = from_exact_draws(fit)
    ours, exact = sampled.summary(), fit.summary()
    assert (abs(ours["mean"] - exact["mean"]) < 4 * ours["mcse"]).all()
    np.testing.assert_allclose(ours["sd"], exact["sd"], rtol=0.07)
    ours, exact = sampled.predict(new), fit.predict(new)
    for name in exact:
        unit = exact["curve_sd" if name.startswith("curve") else "sd"]
        assert (abs(ours[name] - exact[name]) < 0.2 * unit).all(), name
    assert sampled.loo().elpd == pytest.approx(fit.loo().elpd, abs=0.01 * N)


def test_draws_that_miss_a_mode_are_refused():
    def sampling(fit):
        draws = fit.draw(200, seed=1, chains=4)
        draws["sample_stats/diverging"] = draws["posterior"]["k"] > np.inf
        draws.attrs |= {"r_hat": 1.0, "ess_bulk": 800.0}
        return lambda: draws

    sampled = as_sampled(two_modes())
    own_draws(sampled, sampling(two_modes()))
    with pytest.raises(pf.InputError, match=r"near k = -0\.7.* 50% .*Narrow the ranges"):
        own_draws(sampled, sampling(two_modes(0.0)))


def test_a_step_with_no_exact_posterior_is_refused_at_once():
    text, unknown, *_ = SHAPES["step"]
    with pytest.raises(pf.InputError, match=r"With nu=.*jumps as c changes.*smooth the step"):
        pf.fit(text, table("step"), unknown=unknown, nu=4)


def test_a_peak_that_least_squares_puts_on_an_outlier_does_not_hide_the_real_one():
    y = 2 * np.exp(-0.5 * ((T - 5) / 0.8) ** 2) + NOISE + 30 * (T == 0)
    unknown = {"m": (-1, 10), "s": (0.01, 3)}
    fit = pf.fit("y = h * exp(-0.5 * ((t - m) / s)^2)", {"t": T, "y": y}, unknown=unknown, nu=4)
    assert abs(fit.problem.minima.theta[0, 0]) < 1
    ones = np.ones((1, 8))
    on_the_outlier = {"m": 0 * ones, "s": 0.01 * ones, "w": 30 * ones[..., None]}
    on_the_peak = {"m": 5 * ones, "s": 0.8 * ones, "w": 2 * ones[..., None]}
    found = [
        missed_mode(
            fit.problem, State.of(fit.problem, at | {"sigma": sd * ones, "beta": ones / sd**2})
        )
        for at, sd in ((on_the_outlier, 0.4), (on_the_peak, 0.05))
    ]
    assert re.search(r"another mode.*fits better at m = (5\.0|4\.9)", found[0].words)
    assert found[1] is None
