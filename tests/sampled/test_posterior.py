"""The posterior that is read from draws: its numbers, its infinite moments and its refusals."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plumbfit as pf
from plumbfit.analytic.student_mixture import StudentMixture
from plumbfit.sampled.chains import monte_carlo_error
from plumbfit.sampled.marginals import Sample
from tests.sampled.helpers import NU, SCALE, StudentLine, made_up, table, tree

DATA = table()


def summarised(formula="y ~ x", data=DATA, **options):
    fit = pf.fit(formula, data, **options)
    return fit.with_draws(tree(fit, made_up(fit)))


def test_monte_carlo_error_allows_for_autocorrelation():
    series = np.random.default_rng(0).standard_normal((400, 4000))
    for k in range(1, 4000):
        series[:, k] += 0.7 * series[:, k - 1]
    assert monte_carlo_error(series).mean() == pytest.approx(1 / 0.3 / 4000**0.5, rel=0.05)


def test_marginals_of_a_sample_broadcast_and_agree_with_each_other():
    sample = Sample(np.random.default_rng(1).gamma([[2], [9]], size=(2, 20_000)), positive=True)
    p, truth = np.array([[0.1], [0.5], [0.9]]), stats.gamma([2, 9])
    x = sample.quantile(p)
    assert x == pytest.approx(np.quantile(sample.values, p[:, 0], axis=1))
    assert np.abs(sample.cdf(x) - p).max() < 1e-4
    assert sample.logpdf(x) == pytest.approx(truth.logpdf(x), abs=0.08)


@pytest.mark.parametrize("seed", range(12))
def test_student_quantiles_invert_the_mixture(seed):
    rng = np.random.default_rng(seed)
    nu = rng.lognormal(rng.uniform(-1, 4), rng.uniform(0, 0.6), 200)
    offsets = rng.standard_t(3, (4, 200)) * np.logspace(-4, 4, 4)[:, None]
    scales, mean = rng.lognormal(0, rng.uniform(0, 2), (4, 200)), rng.normal(size=4)
    readings = StudentMixture(np.full(200, 1 / 200), mean, mean * np.nan, offsets, scales**2, nu)
    each = stats.t(nu, mean[:, None] + offsets, scales)
    for p in (1e-4, 0.025, 0.5, 0.8):
        x = readings.quantile(p)
        assert each.cdf(x[:, None]).mean(1) == pytest.approx(np.full(4, p), rel=2e-3)
        assert readings.cdf(x) == pytest.approx(each.cdf(x[:, None]).mean(1))
        assert readings.logpdf(x) == pytest.approx(np.log(each.pdf(x[:, None]).mean(1)))


def test_outliers_and_row_noise_match_the_grid():
    line = StudentLine()
    fit = line.fit.with_draws(tree(line.fit, line.draws(0)))
    ranking = fit.outliers()
    assert ranking.index[0] == 7
    rows = ranking.sort_index()
    weight = line.mass @ ((NU + 1) / (NU + line.z**2))
    assert (np.abs(rows["weight"] - weight) < 4.5 * rows["mcse"]).all()
    for column, p in (("lower", 0.025), ("sigma", 0.5), ("upper", 0.975)):
        share = (SCALE / rows[column].to_numpy()) ** 2
        below = line.mass @ stats.gamma.sf(share, (NU + 1) / 2, scale=2 / (NU + line.z**2))
        assert np.abs(below - p).max() < 4.5 * np.sqrt(p * (1 - p) / 4000)
    precision = (SCALE / fit.noise_draws()) ** 2
    error = precision.std(("chain", "draw")) / 4000**0.5
    assert (np.abs(precision.mean(("chain", "draw")) - weight) < 4.5 * error).all()


def test_results_are_labelled_and_carry_their_error():
    data = pd.DataFrame(DATA, index=list("abcdefghijklmnop"))
    fit = summarised("y ~ x + z", data, prior="ard", nu=pf.Gamma(2, 0.1), log_sigma="x")
    summary, bands = fit.summary(), fit.predict({"x": [0.0, np.nan], "z": [0.0, 0.0]})
    labels = ["alpha[x]", "alpha[z]", "nu", "gamma[Intercept]", "gamma[x]"]
    assert list(summary.index) == ["Intercept", "x", "z", *labels]
    assert {x.attrs["method"] for x in (summary, bands, fit.mean, fit.cov)} == {"sampled"}
    assert bands["mcse"][0] == pytest.approx(summary.loc["Intercept", "mcse"])
    assert bands.isel({next(iter(bands.dims)): 1})[["mean", "lower"]].to_dataarray().isnull().all()
    assert np.diag(fit.cov) == pytest.approx(summary["sd"][:3] ** 2)
    assert sorted(fit.outliers().index) == list(data.index) == list(fit.noise_draws()["obs"])
    effects = fit.mean[1:] * data[["x", "z"]].std(ddof=0) / data["y"].std(ddof=0)
    assert fit.relevance().loc[["x", "z"], "effect"].to_numpy() == pytest.approx(effects.values)


@pytest.mark.parametrize(
    ("nu", "variance"), [(4, 2.0), (2, np.inf), (0.7, np.inf), (pf.Gamma(20, 1), np.inf)]
)
def test_a_reading_has_a_variance_only_above_two_degrees_of_freedom(nu, variance):
    bands = summarised(sigma=0.5, nu=nu).predict({"x": [1.0]})
    assert bands["noise_sd"].item() ** 2 == pytest.approx(0.25 * variance)
    assert bands["sd"].item() ** 2 == pytest.approx(0.25 * variance + bands["curve_sd"].item() ** 2)
    assert np.isfinite(bands[["curve_sd", "lower", "upper"]].to_dataarray()).all()


def test_error_bars_of_new_readings():
    fit, new = summarised(sigma="err", nu=4), {"x": [1.0]}
    assert np.isnan(fit.predict(new)[["sd", "lower", "upper"]].to_dataarray()).all()
    assert fit.predict(new, sigma=3.0)["noise_sd"].item() == pytest.approx(3 * 2**0.5)
    assert summarised(nu=1).predict(new, sigma=3.0)["noise_sd"].item() == 3


def test_hyperparameters_keep_the_heavy_tails_of_their_priors():
    summary = summarised(nu=pf.HalfCauchy(5), alpha=pf.HalfStudentT(2, 1)).summary()
    assert np.isinf(summary.loc["nu", ["mean", "sd", "mcse"]]).all()
    assert np.isinf(summary.loc["alpha", ["mean", "sd"]]).tolist() == [False, True]
    assert np.isfinite(summary[["lower", "upper"]]).all(axis=None)


@pytest.mark.parametrize(
    ("column", "options", "heavy"),
    [
        (np.eye(16)[3], {"prior": "flat", "nu": 2, "sigma": 1}, True),
        (np.eye(16)[3], {"prior": "flat", "nu": 3, "sigma": 1}, False),
        (np.eye(16)[3] + np.eye(16)[4], {"prior": "flat", "nu": 2, "sigma": 1}, False),
        (np.zeros(16), {"prior": "ard"}, True),
        (np.ones(16), {"prior": "ard", "alpha": pf.Gamma(3, 1)}, False),
        (DATA["x"], {"prior": "ard"}, False),
        (np.zeros(16), {"alpha": pf.Gamma(1, 1), "nu": 4}, False),
    ],
)
def test_a_weight_held_by_one_heavy_tail_has_no_variance(column, options, heavy):
    fit = summarised("y ~ x + c", DATA | {"c": column}, **options)
    assert np.isinf(fit.summary()["sd"][:3]).tolist() == [False, False, heavy]
    assert np.isinf(fit.cov.values).sum() == heavy


def test_a_weight_that_the_rows_ignore_has_the_variance_of_its_prior():
    fit = summarised("y ~ 0 + x + c", DATA | {"c": np.zeros(16)}, alpha=pf.Gamma(0.4, 1), nu=4)
    assert np.isinf(fit.summary()["sd"][:2]).tolist() == [False, True]


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (1, {"prior": "flat", "nu": 4, "sigma": 1}),
        (1, {"prior": "flat", "log_sigma": "1"}),
        (2, {"prior": "flat", "nu": 4, "sigma": pf.Jeffreys()}),
        (2, {"prior": "ard", "sigma": pf.Jeffreys()}),
        (3, {"nu": 1, "beta": pf.HalfFlat()}),
        (16, {"nu": pf.Gamma(2, 0.1), "sigma": pf.Jeffreys()}),
        (16, {"nu": 4, "sigma": "err", "errors": "scatter", "beta": pf.Jeffreys()}),
    ],
    ids=str,
)
def test_an_improper_posterior_is_refused_before_any_sampling(rows, options):
    with pytest.raises(pf.InputError, match="improper"):
        pf.fit("y ~ x", {name: column[:rows] for name, column in DATA.items()}, **options)


def test_what_a_family_lacks_is_refused_by_name():
    exact, robust = pf.fit("y ~ x", DATA), summarised(nu=4)
    for call, words in [
        (exact.outliers, "nu="),
        (exact.noise_draws, "log_sigma="),
        (robust.relevance, "prior='ard'"),
        (lambda: exact.own_draws, "this one is exact"),
        (lambda: robust.log_evidence, "nu="),
        (robust.draw, "nu="),
    ]:
        with pytest.raises(pf.InputError, match=words):
            call()
