"""Posteriors with several modes, and what a summary must say of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import plumbfit as pf
from tests.analytic.nonlinear.brute_force import brute_force, simpson
from tests.analytic.nonlinear.cases import DECAY, TAU, decay


def said(fit):
    return " ".join(str(fit).split())


@pytest.mark.parametrize("period", [1.37, 7.3, 412.0])
def test_a_period_is_found_between_1_and_1000(period):
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 1000, 500))
    rows = {"t": t, "y": np.sin(2 * np.pi * t / period + 1) + rng.normal(size=500)}
    fit = pf.fit("y ~ fourier(t, P)", rows, unknown={"P": pf.LogUniform(1, 1000)})
    mean, sd = fit.summary().loc["P", ["mean", "sd"]]
    # The Cramér–Rao bound on a frequency.
    assert sd == pytest.approx(period**2 * np.sqrt(24 / 500) / (2 * np.pi * 1000), rel=0.3)
    assert abs(mean - period) < 4 * sd
    assert len(fit.modes()) == 1


@pytest.mark.parametrize(
    ("prior", "power"), [(pf.Uniform(1, 1000), 2), (pf.LogUniform(1, 1000), 1)]
)
def test_perfect_aliases_share_by_their_prior_mass(prior, power):
    """On whole days, f and 1 - f fit alike. The prior's density in f is P² or P."""
    rng = np.random.default_rng(0)
    t = np.sort(rng.choice(1000, 500, replace=False)).astype(float)
    rows = {"t": t, "y": np.sin(2 * np.pi * t / 3.3) + rng.normal(size=500)}
    modes = pf.fit("y ~ fourier(t, P)", rows, unknown={"P": prior}).modes()
    periods, shares = modes["P"].to_numpy(), modes["probability"].to_numpy()
    assert_allclose(periods, [3.3, 3.3 / 2.3], rtol=1e-3)
    assert_allclose(shares, periods**power / np.sum(periods**power), atol=1e-5)


def test_imperfect_aliases_match_a_dense_scan():
    rng = np.random.default_rng(0)
    t = np.sort(rng.choice(100, 50, replace=False) + rng.normal(0, 0.03, 50))
    y = 1.6 * np.sin(2 * np.pi * t / 3.3) + rng.normal(size=50)
    given = {"prior": pf.Normal(0, sd=1), "sigma": 1.0}
    fit = pf.fit(
        "y = a * sin(2*pi*t/P) + b * cos(2*pi*t/P)",
        {"t": t, "y": y},
        unknown={"P": pf.LogUniform(1, 1000)},
        **given,
    )
    reference = brute_force(
        lambda period: [np.sin(2 * np.pi * t / period), np.cos(2 * np.pi * t / period), 0],
        y,
        {"P": simpson(1, 1000, 20_001, log=True)},
        lambda period: -np.log(period * np.log(1000)),
        lambda gram: (np.zeros(2), np.eye(2) + 0 * gram),
        1.0,
    )
    assert fit.log_evidence == pytest.approx(reference.log_evidence, abs=1e-6)
    for mode in fit.modes()[:2].itertuples():
        near = np.abs(1 / reference.theta[:, 0] - 1 / mode.P) < 0.012
        assert mode.probability == pytest.approx(reference.mass[near].sum(), abs=1e-3)
        assert mode.probability > 0.02
    assert "probability" in str(fit)


def test_exchangeable_rates_are_kept_in_order():
    t = np.linspace(0, 20, 80)
    y = 3 * np.exp(-t / 0.7) + np.exp(-t / 6) + np.random.default_rng(0).normal(0, 0.02, 80)
    equation, rows = "y = a * exp(-t / u) + b * exp(-t / v)", {"t": t, "y": y}
    fit = pf.fit(equation, rows, unknown={"u": (0.1, 20), "v": (0.1, 20)})
    assert "kept in order: u < v" in said(fit)
    assert_allclose(fit.summary()["mean"][:4], [3, 1, 0.7, 6], rtol=0.1)
    # These ranges tell the two apart. They hold 2 × 1.9 × 18 / 19.9² of the ordered prior.
    apart = pf.fit(equation, rows, unknown={"u": (0.1, 2), "v": (2, 20)})
    assert "in order" not in said(apart)
    expected = np.log(2 * 1.9 * 18 / 19.9**2)
    assert fit.log_evidence - apart.log_evidence == pytest.approx(expected, abs=1e-3)


def test_twin_phases_have_half_each():
    t = np.linspace(0, 10, 60)
    rows = {"t": t, "y": np.sin(3 * t + 1) + np.random.default_rng(0).normal(0, 0.1, 60)}
    fit = pf.fit("y = a * sin(k * t + phi)", rows, unknown={"k": (1, 6), "phi": (0, 2 * np.pi)})
    assert_allclose(fit.modes()["probability"], 0.5, atol=1e-3)


@pytest.mark.parametrize(
    ("ends", "cut"), [((0.1, 100), None), ((0, 100), None), ((2, 100), 2), ((0.1, 1.9), 1.9)]
)
def test_a_range_that_shapes_the_answer_is_named(ends, cut):
    text = said(pf.fit(DECAY, decay(), unknown={"tau": ends}))
    assert (f"the end of its range, at {cut}," in text) if cut else ("range" not in text)
    assert "not finite" not in text


def test_where_the_curve_is_not_finite_is_said():
    fit = pf.fit("y = a * log(t - c) + b", decay(), unknown={"c": (-5, 5)})
    assert "not finite at some row for c from about 0 to 5" in said(fit)
    assert fit.summary().loc["c", "upper"] < 0


def test_an_sd_that_a_thin_tail_owns_is_remarked_on():
    assert "The sd of 'a' comes from a long, thin tail" in said(
        pf.fit(DECAY, decay().assign(t=lambda d: d.t + 100), unknown=TAU)
    )


def test_a_term_beyond_the_range_of_floats_is_refused():
    with pytest.raises(pf.InputError, match="Count from a value among the rows"):
        pf.fit(DECAY, decay().assign(t=lambda d: d.t + 2000), unknown=TAU)


def test_a_flat_prior_on_a_weight_that_vanishes_is_refused():
    with pytest.raises(pf.InputError, match="improper: near c = "):
        pf.fit("y = a + b * (t > c)", decay()[20:], unknown={"c": (-50, 50)}, prior="flat")
