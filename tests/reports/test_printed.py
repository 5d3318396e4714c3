"""What a printed fit and a diagnosis say."""

import numpy as np
import pytest
from scipy import stats

import plumbfit as pf


def flat(text):
    return " ".join(text.split())


def test_a_printed_fit_shows_its_warnings():
    x = np.linspace(0, 10, 60)
    noise = np.random.default_rng(0).normal(0, 0.1, 60)
    wrong, right = (pf.fit("y ~ x", {"x": x, "y": y + noise}) for y in (x**2, x))
    assert wrong.diagnose().warnings
    for shown in (flat(str(wrong)), wrong._repr_html_()):
        assert all(finding.headline in shown for finding in wrong.diagnose().warnings)
    assert "warning" not in str(right) + right._repr_html_()


def test_a_fit_whose_arrays_changed_still_prints():
    x = np.random.default_rng(0).normal(size=(110_000, 10))
    fit = pf.fit(x, x[:, 0] + x[::-1, 1])
    x *= 2
    assert "changed in place" in flat(str(fit))


def test_the_numbers_of_a_normal_prior_are_shown(line):
    prior = pf.Normal({"x": 2.5}, sd={"Intercept": np.inf, "x": 0.125, "x^2": 30})
    fit = pf.fit("y ~ powers(x, 2)", line, prior=prior)
    for shown in (flat(str(fit)), flat(fit._repr_html_())):
        assert "Intercept flat, x ~ N(2.5, 0.125²), x^2 ~ N(0, 30²)" in shown
    shown = flat(str(pf.fit("y ~ x", line, prior=pf.Normal([1, 2], cov=[[4, -3], [-3, 9]]))))
    assert "Intercept ~ N(1, 2²), x ~ N(2, 3²), correlations up to -0.5" in shown


@pytest.mark.parametrize(("p", "status"), [(0.3, "ok"), (0.005, "doubtful"), (1e-4, "warning")])
def test_a_check_has_a_middle_state_with_its_figure(p, status):
    rng, x = np.random.default_rng(0), np.arange(40.0)
    z = rng.normal(size=40)
    z -= np.polyval(np.polyfit(x, z, 1), x)
    y = x + z * np.sqrt(stats.chi2.isf(p / 2, 38) / (z @ z))
    finding = pf.fit("y ~ x", {"x": x, "y": y}, sigma=1.0).diagnose()["chi_square"]
    assert (finding.status, finding.p) == (status, pytest.approx(p))
    assert status == "warning" or f"p = {p:g}" in finding.detail
