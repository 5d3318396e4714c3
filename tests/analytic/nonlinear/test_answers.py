"""Each answer that a fit gives, for curves, against another route to it."""

import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import plumbfit as pf
from tests.analytic.nonlinear.cases import DECAY, TAU, decay

PEAK = "y = a * exp(-0.5 * ((t - mu) / s) ** 2) + c"
COV = 0.01 * (np.eye(40) + 0.5 ** np.abs(np.subtract.outer(np.arange(40), np.arange(40))))
MODELS = {
    "decay": (DECAY, {"unknown": TAU}),
    "error bars": (DECAY, {"unknown": TAU, "sigma": "err"}),
    "scatter": (DECAY, {"unknown": TAU, "sigma": "err", "errors": "scatter"}),
    "cov": (DECAY, {"unknown": TAU, "cov": COV}),
    "correlated": (DECAY, {"unknown": TAU, "correlated": "t", "length": 0.5, "share": 0.5}),
    "shrink": (DECAY, {"unknown": TAU, "prior": "shrink"}),
    "peak": (PEAK, {"unknown": {"mu": (-3, 3), "s": (0.5, 5)}}),
    "step": ("y = a + b * (t > c)", {"unknown": {"c": (0, 10)}}),
    "formula": ("y ~ t + np.maximum(t - c, 0)", {"unknown": {"c": (0.5, 9)}}),
}


@cache
def fitted(name):
    return pf.fit(MODELS[name][0], decay(), **MODELS[name][1])


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


def test_draws_have_the_summary_and_the_bands(name):
    fit, count = fitted(name), 1500 if name == "shrink" else 6000
    draws, summary = fit.draw(count, seed=0)["posterior"], fit.summary()
    named = {term: draws["w"].sel(term=term) for term in fit.terms}
    named |= {key: draws[key] for key in summary.index if key in draws}
    assert set(named) == set(summary.index)
    shares = [
        [(x < summary.loc[key, "lower"]).mean(), (x > summary.loc[key, "upper"]).mean()]
        for key, x in named.items()
    ]
    new = np.array([0.3, 1.6, 9.0])
    band = fit.predict(new, None if name in ("decay", "shrink", "peak", "step", "formula") else 0.1)
    curves = fit.curves(new, count, seed=1)
    shares = np.r_[np.ravel(shares), (curves < band["curve_lower"]).mean("draw")]
    assert np.abs(shares - 0.025).max() < 4.5 * np.sqrt(0.025 * 0.975 / count)
    z = (curves.mean("draw") - band["mean"]) / band["curve_sd"] * np.sqrt(count)
    assert np.abs(z).max() < 4.5


def test_leave_one_out_matches_refits(name):
    fit, folds = fitted(name), np.r_[0, 1, np.arange(38) % 2 + 2]
    loo, refit = fit.loo(), fit.kfold(folds)
    assert loo.method == "exact"
    assert_allclose(loo.elpd_i[:2], refit.elpd_i[:2], atol=2e-3)


def test_a_fold_may_have_fewer_rows_than_weights():
    assert np.isfinite(fitted("cov").kfold(np.arange(40) == 11).elpd)


def test_a_fit_can_be_pickled(name):
    assert pickle.loads(pickle.dumps(fitted(name))).summary().equals(fitted(name).summary())


def test_an_equation_with_no_unknown_is_its_formula():
    equation, formula = pf.fit("y = b + a * t", decay()), pf.fit("y ~ t", decay())
    assert_allclose(equation.summary(), formula.summary(), rtol=1e-5)
    assert equation.log_evidence == pytest.approx(formula.log_evidence, abs=1e-6)


def test_a_fixed_unknown_is_a_number():
    fixed, typed = (
        pf.fit(DECAY, decay(), unknown={"tau": 2}),
        pf.fit("y = a * exp(-t / 2) + c", decay()),
    )
    assert_allclose(fixed.summary(), typed.summary(), rtol=1e-9)


def test_the_units_of_y_and_t_do_not_matter():
    rows = decay().assign(t=lambda d: d.t * 1e6, y=lambda d: d.y * 1e-12)
    scaled, plain = pf.fit(DECAY, rows, unknown={"tau": (1e5, 1e8)}), fitted("decay")
    units = np.array([[1e-12], [1e-12], [1e6], [1e-12]])
    assert_allclose(scaled.summary()[:4] / units, plain.summary()[:4], rtol=1e-5)


def test_compare_averages_the_evidence_of_linear_models_over_the_unknown():
    log_tau = np.linspace(np.log(1.1), np.log(4.5), 25)
    fits = {
        f"{k}": pf.fit(f"y ~ exp(-t / {tau})", decay()) for k, tau in enumerate(np.exp(log_tau))
    }
    table = pf.compare(fits | {"decay": fitted("decay"), "line": pf.fit("y ~ t", decay())})
    each = np.exp(table.loc[list(fits), "log_evidence"] + log_tau) / 99.9
    assert table.loc["decay", "log_evidence"] == pytest.approx(
        np.log(np.trapezoid(each, log_tau)), abs=1e-3
    )
    assert table.index[-1] == "line"


@pytest.mark.parametrize("name", ["decay", "peak"])
def test_invert_matches_an_average_over_draws(name):
    fit, t = fitted(name), np.linspace(0.2, 3, 300)
    found = fit.invert(2.5, between=(0.2, 3))
    density = np.exp(fit.posterior.reading(fit.points(t)).logpdf(2.5))
    mean = t @ density / density.sum()
    assert found.mean == pytest.approx(mean, abs=2e-3 * found.sd)
    assert found.sd == pytest.approx(np.sqrt((t - mean) ** 2 @ density / density.sum()), rel=2e-3)


def test_the_evidence_is_a_product_of_predictions():
    given, rows = {"unknown": TAU, "prior": pf.Normal(0, sd=5), "sigma": pf.HalfNormal(1)}, decay()
    whole, most = pf.fit(DECAY, rows, **given), pf.fit(DECAY, rows[:-1], **given)
    last = most.posterior.reading(most.points(rows[-1:])).logpdf(rows["y"][-1:].to_numpy())
    assert whole.log_evidence == pytest.approx(most.log_evidence + last.item(), abs=1e-6)
    assert_allclose(most.update(rows[-1:]).summary(), whole.summary(), rtol=1e-5)


def test_prior_draws_of_an_unknown_follow_its_hyperprior():
    fit = pf.fit(DECAY, decay(), unknown={"tau": pf.LogUniform(0.1, 100)})
    tau = fit.draw(2000, seed=0, group="prior")["prior"]["tau"].values.ravel()
    assert stats.kstest(tau, stats.loguniform(0.1, 100).cdf).pvalue > 1e-4


def test_bands_keep_their_digits_where_a_thin_tail_owns_the_mean():
    fit, t = pf.fit(DECAY, decay(12), unknown=TAU), np.array([-30.0])
    band, curves = fit.predict(t), fit.curves(t, 8000, seed=0)
    assert band["mean"] > 1e18 * band["curve_lower"] > 0
    assert abs((curves < band["curve_lower"]).mean() - 0.025) < 4.5 * np.sqrt(0.025 / 8000)


def test_a_prediction_is_nan_only_where_the_curve_may_well_be_undefined():
    t = np.linspace(0, 10, 20)
    rows = {"t": t, "y": 2 * np.sqrt(11.7 - t) + np.random.default_rng(0).normal(0, 0.2, 20)}
    band = pf.fit("y = a * sqrt(c - t)", rows, unknown={"c": (5, 30)}).predict([10.3, 11.7])
    assert band["lower"][0] < 2 * np.sqrt(1.4) < band["upper"][0]
    assert np.isnan(band["mean"][1])
