"""The analytic density of the sampled families, against SciPy."""

import numpy as np
import pytest
from scipy import stats

import plumbfit as pf
from plumbfit.sampled.conditional import whitened_precisions, whitened_weights
from plumbfit.sampled.density import log_density
from plumbfit.sampled.state import State
from tests.sampled.helpers import made_up, table

DATA = table()
PHI = np.column_stack([np.ones(16), DATA["x"], DATA["x"] ** 2])


def setting(options):
    fit = pf.fit("y ~ powers(x, 2)", DATA, **options)
    draws = made_up(fit, shape=(1, 5))
    return fit.problem, State.of(fit.problem, draws), {k: v[0] for k, v in draws.items()}


def test_student_density_with_scatter_has_every_constant():
    noise = {"sigma": "err", "errors": "scatter", "beta": pf.Gamma(3, 2), "nu": pf.Gamma(2, 0.1)}
    problem, state, d = setting({"alpha": pf.Exponential(0.5), **noise})
    scale = np.sqrt(DATA["err"] ** 2 + 1 / d["beta"][:, None])
    expected = (
        stats.t.logpdf(DATA["y"], d["nu"][:, None], d["w"] @ PHI.T, scale).sum(1)
        + stats.norm.logpdf(d["w"], 0, d["alpha"][:, None] ** -0.5).sum(1)
        + stats.expon.logpdf(d["alpha"], scale=2)
        + stats.gamma.logpdf(d["beta"], 3, scale=0.5)
        + stats.gamma.logpdf(d["nu"], 2, scale=10)
        + np.log(d["alpha"] * d["beta"] * d["nu"] * abs(np.linalg.det(problem.basis.to_named)))
    )
    assert log_density(problem, state) == pytest.approx(expected, rel=1e-12)


def test_ard_with_log_sigma_is_the_documented_model():
    problem, state, d = setting({"prior": "ard", "log_sigma": "x"})
    s, curve = DATA["y"].std(), d["w"] @ PHI.T
    log_sigma, effects = d["gamma"] @ PHI[:, :2].T, d["w"][:, 1:] * PHI[:, 1:].std(0) / s
    expected = (
        stats.norm.logpdf(DATA["y"], curve, np.exp(log_sigma)).sum(1)
        + stats.norm.logpdf(effects, 0, d["alpha"] ** -0.5).sum(1)
        + stats.norm.logpdf(curve.mean(1), DATA["y"].mean(), 10 * s)
        + (stats.gamma.logpdf(d["alpha"], 0.5, scale=800) + np.log(d["alpha"])).sum(1)
        + stats.norm.logpdf(log_sigma.mean(1), np.log(s), 10)
        + stats.norm.logpdf(log_sigma.std(1), 0, 3)
    )
    assert np.ptp(log_density(problem, state) - expected) < 1e-9
    below = stats.gamma.cdf(d["alpha"], 1, scale=1 / (1 / 800 + effects**2 / 2))
    assert stats.norm.cdf(whitened_precisions(problem, state)["relevance"]) == pytest.approx(below)


def test_whitening_uses_each_draws_own_gaussian():
    problem, state, d = setting({"alpha": pf.Gamma(2, 1), "log_sigma": "x"})
    axes, named = whitened_weights(problem, state, np.random.default_rng(0))
    for k, (w, alpha, gamma) in enumerate(zip(d["w"], d["alpha"], d["gamma"], strict=True)):
        weighted = PHI.T * np.exp(-2 * PHI[:, :2] @ gamma)
        precision = alpha * np.eye(3) + weighted @ PHI
        offset = w - np.linalg.solve(precision, weighted @ DATA["y"])
        assert axes[k] @ axes[k] == pytest.approx(offset @ precision @ offset)
        assert named[k] == pytest.approx(offset / np.sqrt(np.diag(np.linalg.inv(precision))))
