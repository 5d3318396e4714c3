"""The solver against the formulas as a book writes them, and those against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import plumbfit as pf
from plumbfit.analytic import textbook


def case(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(1, 30), rng.integers(1, 8)
    root = rng.standard_normal((d, d + 2))
    sigma = rng.uniform(0.1, 2, n if seed % 2 else None)
    return (
        rng.standard_normal((n, d)),
        rng.standard_normal(n),
        sigma,
        rng.normal(size=d),
        root @ root.T,
    )


@pytest.mark.parametrize("seed", range(20))
def test_the_solver_gives_the_textbooks_numbers(seed):
    phi, y, sigma, w0, v0 = given = case(seed)
    fit = pf.fit(phi, y, sigma=sigma, prior=pf.Normal(w0, cov=v0))
    w_n, v_n = textbook.posterior(*given)
    assert_allclose(fit.mean, w_n, rtol=1e-8, atol=1e-11)
    assert_allclose(fit.cov, v_n, rtol=1e-8, atol=1e-11)
    assert fit.log_evidence == pytest.approx(textbook.log_evidence(*given), rel=1e-9)
    band = fit.predict()
    assert_allclose([band["mean"], band["sd"] ** 2], textbook.predictive(phi, sigma, w_n, v_n))


@pytest.mark.parametrize("seed", range(6))
def test_the_textbook_obeys_bayes_theorem(seed):
    phi, y, sigma, w0, v0 = given = case(seed)
    w = np.ones(len(w0))
    joint = stats.norm.logpdf(y, phi @ w, sigma).sum() + stats.multivariate_normal(w0, v0).logpdf(w)
    posterior = stats.multivariate_normal(*textbook.posterior(*given)).logpdf(w)
    assert textbook.log_evidence(*given) == pytest.approx(joint - posterior, rel=1e-8)
