import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import signal, stats

import plumbfit as pf
from plumbfit.diagnose.residuals import Residuals
from tests.diagnose import simulated


def warned(fit):
    return {finding.name for finding in fit.diagnose().warnings}


def noisy_line(noise, **options):
    x = np.linspace(0, 10, len(noise))
    return pf.fit("y ~ x", {"x": x, "y": 1 + 2 * x + noise}, **options)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_suitable_models_are_rarely_warned_about(rng):
    diagnoses = [make(rng).diagnose() for make in simulated.SUITABLE.values() for _ in range(60)]
    assert sum(bool(d.warnings) for d in diagnoses) <= stats.binom.isf(0.001, len(diagnoses), 0.01)
    for name in ("autocorrelation", "pattern", "chi_square", "outliers", "spread", "prior"):
        p = np.array([f.p for d in diagnoses for f in d if f.name == name and f.p is not None])
        assert len(p) >= 60
        assert np.sum(p < 0.05) <= stats.binom.isf(0.001, len(p), 0.05), name


@pytest.mark.parametrize("rho", [0.6, -0.6])
def test_autocorrelation_is_found_in_shuffled_rows(rng, rho):
    x, noise = np.arange(150.0), signal.lfilter([1], [1, -rho], rng.normal(size=150))
    data = pd.DataFrame({"x": x, "y": x + noise}).sample(frac=1, random_state=0)
    finding = pf.fit("y ~ x", data).diagnose()["autocorrelation"]
    assert finding.status == "warning"
    assert "along x" in finding.detail
    assert ("too narrow" in finding.detail) == (rho > 0)


def test_the_p_of_autocorrelation_matches_a_simulation(rng):
    x = np.linspace(0, 1, 25)
    phi, y = np.vander(x, 6), rng.normal(size=25)
    residuals = np.vstack([y, rng.normal(size=(100_000, 25))]) @ (
        np.eye(25) - phi @ np.linalg.pinv(phi)
    )
    r = np.sum(residuals[:, 1:] * residuals[:, :-1], axis=1) / np.sum(residuals**2, axis=1)
    expected = 2 * min(np.mean(r[1:] > r[0]), np.mean(r[1:] < r[0]))
    assert pf.fit(phi, y).diagnose()["autocorrelation"].p == pytest.approx(expected, rel=0.1)


def test_a_table_sorted_by_y_is_not_autocorrelated(rng):
    data = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("aby")).sort_values("y")
    assert warned(pf.fit("y ~ a + b", data)) == set()


def test_changing_noise_is_found_and_not_taken_for_autocorrelation(rng):
    fit = noisy_line(rng.normal(size=200) * np.linspace(0.3, 3, 200))
    assert 'log_sigma="x"' in fit.diagnose()["spread"].advice
    assert "autocorrelation" not in warned(fit)


def test_a_missing_square_is_found(rng):
    a, b = rng.normal(size=(2, 150))
    data = {"a": a, "b": b, "y": a + 0.7 * b**2 + rng.normal(size=150)}
    assert "function of b" in pf.fit("y ~ a + b", data).diagnose()["pattern"].detail
    assert warned(pf.fit("y ~ a + powers(b, 2)", data)) == set()


@pytest.mark.parametrize(("factor", "word"), [(2.5, "narrow"), (0.3, "wide")])
def test_error_bars_of_the_wrong_size_are_found(rng, factor, word):
    fit = simulated.error_bars(rng, 40, factor)
    assert warned(fit) == {"chi_square"}
    assert f"too {word}" in fit.diagnose()["chi_square"].detail


def test_outliers_cannot_mask_each_other(rng):
    noise = rng.normal(size=40)
    noise[[5, 6, 20, 21]] += 15
    finding = noisy_line(noise).diagnose()["outliers"]
    assert finding.headline == "Outliers dominate the fit"
    assert "4 rows (5, 6, 20, 21, counting from 0)" in finding.detail


@pytest.mark.parametrize("known", [{}, {"sigma": 1.0}])
def test_a_prior_that_fights_the_data_is_found(rng, known):
    noise = rng.normal(size=30)
    assert "prior" in warned(noisy_line(noise, prior=pf.Normal(0, sd=0.2), **known))
    assert warned(noisy_line(noise, prior=pf.Normal([1, 2], sd=0.2), **known)) == set()


def test_a_hyperprior_that_fights_the_data_is_found(rng):
    noise = rng.normal(size=30)
    assert warned(noisy_line(noise, sigma=pf.HalfNormal(0.1))) == {"noise_prior"}
    assert warned(noisy_line(noise / 100, beta=pf.Gamma(2, 1))) == {"noise_prior"}
    assert warned(noisy_line(noise, sigma=pf.HalfNormal(1e5))) == set()


def test_many_rows_warn_of_what_matters_and_no_more(rng):
    noise = rng.normal(size=100_000)
    assert warned(noisy_line(signal.lfilter([1], [1, -0.04], noise), sigma=1.02)) == set()
    assert warned(noisy_line(signal.lfilter([1], [1, -0.4], noise))) == {"autocorrelation"}
    noise[777] = 300
    assert "(777," in noisy_line(noise).diagnose()["outliers"].detail


def test_real_data(shared_data):
    co2 = pf.fit("co2 ~ powers(year, 2) + fourier(year, 1, 2)", pf.datasets.co2())
    assert "autocorrelation" in warned(co2)
    points = pd.read_csv(shared_data / "hogg" / "table1.csv", index_col="id")
    hogg = pf.fit("y ~ x", points, sigma="sigma_y").diagnose()
    assert "χ² is 290 for 18" in hogg["chi_square"].detail
    assert "(index 2, 3, 4)" in hogg["outliers"].detail
    assert warned(pf.fit("y ~ x", points.loc[5:], sigma="sigma_y")) == set()
    assert "spread" in warned(
        pf.fit("accel ~ bs(times, df=12)", shared_data / "real" / "mcycle.csv")
    )


def test_what_cannot_be_checked_is_said(rng):
    fit = simulated.error_bars(rng, factor=3)
    bare = replace(fit, problem=replace(fit.problem, rows=None)).diagnose()
    assert (bare["outliers"].status, bare["chi_square"].status) == ("unchecked", "warning")
    assert json.loads(json.dumps(bare.to_dict(), allow_nan=False))["spread"]["p"] is None
    assert "pass through every row" in str(noisy_line(np.zeros(20)).diagnose())


def test_leverage_matches_statsmodels(rng):
    fit = simulated.error_bars(rng, errors="relative", prior="flat")
    rows = fit.problem.rows
    expected = sm.OLS(rows.y / rows.err, rows.phi / rows.err[:, None]).fit().get_influence()
    found = Residuals(fit.problem, fit.posterior, rows).leverage(np.arange(fit.n))
    assert found == pytest.approx(expected.hat_matrix_diag)
