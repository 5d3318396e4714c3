"""Several unknowns of components at once, against a dense grid of textbook posteriors."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import plumbfit as pf
from plumbfit.analytic import integrate
from plumbfit.analytic.components import Effect, effect_of
from plumbfit.analytic.grid import Accuracy
from plumbfit.spec import Component, Parameter, Unknown

PRIOR = pf.LogNormal(-1, 0.7)


@dataclass(frozen=True, eq=False)
class Terms(Component):
    """Adds Σ_j θ_j err^j to the variance."""

    keyword = "Terms"
    count: int

    def parameters(self, design):
        return {f"t{j}": Parameter(f"t{j}", Unknown(PRIOR)) for j in range(self.count)}


@effect_of(Terms)
class TermsEffect(Effect):
    def variance(self, theta, points, variance):
        sizes = (np.exp(theta[f"t{j}"]) for j in range(self.component.count))
        return variance + sum(size * points.err ** (2 * j - 1) for j, size in enumerate(sizes))


def fitted(count, **options):
    rng = np.random.default_rng(count)
    phi, err = np.vander(rng.uniform(-1, 1, 25), 2), rng.lognormal(-0.5, 0.6, 25)
    y = phi @ [2, 1] + rng.standard_normal(25) * np.hypot(err, 0.8)
    return pf.fit(phi, y, sigma=err, alpha=0.1, components=[Terms(count)], **options), phi, y, err


@pytest.mark.parametrize(("count", "tolerance"), [(1, 1e-6), (2, 1e-3), (3, 1e-3)])
def test_moments_and_evidence_match_a_dense_grid(count, tolerance):
    fit, phi, y, err = fitted(count)
    axis = np.linspace(-6, 3.5, 200 if count == 1 else 32)
    x = np.array(list(product(axis, repeat=count)))
    variance = err**2 + np.exp(x) @ [err ** (2 * j - 1) for j in range(count)]
    precision = 0.1 * np.eye(2) + (phi.T / variance[:, None]) @ phi
    v_n = np.linalg.inv(precision)
    w_n = np.matvec(v_n, (y / variance) @ phi)
    log_p = stats.norm.logpdf(y, w_n @ phi.T, np.sqrt(variance)).sum(1)
    log_p += stats.norm.logpdf(w_n, 0, 10**0.5).sum(1) + np.linalg.slogdet(2 * np.pi * v_n)[1] / 2
    log_p += (stats.norm.logpdf(x, -1, 0.7) + np.log(axis[1] - axis[0])).sum(1)
    weight, values = np.exp(log_p - logsumexp(log_p)), np.hstack([w_n, np.exp(x)])
    within = np.r_[weight @ np.linalg.diagonal(v_n), np.zeros(count)]
    mean = weight @ values
    sd = np.sqrt(within + weight @ (values - mean) ** 2)

    table = fit.summary()
    assert fit.exact
    assert fit.posterior.error <= tolerance
    assert np.abs((table[["mean", "sd"]].to_numpy().T - [mean, sd]) / sd).max() < tolerance
    assert fit.log_evidence == pytest.approx(logsumexp(log_p), abs=tolerance)
    assert ("own error at under" in str(fit)) == (count > 1)


def test_draws_and_leave_one_out_follow_several_unknowns():
    fit, phi, y, err = fitted(2)
    assert fit.verify(fit.draw(1000, seed=0, chains=4)).status == "pass"
    without = pf.fit(phi[1:], y[1:], sigma=err[1:], alpha=0.1, components=[Terms(2)])
    expected = fit.log_evidence - without.log_evidence
    assert fit.loo_terms.log_density[0] == pytest.approx(expected, abs=1e-3)


def test_more_unknowns_than_quadrature_takes_are_sampled():
    assert fitted(4)[0].method == "sampled"


def test_a_grid_that_does_not_settle_is_not_called_exact(monkeypatch):
    monkeypatch.setattr(integrate, "_MAX_NODES", 10)
    monkeypatch.setattr(Accuracy, "affordable", lambda _: Accuracy(1, 1e-9, 1))
    fit = fitted(2)[0]
    assert (fit.method, fit.problem.unsettled) == ("sampled", True)


def test_a_component_that_the_exact_side_does_not_know_is_refused():
    @dataclass(frozen=True, eq=False)
    class Stranger(Terms):
        pass

    with pytest.raises(TypeError, match="no effect for Stranger"):
        pf.fit(np.ones((3, 1)), [1, 2, 3], sigma=np.ones(3), components=[Stranger(1)])
