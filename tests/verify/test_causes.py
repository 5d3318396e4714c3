import numpy as np
import pytest

import plumbfit as pf
from benchmarks.verdict_draws import right_draws, verify_all

ERR = np.array([0.2, 0.2, 0.4, 0.4, 0.8, 0.8])
KNOWN = {"alpha": 2.0, "beta": 11.1}


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ({"sigma": ERR}, {"sigma": ERR**2}, "a variance was given as an sd"),
        ({"sigma": 0.3}, {"sigma": 0.3**0.5}, "an sd was given as a variance"),
        ({"sigma": ERR}, {"sigma": 1.0}, "error bars were ignored"),
        ({"sigma": ERR}, {}, "error bars were ignored"),
        (KNOWN, {"alpha": 11.1, "beta": 2.0}, "α and β were swapped"),
        (KNOWN, {"prior": "flat", "beta": 11.1}, "prior was dropped"),
        (KNOWN, {"alpha": 2.0, "beta": 22.2}, "counted twice"),
        (KNOWN, {"alpha": 4.0, "beta": 11.1}, "the prior is on the wrong scale"),
        ({"beta": pf.Gamma(2, 1)}, {"beta": pf.Gamma(1, 1)}, "Jacobian"),
        ({"sigma": 0.3}, {"sigma": 0.39}, "% too large: the noise is on the wrong scale"),
    ],
)
def test_the_mistake_is_named(line, right, wrong, cause):
    fit, other = (pf.fit("y ~ x", line, **options) for options in (right, wrong))
    verdict = fit.verify(other.draw(seed=0))
    assert verdict.status == "fail"
    assert cause in verdict.cause


def test_missing_correlations_are_named(line):
    fit = pf.fit("y ~ x", line, sigma="err")
    w = np.random.default_rng(0).normal(fit.mean, np.sqrt(np.diag(fit.cov)), (4, 1000, 2))
    verdict = fit.verify(w)
    assert verdict.findings[0].startswith("Intercept and x: correlation")
    assert "correlations are missing" in verdict.cause


def test_a_variance_called_sigma_is_named(line):
    fit = pf.fit("y ~ x", line)
    draws = right_draws(fit, 0)
    verdict = fit.verify({"w": draws["w"], "sigma": draws["sigma"] ** 2})
    assert "it is a variance" in verdict.cause


def test_no_cause_is_made_up(line):
    fit = pf.fit("y ~ x", line, sigma="err")
    verdict = verify_all(fit, {"w": right_draws(fit, 0)["w"] + [0.5, 0.0]})
    assert (verdict.status, verdict.cause) == ("fail", None)
