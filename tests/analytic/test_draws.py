"""Independent draws, in units of Monte Carlo error."""

import numpy as np
import pytest
from scipy import stats

import plumbfit as pf

COUNT = 20_000
MODELS = {
    "known": {"alpha": 0.5, "sigma": "err"},
    "default": {},
    "both": {"alpha": pf.Gamma(2, 1), "beta": pf.Gamma(2, 1)},
    "heavy": {"prior": "flat", "sigma": pf.HalfFlat()},
    "shrink": {"prior": "shrink", "sigma": 20.0},
    "scatter": {"sigma": "err", "errors": "scatter"},
}


@pytest.mark.parametrize("options", MODELS.values(), ids=MODELS)
def test_posterior_draws_follow_the_exact_marginals(line, options):
    problem = pf.fit("y ~ powers(x, 2)", line, **options).problem
    fit = pf.Fit(problem.on(problem.rows[1:]))
    draws = fit.draw(COUNT, seed=1).posterior
    directions = np.random.default_rng(0).normal(size=(4, 3))
    marginals = fit.posterior.curve(directions @ problem.basis.to_named)
    uniform = [*marginals.cdf(draws.w.values[0] @ directions.T).T]
    for name, (_, marginal) in fit.posterior.hyperparameters.items():
        uniform.append(marginal.cdf(draws[name].values[0]))
    assert min(stats.kstest(u, "uniform").pvalue for u in uniform) > 1e-4


def test_the_level_prior_couples_the_draws_as_it_does_the_covariance():
    rng = np.random.default_rng(0)
    phi = np.column_stack([np.ones(8), rng.normal(size=(8, 2))])
    problem = pf.fit(phi, rng.normal(size=8), prior="shrink", alpha=0.01, sigma=1.0).problem
    far = problem.rows[:1].__class__(phi=np.array([[1.0, 30, -20]]), y=np.zeros(1))
    fit = pf.Fit(problem.on(far))
    w = fit.draw(COUNT, seed=1).posterior.w.values[0] - fit.mean.values
    z = np.linalg.solve(np.linalg.cholesky(fit.cov.values), w.T)
    assert np.abs(z @ z.T / COUNT - np.eye(3)).max() < 4 * np.sqrt(2 / COUNT)


def test_prior_draws(line):
    fit = pf.fit("y ~ powers(x, 2)", line, alpha=pf.Gamma(3, 2), sigma=pf.HalfCauchy(2))
    draws = fit.draw(COUNT, seed=1, group="prior").prior
    expected = [
        (draws.alpha, stats.gamma(3, scale=1 / 2)),
        (draws.sigma, stats.halfcauchy(scale=2)),
        (draws.w.sel(term="x^2"), stats.t(6, scale=np.sqrt(2 / 3))),
    ]
    assert min(stats.kstest(x.values[0], law.cdf).pvalue for x, law in expected) > 1e-4


def test_draws_repeat_with_their_seed_and_need_a_proper_prior(line):
    fit = pf.fit("y ~ x", line, prior="flat")
    assert fit.draw(10, seed=3).equals(fit.draw(10, seed=3))
    assert fit.draw(10, chains=4).posterior.w.shape == (4, 10, 2)
    with pytest.raises(pf.InputError, match="improper"):
        fit.draw(group="prior")
