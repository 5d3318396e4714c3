import numpy as np
import pytest
from scipy import stats

import plumbfit as pf
from plumbfit.testing import TARGETS, assert_matches, target


def test_only_a_pass_satisfies_the_assertion(line):
    fit = pf.fit("y ~ x", line)
    assert assert_matches(fit, fit.draw(seed=0)).status == "pass"
    with pytest.raises(AssertionError, match="INCONCLUSIVE"):
        assert_matches(fit, fit.draw(50, seed=0))
    with pytest.raises(AssertionError, match="x: mean"):
        assert_matches(fit, fit.draw(seed=0)["posterior"]["w"] + np.array([0, 0.1]))


def by_scipy(problem, x):
    width = problem.phi.shape[1]
    w, logs, total, sds = x[:width], iter(x[width:]), 0.0, []
    for prior in (problem.alpha, problem.beta):
        precision = prior
        if isinstance(prior, pf.Gamma):
            precision = np.exp(log := next(logs))
            total += stats.gamma(prior.shape, scale=1 / prior.rate).logpdf(precision) + log
        sds.append(precision**-0.5)
    likelihood = stats.norm(problem.phi @ w, sds[1]).logpdf(problem.y)
    return total + stats.norm(0, sds[0]).logpdf(w).sum() + likelihood.sum()


@pytest.mark.parametrize("name", TARGETS)
def test_density_gradient_and_exact_draws_agree(name):
    problem = target(name)
    positions = problem.draw(seed=0)
    assert positions.shape == (4, 1000, len(problem.names))
    assert_matches(problem, positions)
    x, other = positions[0, :2]
    change = problem.log_density(x) - problem.log_density(other)
    assert change == pytest.approx(by_scipy(problem, x) - by_scipy(problem, other))
    step = 1e-5 * (other - x)
    slope = (problem.log_density(x + step) - problem.log_density(x - step)) / 2
    assert problem.gradient(x) @ step == pytest.approx(slope, rel=1e-4)


def test_the_targets_are_what_their_names_say():
    assert np.linalg.cond(target("ill-conditioned").fit.cov) > 1e8
    assert target("wide").phi.shape == (20, 100)
    assert stats.kurtosis(target("heavy-tailed").draw(seed=0)[..., 1].ravel()) > 20
    neck, mouth = np.quantile(target("funnel").draw(seed=0)[..., -1], [0.99, 0.01])
    assert np.exp((neck - mouth) / 2) > 15
    log_alpha = target("two-modes").draw(seed=0)[..., -1]
    signal, valley, noise = np.histogram(log_alpha, [-10, 1, 5, 20])[0] / log_alpha.size
    assert min(signal, noise) > 0.3
    assert valley < 0.01


def test_a_sampler_written_against_a_target_is_judged():
    """Hamiltonian Monte Carlo passes, and fails once it accepts every proposal."""
    problem = target("wide")

    def sample(corrected):
        rng, x, chain = np.random.default_rng(0), problem.draw(1, seed=0)[0, 0], []
        for _ in range(2000):
            new, momentum = x, rng.standard_normal(problem.dim)
            energy, step = (
                momentum @ momentum / 2 - problem.log_density(x),
                0.03 + 0.02 * rng.random(),
            )
            momentum = momentum + step / 2 * problem.gradient(new)
            for _ in range(30):
                new = new + step * momentum
                momentum = momentum + step * (gradient := problem.gradient(new))
            momentum -= step / 2 * gradient
            error = momentum @ momentum / 2 - problem.log_density(new) - energy
            chain.append(x := new if not corrected or rng.exponential() > error else x)
        return np.array([chain])

    assert_matches(problem, sample(corrected=True))
    assert "Metropolis correction" in problem.verify(sample(corrected=False)).cause


def test_bad_names_and_shapes_are_refused():
    with pytest.raises(pf.InputError, match="Did you mean 'funnel'"):
        target("funel")
    with pytest.raises(pf.InputError, match=r"shape \(10,\)"):
        target("funnel").log_density(np.zeros(9))
    with pytest.raises(pf.InputError, match=r"\(chain, draw, 10\)"):
        target("funnel").verify(np.zeros((100, 10)))
