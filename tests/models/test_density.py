"""The two forms have one density, and it is the one that SciPy computes. Nothing is compiled."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats

import plumbfit as pf
from plumbfit.models import build
from plumbfit.models.fast.form import fast as fast_form
from plumbfit.models.fast.graphs import INTERPRETED
from plumbfit.models.fast.hyperpriors import LogDensity
from plumbfit.models.fast.pilot import Pilot
from plumbfit.spec import Unknown
from tests.analytic.reference import scipy_logpdf
from tests.models.cases import FORMULA, NOISES, PRIORS, fit_of, table, wide

HYPERPRIORS = [
    pf.Gamma(2.5, 3),
    pf.Exponential(2),
    pf.LogNormal(-1, 0.7),
    pf.HalfNormal(2),
    pf.HalfCauchy(3),
    pf.HalfStudentT(4, 2),
    pf.HalfFlat(),
    pf.Jeffreys(),
]
# Every prior and every noise, the priors that change the graph with every noise.
PAIRS = sorted(
    {(prior, noise) for prior in PRIORS for noise in ("unknown", "log_sigma")}
    | {(prior, noise) for prior in ("shrink", "ard", "ard, heavy tail") for noise in NOISES}
)


def scipy_gaussian(prior, basis, w, alpha):
    """On the working weights, where the prior is stated, then mapped to those named."""
    root = prior.root * np.sqrt(np.reshape(alpha, (-1, 1)))
    root = np.vstack([root, prior.stacked[len(root) :]]) @ np.linalg.inv(basis.to_named)
    if not len(root):
        return 0.0
    log_det = np.linalg.slogdet(root @ root.T)[1] / 2
    return stats.norm.logpdf(root @ (w - basis.to_named @ prior.mean)).sum() + log_det


def unknowns(problem):
    """The variables that have a hyperprior on themselves."""
    priors = {p.name: p.prior for p in problem.parameters.values()}
    return {
        "sigma" if prior.on == "sd" else name: prior.hyperprior
        for name, prior in priors.items()
        if isinstance(prior, Unknown)
    }


def scipy_density(problem, at):
    """log p(y, w, γ, and the log of each unknown)."""
    rows, basis, parameters = problem.rows, problem.basis, problem.parameters
    at = {p.name: p.prior for p in parameters.values()} | at
    total = scipy_gaussian(problem.prior, basis, at["w"], at["alpha"])
    for name, hyperprior in unknowns(problem).items():
        total += np.sum(scipy_logpdf(hyperprior, at[name]) + np.log(at[name]))
    err, beta = 1.0 if rows.err is None else rows.err, at["beta"]
    sd = np.sqrt(err**2 + 1 / beta if "scatter" in parameters else err**2 / beta)
    if "gamma" in parameters:
        noise_basis = problem.design.noise_basis
        total += scipy_gaussian(parameters["gamma"].prior, noise_basis, at["gamma"], 1.0)
        sd = np.exp(rows.psi @ np.linalg.solve(noise_basis.to_named, at["gamma"]))
    curve, nu = rows.phi @ np.linalg.solve(basis.to_named, at["w"]), at.get("nu")
    shape = stats.norm if nu is None else stats.t(nu)
    return total + np.sum(shape.logpdf((rows.y - curve) / sd) - np.log(sd))


class Fast:
    """The fast form as a function of one vector."""

    def __init__(self, problem, model):
        names = ["w", *problem.hyperparameters, *({"x_mean"} & model.named_vars.keys())]
        outputs = [model.logp(), *model.replace_rvs_by_values([model[name] for name in names])]
        self.function = pytensor.function(model.value_vars, outputs, mode=INTERPRETED)
        dims = [model.named_vars_to_dims.get(x.name, ()) for x in model.free_RVs]
        self.shapes = [[len(model.coords[dim]) for dim in each] for each in dims]
        self.sizes = [np.prod(shape, dtype=int) for shape in self.shapes]
        self.names, self.logged = names, unknowns(problem)

    def __call__(self, t):
        parts = np.split(t, np.cumsum(self.sizes)[:-1])
        log_p, *values = self.function(*map(np.reshape, parts, self.shapes))
        return log_p, dict(zip(self.names, values, strict=True))

    def textbook_point(self, t):
        at = self(t)[1]
        logs = {f"{name}_log__": np.log(at[name]) for name in self.logged}
        return {name: at[name] for name in ("w", "gamma") if name in at} | logs

    def numerical_log_jacobian(self, t, step=1e-5):
        def flat(t):
            return np.concatenate([np.ravel(x) for x in self.textbook_point(t).values()])

        columns = [(flat(t + h) - flat(t - h)) / (2 * step) for h in step * np.eye(len(t))]
        return np.linalg.slogdet(columns)[1]


def assert_one_density(problem, fast_model):
    fast, textbook = Fast(problem, fast_model), build(problem, "textbook")
    log_p = pytensor.function(textbook.value_vars, textbook.logp(), mode=INTERPRETED)
    for t in np.random.default_rng(1).normal(size=(2, sum(fast.sizes))):
        value, at = fast(t)
        expected = scipy_density(problem, at)
        assert log_p(**fast.textbook_point(t)) == pytest.approx(expected, abs=1e-7)
        assert value - fast.numerical_log_jacobian(t) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("prior", "noise"), PAIRS)
def test_both_forms_have_scipys_density(prior, noise):
    fit = fit_of(prior, noise)
    assert_one_density(fit.problem, fit.model("fast"))


@pytest.mark.parametrize("keyword", ["sigma", "beta"])
@pytest.mark.parametrize("hyperprior", HYPERPRIORS, ids=str)
def test_every_hyperprior_in_both_forms(keyword, hyperprior):
    fit = pf.fit(FORMULA, table(), **{keyword: hyperprior})
    assert_one_density(fit.problem, fit.model("fast"))


@pytest.mark.parametrize("options", [{}, {"nu": 4}, {"prior": "ard"}], ids=str)
def test_more_weights_than_rows(options):
    fit = pf.fit(*wide(5, 8), beta=pf.Gamma(2, 1), **options)
    assert_one_density(fit.problem, fit.model("fast"))


def test_a_constant_has_nothing_to_shrink_and_so_no_alpha():
    fit = pf.fit("y ~ 1", table(), prior="ard", alpha=pf.Gamma(2, 1))
    assert_one_density(fit.problem, fit.model("fast"))


def test_many_rows_let_log_sigma_keep_a_fixed_l():
    fit = fit_of("shrink", "log_sigma", n=600)
    assert_one_density(fit.problem, fit.model("fast"))


def test_a_wrong_m_and_l_leave_the_density_as_it_is():
    problem, other = (fit_of("shrink", seed=seed).problem for seed in (0, 1))
    pilot, rng = Pilot.of(problem), np.random.default_rng(0)
    wrong = replace(
        pilot.coordinates, basis=rng.normal(size=(4, 4)) / 20, centre=rng.normal(size=4)
    )
    pilot = replace(pilot, coordinates=wrong, joint=Pilot.of(other).joint)
    assert_one_density(problem, fast_form(pilot))


@pytest.mark.parametrize("hyperprior", HYPERPRIORS[:6], ids=str)
def test_a_hyperprior_on_an_sd_integrates_to_one_in_log_precision(hyperprior):
    x = np.linspace(-80, 80, 20_001)
    density = np.exp(LogDensity.of(Unknown(hyperprior, "sd"))(x))
    assert np.trapezoid(density, x) == pytest.approx(1, abs=1e-9)


def test_the_fast_form_declares_nothing_normal():
    model = fit_of("shrink").model("fast")
    assert [x.name for x in model.potentials] == ["prior", "likelihood", "jacobian"]
    assert all(isinstance(x.owner.op, pm.Flat) for x in model.free_RVs)
