"""A new component needs one registered function, and then has both forms and a script."""

from dataclasses import dataclass, replace

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats

import plumbfit as pf
from plumbfit.models import register
from plumbfit.models.fast.graphs import INTERPRETED
from plumbfit.spec import Component, Parameter, StudentT, Unknown
from tests.models.cases import table
from tests.models.test_density import Fast
from tests.models.test_source import assert_same_model

HYPERPRIOR = pf.LogNormal(0, 1)


@dataclass(frozen=True, eq=False)
class OneParameter(Component):
    keyword = "toy"
    closed_form = False

    def parameters(self, design):
        return {"t": Parameter("t", Unknown(HYPERPRIOR))}


class Growing(OneParameter):
    """σ_n² is multiplied by 1 + t x_n."""


class Tighter(OneParameter):
    """The prior's precision on the second weight is multiplied by t."""


class Skewed(OneParameter):
    """The noise is skew-normal, with shape t."""


class PerGroup(OneParameter):
    """Odd and even rows each have their own precision."""

    def parameters(self, design):
        return {"t": Parameter("t", Unknown(HYPERPRIOR), dim="group", elements=("even", "odd"))}


def growing(theta, data, variance):
    return variance * (1 + theta["t"] * data["x"])


def tighter(theta, data, precision):
    return precision * theta["t"] ** np.arange(2.0)


def skewed(theta, data, mu, sigma):
    return pm.SkewNormal.dist(alpha=theta["t"], mu=mu, sigma=sigma)


def per_group(theta, data, variance):
    return variance / theta["t"][data["parity"]]


register(Growing, variance=growing, data=lambda _, rows: {"x": rows.frame["x"].to_numpy()})
register(Tighter, prior_precision=tighter)
register(Skewed, likelihood=skewed)
register(PerGroup, variance=per_group, data=lambda _, rows: {"parity": np.arange(len(rows)) % 2})


def fit_with(*components):
    """Not through `pf.fit`, which would ask for their exact side too."""
    problem = pf.fit("y ~ x", table(), alpha=0.5).problem
    return pf.Fit(replace(problem, components=components))


def scipy_density(kind, sigma_prior, w, sigma, t):
    """log p(y, w, log σ, log t)."""
    data = table()
    mu, prior_sd, noise = w[0] + w[1] * data["x"], np.full(2, 2**0.5), stats.norm
    total = stats.norm.logpdf(np.log(t)).sum()
    total += stats.norm.logpdf(np.log(sigma), sigma_prior.mu, sigma_prior.sigma)
    if kind is Growing:
        sigma = sigma * np.sqrt(1 + t * data["x"])
    elif kind is Tighter:
        prior_sd[1] /= np.sqrt(t)
    elif kind is Skewed:
        noise = stats.skewnorm(t)
    else:
        sigma = sigma / np.sqrt(np.tile(t, 15))
    total += np.sum(noise.logpdf((data["y"] - mu) / sigma) - np.log(sigma))
    return total + stats.norm.logpdf(w, 0, prior_sd).sum()


@pytest.mark.parametrize("kind", [Growing, Tighter, Skewed, PerGroup])
def test_both_forms_and_the_script_have_its_density(kind):
    fit = fit_with(kind())
    fast, textbook = Fast(fit.problem, fit.model("fast")), fit.model()
    log_p = pytensor.function(textbook.value_vars, textbook.logp(), mode=INTERPRETED)
    sigma_prior = fit.problem.parameters["beta"].prior.hyperprior
    for free in np.random.default_rng(1).normal(size=(2, sum(fast.sizes))):
        value, at = fast(free)
        expected = scipy_density(kind, sigma_prior, at["w"], at["sigma"], at["t"])
        assert log_p(**fast.textbook_point(free)) == pytest.approx(expected, abs=1e-7)
        assert value - fast.numerical_log_jacobian(free) == pytest.approx(expected, abs=1e-5)
    assert_same_model(fit)


def test_a_component_that_was_not_registered_is_refused():
    for form in ("fast", "textbook"):
        with pytest.raises(TypeError, match="no effect for OneParameter"):
            fit_with(OneParameter()).model(form)


def test_two_likelihoods_are_refused_by_name():
    with pytest.raises(pf.InputError, match="nu= and toy each replace the likelihood"):
        fit_with(StudentT(4.0), Skewed()).model()
