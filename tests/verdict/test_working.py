"""High powers of a year, whose weights as named keep too few digits to be checked."""

import numpy as np
import pytest

import plumbfit as pf
from plumbfit.diagnose.residuals import Residuals

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, 60)
DATA = {"x": X, "year": 1990 + 20 * X, "y": 1 + 2 * X + RNG.normal(0, 0.3, 60)}


def test_a_sampled_family_is_judged_by_its_working_weights():
    fit = pf.fit("y ~ powers(year, 6)", DATA, nu=4)
    draws = fit.sample(seed=1)
    assert fit.verify(draws).status == "pass"
    assert fit.verify(draws["posterior"].to_dataset()).status == "inconclusive"
    v = draws["working"]["v"]
    draws["working"]["v"] = v = v + 0.3 * v.std(("chain", "draw"))
    draws["posterior"]["w"] = v.copy(data=fit.problem.basis.named(v.values))
    assert fit.verify(draws).status == "fail"


def test_a_report_gives_the_verdict_that_verify_does(tmp_path):
    fit = pf.fit("y ~ powers(year, 6)", DATA)
    draws = fit.sample(seed=1)
    page = fit.report(tmp_path / "report.html", draws).read_text(encoding="utf-8")
    assert f"in all {len(fit.verify(draws).checks)} checks" in page
    assert "narrower than the digits" not in page


def test_residuals_are_scaled_by_the_fitted_noise_however_it_is_written():
    fit = pf.fit("y ~ x", DATA, log_sigma="powers(year, 5)")
    scale = Residuals(fit.problem, fit.posterior, fit.problem.rows).scale
    each_draw = np.log(fit.posterior.state.scale(fit.problem, fit.problem.rows))
    assert np.log(scale) == pytest.approx(each_draw.mean(axis=0))
    assert 0.2 < np.median(scale) < 0.45


def test_a_fit_follows_the_w_of_edited_draws():
    fit = pf.fit("y ~ powers(x, 2)", DATA, nu=4)
    draws = fit.sample(seed=1)
    kept = fit.with_draws(draws)
    np.testing.assert_array_equal(kept.own_draws["working"]["v"], draws["working"]["v"])
    draws["posterior"]["w"] = draws["posterior"]["w"] + 1
    np.testing.assert_allclose(fit.with_draws(draws).mean, kept.mean + 1)
    assert "working" in draws.children
