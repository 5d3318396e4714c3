import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

import plumbfit as pf

PHI = np.column_stack([np.ones(6), np.arange(6.0)])
Y = np.array([1.1, 2.9, 5.2, 6.8, 9.1, 10.9])


@pytest.mark.parametrize("unit", [1e-115, 1e115])
@pytest.mark.parametrize("prior", ["auto", "shrink"])
def test_the_largest_units_only_scale_the_answer(unit, prior):
    plain, scaled = (pf.fit(PHI, Y * k, prior=prior) for k in (1.0, unit))
    assert_allclose(scaled.summary()[:3] / unit, plain.summary()[:3], rtol=1e-5)
    assert_allclose(
        scaled.predict().to_dataarray() / unit, plain.predict().to_dataarray(), rtol=1e-7
    )


@pytest.mark.parametrize("unit", [1e-140, 1e140])
def test_units_whose_variances_would_overflow_are_refused(unit):
    with pytest.raises(pf.InputError, match="other units"):
        pf.fit(PHI, Y * unit)


def test_a_prior_sd_whose_square_underflows_is_refused():
    with pytest.raises(pf.InputError, match="out of range"):
        pf.fit(PHI, Y, prior=pf.Normal(sd=1e-200))


@pytest.mark.parametrize("sigma", [1e-8, 1e-12])
def test_a_known_sigma_far_below_the_residuals_leaves_alpha_conjugate(sigma):
    fit = pf.fit(PHI, Y, alpha=pf.Gamma(2, 1), sigma=sigma)
    w, (rss,), *_ = np.linalg.lstsq(PHI, Y)
    alpha = stats.gamma(2 + 2 / 2, scale=1 / (1 + w @ w / 2))
    expected = [alpha.mean(), alpha.std(), *alpha.interval(0.95)]
    assert_allclose(fit.summary().loc["alpha"], expected, rtol=1e-5)
    assert fit.log_evidence == pytest.approx(-rss / sigma**2 / 2, rel=1e-11)


def test_the_moments_of_a_wide_fit_reach_beyond_its_grid():
    rng = np.random.default_rng(0)
    phi = np.column_stack([np.ones(10), rng.standard_normal((10, 29))])
    fit = pf.fit(phi, phi[:, 1] + rng.standard_normal(10))
    a, b = np.arange(-25, 75, 0.25), np.arange(-10, 1100, 0.2)
    log_mass = logsumexp(fit.posterior.integrand.log_density(a, b), axis=0)
    log_mean, log_square = (logsumexp(log_mass + k * b) - logsumexp(log_mass) for k in (1, 2))
    beta = fit.summary().loc["beta"]
    assert_allclose(np.log([beta["mean"], beta["sd"]]), [log_mean, log_square / 2], atol=1e-7)
    assert fit.posterior.grid.x[-1][-1] < b[(log_mass + 2 * b).argmax()]


@pytest.mark.parametrize("alpha", [None, pf.LogNormal(0, 10), pf.Gamma(1e-6, 1e-12)])
def test_a_moment_of_alpha_includes_a_plateau_beyond_a_deep_valley(alpha):
    rng = np.random.default_rng(0)
    phi = np.column_stack([np.ones(1000), rng.standard_normal((1000, 100))])
    y = phi @ (0.06 * rng.standard_normal(101)) + rng.standard_normal(1000)
    fit = pf.fit(phi, y, prior="shrink", alpha=alpha)
    a, b = np.arange(0, 290, 0.1), np.arange(-1, 0.6, 0.03)
    log_mass = logsumexp(fit.posterior.integrand.log_density(a, b), axis=1)
    mean, square = (np.exp(logsumexp(log_mass + k * a) - logsumexp(log_mass)) for k in (1, 2))
    assert_allclose(fit.summary().loc["alpha"][:2], [mean, np.sqrt(square - mean**2)], rtol=1e-8)


@pytest.mark.parametrize("unit", [1e-100, 1e-35, 1e100])
@pytest.mark.parametrize("noise", ["scatter", "correlated", "cov", "x_sigma"])
def test_noise_that_acts_on_each_row_follows_extreme_units(noise, unit):
    rng = np.random.default_rng(0)
    x, err = np.arange(20.0), rng.uniform(0.2, 0.5, 20)
    y = 1 + 0.3 * x + rng.standard_normal(20)

    def summary(unit):
        options = {
            "scatter": {"sigma": unit * err, "errors": "scatter"},
            "correlated": {"correlated": "x", "sigma": unit * err},
            "cov": {"cov": unit**2 * (np.diag(err**2) + 0.1), "errors": "scatter"},
            "x_sigma": {"x_sigma": {"x": 0.5}},
        }[noise]
        return pf.fit("y ~ x", {"x": x, "y": unit * y}, **options).summary()[:3] / unit

    plain = summary(1.0)
    assert_allclose((summary(unit) - plain).div(plain["sd"], axis=0), 0, atol=2e-3)
