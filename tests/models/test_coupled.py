"""Correlated noise, a covariance matrix and errors in x, against SciPy's dense Gaussians."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import plumbfit as pf
from plumbfit.models.errors_in_x import population_terms
from plumbfit.models.fast import spline
from plumbfit.models.fast.graphs import INTERPRETED
from plumbfit.models.fast.kalman import Kalman
from plumbfit.models.fast.triangular import TriangularMap
from plumbfit.spec import Covariance, ErrorsInX
from tests.analytic.reference import scipy_logpdf
from tests.models.cases import COUPLED, coupled_fit, coupled_table
from tests.models.test_density import Fast, scipy_gaussian, unknowns
from tests.models.test_source import assert_same_model

each_case = pytest.mark.parametrize("name", COUPLED)


def dense(problem, at):
    """The readings, which are y and then any x with error bars, their mean and their covariance."""
    at = {p.name: p.prior for p in problem.parameters.values()} | at
    rows, component, n = problem.rows, problem.coupling, len(problem.rows)
    curve, eye = rows.phi @ np.linalg.solve(problem.basis.to_named, at["w"]), np.eye(n)
    err = np.zeros(n) if rows.err is None else rows.err
    scatter = ("scatter" in problem.parameters) / at["beta"]
    if isinstance(component, Covariance):
        cov = component.of_rows(rows)
        return rows.y, curve, cov + scatter * eye if scatter else cov / at["beta"]
    if isinstance(component, ErrorsInX):
        j, x_err = problem.basis.terms.index("x"), rows.extras["x_err"]
        x, slope = rows.frame["x"].to_numpy(), at["w"][j]
        mean = component.centre + population_terms(rows.phi, j) @ at["x_mean"]
        both = np.diag(rows.extras.get("x_rho", 0) * err * x_err)
        cov = np.block([[np.diag(err**2 + scatter), both], [both, np.diag(x_err**2)]])
        cov += np.kron(np.outer([slope, 1], [slope, 1]), at["x_sd"] ** 2 * eye)
        return np.r_[rows.y, x], np.r_[curve + slope * (mean - x), mean], cov
    time, series = rows.extras["time"], rows.extras.get("series", np.zeros(n))
    kernel = np.exp(-np.abs(time[:, None] - time) / at["length"]) * (series[:, None] == series)
    correlation = at["share"] * kernel + (1 - at["share"]) * eye
    return rows.y, curve, np.diag(err**2) + correlation / at["beta"]


def scipy_density(problem, at):
    """log p(the readings, w, γ, and the log or logit of each unknown)."""
    readings, mean, cov = dense(problem, at)
    total = stats.multivariate_normal(mean, stats.Covariance.from_cholesky(np.linalg.cholesky(cov)))
    alpha = at.get("alpha", problem.prior.alpha)
    total = total.logpdf(readings) + scipy_gaussian(problem.prior, problem.basis, at["w"], alpha)
    for name, hyperprior in unknowns(problem).items():
        if hyperprior.support:
            place = (at[name] - hyperprior.support[0]) / np.ptp(hyperprior.support)
            shapes = vars(hyperprior).values() if isinstance(hyperprior, pf.Beta) else (1, 1)
            total += stats.beta.logpdf(place, *shapes) + np.log(place * (1 - place))
        else:
            total += scipy_logpdf(hyperprior, at[name]) + np.log(at[name])
    if "x_mean" in at:
        total += stats.norm.logpdf(at["x_mean"], 0, 10 * problem.coupling.spread).sum()
    return total


class CoupledFast(Fast):
    def textbook_point(self, t):
        at = self(t)[1]
        point = {name: at[name] for name in ("w", "x_mean") if name in at}
        for name, hyperprior in self.logged.items():
            if ends := hyperprior.support:
                kind = "logodds" if isinstance(hyperprior, pf.Beta) else "interval"
                point[f"{name}_{kind}__"] = special.logit((at[name] - ends[0]) / np.ptp(ends))
            else:
                point[f"{name}_log__"] = np.log(at[name])
        return point


@each_case
def test_both_forms_have_scipys_density(name):
    fit = coupled_fit(name)
    fast, textbook = CoupledFast(fit.problem, fit.model("fast")), fit.model()
    log_p = pytensor.function(textbook.value_vars, textbook.logp(), mode=INTERPRETED)
    for t in np.random.default_rng(1).normal(size=(2, sum(fast.sizes))) * [[1], [2]]:
        value, at = fast(t)
        expected = scipy_density(fit.problem, at)
        assert log_p(**fast.textbook_point(t)) == pytest.approx(expected, abs=1e-7)
        assert value - fast.numerical_log_jacobian(t) == pytest.approx(expected, abs=1e-5)


@each_case
def test_the_script_has_the_same_density_and_start(name):
    assert_same_model(coupled_fit(name))


def test_the_population_has_a_term_for_each_direction_that_the_others_span():
    x, g = np.random.default_rng(0).normal(size=12), np.arange(12) % 2
    z = population_terms(np.c_[g, x, 1e-9 * (1 - g), 0 * x], 1)
    np.testing.assert_allclose(z @ z.T / 12, (g[:, None] == g) / 6, atol=1e-12)


@pytest.mark.parametrize("unit", [1e-100, 1.0, 1e100])
def test_the_filter_and_its_gradient_over_many_rows_in_any_units(unit):
    """So many that the product of their variances would underflow."""
    rng = np.random.default_rng(0)
    gaps, which = (
        np.array([0.0, 1e-3, 0.5, np.inf]),
        np.r_[3, rng.choice(3, 299, p=[0.1, 0.8, 0.1])],
    )
    time, errors = np.cumsum(np.r_[0, gaps[which[1:]]]), rng.uniform(0, 1e-3, 300)
    r, (signal, white, length) = 0.05 * rng.normal(size=300), (2.0, 1e-3, 7.0)
    distance = np.abs(time[:, None] - time) / length
    cov = signal * np.exp(-distance) + np.diag(white + errors)
    solved = np.linalg.solve(cov, r)
    by_cov = (np.outer(solved, solved) - np.linalg.inv(cov)) / 2
    slopes = np.exp(-distance), np.eye(300), signal * np.exp(-distance) * distance / length

    inputs, units = (pt.dvector(), pt.dvector()), np.array([unit**2, unit**2, 1])
    log_p = Kalman()(inputs[0] * unit, inputs[1] * units, errors * unit**2, gaps, which)[0]
    outputs = [log_p, *pytensor.grad(log_p, inputs)]
    found = pytensor.function(inputs, outputs, mode=INTERPRETED)(r, [signal, white, length])
    expected = stats.multivariate_normal(cov=cov).logpdf(r) - 300 * np.log(unit)
    assert found[0] == pytest.approx(expected, abs=1e-7)
    np.testing.assert_allclose(found[1], -solved, rtol=1e-6)
    np.testing.assert_allclose(found[2], [np.sum(by_cov * x) for x in slopes], rtol=1e-6)


@pytest.mark.parametrize("t", [[0.3, -1.2, 2.0], [-7.0, 4.4, 9.0], [4.6, -4.2, -4.5]])
def test_the_spline_is_the_same_in_numba_and_in_numpy_and_has_its_slopes(t):
    rng, counts, t = np.random.default_rng(0), np.array([7, 5, 6]), np.array(t)
    rising = [rng.uniform(0.1, 1, counts[: k + 1]).cumsum(axis=-1) for k in range(3)]
    table = np.c_[TriangularMap(rising).nodes, rng.normal(size=(210, 2))]
    given = counts, table, np.tril(rng.normal(size=(3, 3)), -1)
    found, steps = spline.compiled()(t, *given), 1e-6 * np.eye(3)
    slopes = (spline.at_many(t + steps, *given) - spline.at_many(t - steps, *given)) / 2e-6
    np.testing.assert_allclose(found[0], spline.at_many(t, *given), atol=1e-12)
    np.testing.assert_allclose(found[1:], slopes, atol=1e-5)
    assert found[0, 3] == pytest.approx(np.linalg.slogdet(slopes[:, :3])[1], abs=1e-6)


def test_a_dense_model_of_too_many_rows_is_refused():
    fit = pf.fit("y ~ x", coupled_table(3001), correlated="t", length=2, share=0.5)
    with pytest.raises(pf.InputError, match=r"3,000 rows.*form='fast'"):
        fit.model()
    assert isinstance(fit.model("fast"), pm.Model)
