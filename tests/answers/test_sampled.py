"""Sampled fits, given draws of an exact twin, so that every answer has a known value."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import plumbfit as pf
from plumbfit.verdict.origin import stamped

NEW = {"x": [0.5, 3.0]}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 4, 40)
    return pd.DataFrame({"x": x, "y": 1 + 2 * x + 0.3 * rng.standard_normal(40)})


def twins(data, nu=1e8):
    """With so large a ν, Student-t noise is Gaussian."""
    exact, fit = pf.fit("y ~ x", data), pf.fit("y ~ x", data, nu=nu)
    return exact, fit.with_draws(stamped(fit.problem, exact.draw(1000, seed=1, chains=4)))


def test_psis_is_arvizs_and_is_labelled(data):
    import arviz as az

    _, fit = twins(data, nu=4)
    draws = fit.own_draws["posterior"]
    w, sigma = draws["w"].values, draws["sigma"].values[..., None]
    pointwise = stats.t.logpdf(data.y, 4, w[..., :1] + w[..., 1:] * data.x.values, sigma)
    tree = az.from_dict({"posterior": {"w": w}, "log_likelihood": {"y": pointwise}})
    ours, theirs = fit.loo(), az.loo(tree, pointwise=True, reff=1.0)
    assert_allclose(ours.elpd_i, theirs.elpd_i)
    assert_allclose(ours.pareto_k, theirs.pareto_k, atol=1e-8)
    assert (ours.p, ours.se, ours.good_k) == pytest.approx((theirs.p, theirs.se, theirs.good_k))
    assert ours.method == "PSIS"
    assert "PSIS" in str(ours)


def test_psis_is_near_the_exact_answer_and_says_where_it_is_not(data):
    exact, fit = twins(data)
    # A PIT given one draw has an sd under 0.15, so 4,000 draws leave under 0.0025.
    assert_allclose(fit.loo().pit, exact.loo().pit, atol=0.01)
    table = pf.compare({"exact": exact, "sampled": fit})
    assert table.method.to_dict() == {"exact": "exact", "sampled": "PSIS"}
    assert "nu=" in table.note["sampled"]
    assert table.probability.isna().all()
    _, strained = twins(data.assign(y=data.y + 30 * (data.index == 7)))
    assert strained.loo().warning
    assert "row '7'" in str(strained.loo())


def test_decisions_and_scores_agree_with_the_exact_twin(data):
    exact, fit = twins(data)
    error = 4 * float(exact.predict(NEW).curve_sd.max()) / np.sqrt(4000)
    for ask in (
        lambda f: f.quantile(0.8, NEW),
        lambda f: f.decide(NEW, loss=(3, 1)).to_dataarray(),
        lambda f: f.decide(NEW, loss=lambda y, d: np.abs(y - d) ** 1.5).to_dataarray(),
        lambda f: f.exceedance(7.0, NEW),
        lambda f: [f.invert([5.0, 5.0]).mean, f.score(data).rms],
        lambda f: pf.average([f, exact], weights=[1, 1]).predict(NEW).upper,
    ):
        assert_allclose(ask(fit), ask(exact), atol=2 * error)
    assert fit.quantile(0.5, NEW).attrs["method"] == fit.score(data).method == "sampled"


def test_student_readings_outvote_an_outlier(data):
    _, fit = twins(data, nu=3)
    readings, x = np.array([5.0, 5.1, 8.0]), np.linspace(0, 4, 201)
    w, sigma = (
        fit.own_draws["posterior"][name].values.reshape(4000, -1) for name in ("w", "sigma")
    )
    likelihood = stats.t.pdf(readings[:, None, None], 3, w[:, :1] + w[:, 1:] * x, sigma)
    density = likelihood.prod(axis=0).mean(axis=0)
    found = fit.invert(readings)
    assert found.status == "unique"
    expected = integrate.simpson(x * density) / integrate.simpson(density)
    assert found.mean == pytest.approx(expected, abs=1e-4)


def test_kfold_samples_each_training_set(data, monkeypatch):
    def twins_draws(fit):
        problem = replace(fit.problem, components=())
        return replace(fit, problem=problem).draw(1000, seed=1, chains=4)

    monkeypatch.setattr(pf.Fit, "own_draws", property(twins_draws))
    sampled, exact = pf.fit("y ~ x", data, nu=1e8).kfold(3), pf.fit("y ~ x", data).kfold(3)
    assert sampled.method == "sampled"
    assert_allclose(sampled.pit, exact.pit, atol=0.01)


def test_precise_readings_do_not_show_the_draws_as_solutions(data):
    found, expected = (fit.invert(5.0, sigma=1e-5) for fit in reversed(twins(data)))
    assert found.status == "unique"
    assert (found.mean, found.sd) == pytest.approx(
        (expected.mean, expected.sd), abs=0.07 * expected.sd
    )
