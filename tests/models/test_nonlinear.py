"""Both forms of a curve, its script and the sampled side have the density that SciPy computes."""

import inspect

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import integrate, special, stats

import plumbfit as pf
from plumbfit.design.curve.expression import FUNCTIONS, Program, argument_count, filled, symbol
from plumbfit.models import build, nonlinear, source
from plumbfit.models.expressions import graph, in_pytensor
from plumbfit.models.fast.graphs import INTERPRETED
from plumbfit.models.fast.hyperpriors import LogDensity
from plumbfit.models.fast.least_squares import LeastSquares
from plumbfit.models.textbook.form import textbook
from plumbfit.sampled.density import log_density
from plumbfit.sampled.state import State
from plumbfit.spec import Unknown
from plumbfit.spec.distributions import TruncatedNormal
from tests.analytic.reference import scipy_logpdf
from tests.models.curves import COV, ERR, KEYWORDS, SHAPES, N, T, problem_of, table
from tests.models.test_collection import QUICK
from tests.models.test_density import scipy_gaussian

CASES = [(shape, None) for shape in SHAPES] + [("decay", keywords) for keywords in KEYWORDS]


def log_hyperprior(hyperprior, x):
    match hyperprior:
        case pf.Uniform(low, high):
            return stats.uniform.logpdf(x, low, high - low)
        case pf.LogUniform(low, high):
            return stats.loguniform.logpdf(x, low, high)
        case TruncatedNormal(mu, sd, low, high):
            return stats.truncnorm.logpdf(x, (low - mu) / sd, (high - mu) / sd, mu, sd)
    return scipy_logpdf(hyperprior, x)


def stated(problem):
    """The hyperprior of each variable that has one of its own."""
    priors = ((p, p.prior) for p in problem.parameters.values() if isinstance(p.prior, Unknown))
    return {p.sd if prior.on == "sd" else p.name: prior.hyperprior for p, prior in priors}


def scipy_density(shape, keywords, problem, at):
    """log p(y, w, every stated variable), with the curve as the test wrote it."""
    function, component, w = SHAPES[shape][2], problem.components[0], at["w"]
    theta = {p.label: at[p.name] for p in problem.parameters.values() if p.label}
    at = {p.name: p.prior for p in problem.parameters.values()} | at

    def curve(w):
        return function({"w": w, **dict(zip(problem.basis.terms, w, strict=True)), **theta})

    total = sum(np.sum(log_hyperprior(p, at[name])) for name, p in stated(problem).items())
    total += np.log(2) * (shape == "two decays")
    if component.width:
        phi = np.transpose([curve(unit) - curve(0 * w) for unit in np.eye(len(w))])
        root = problem.prior.root @ np.linalg.inv(problem.basis.to_named)
        precision = phi.T @ phi / component.width**2 + component.floor**2 * root.T @ root
        mean = problem.basis.named(problem.prior.mean)
        total += stats.multivariate_normal.logpdf(
            w, mean, stats.Covariance.from_precision(precision)
        )
    elif len(w):
        total += scipy_gaussian(problem.prior, problem.basis, w, at["alpha"])
    residual, err = problem.rows.y - curve(w), ERR if problem.noise.has_error_bars else np.ones(N)
    if keywords == "student":
        return total + stats.t.logpdf(residual, 4, scale=at["sigma"]).sum()
    cov = np.diag(err**2) / at["beta"]
    if keywords == "scatter":
        cov = np.diag(err**2 + 1 / at["beta"])
    elif keywords == "log_sigma":
        basis = problem.design.noise_basis
        total += scipy_gaussian(problem.parameters["gamma"].prior, basis, at["gamma"], 1.0)
        cov = np.diag(np.exp(2 * (at["gamma"][0] + at["gamma"][1] * T)))
    elif keywords == "cov":
        cov = COV / at["beta"]
    elif keywords == "correlated":
        cov = (np.exp(-np.abs(T[:, None] - T) / at["length"]) + np.eye(N)) / 2 / at["beta"]
    return total + stats.multivariate_normal.logpdf(residual, cov=cov)


def as_function(model, names=()):
    """From one vector to the log density and the named variables."""
    shapes = [
        [len(model.coords[d]) for d in model.named_vars_to_dims.get(x.name, ())] or x.type.shape
        for x in model.free_RVs
    ]
    outputs = [model.logp(), *model.replace_rvs_by_values([model[name] for name in names])]
    function = pytensor.function(model.value_vars, outputs, mode=INTERPRETED)
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])

    def evaluate(t):
        log_p, *values = function(*map(np.reshape, np.split(t, ends[:-1]), shapes))
        return log_p, {"w": np.zeros(0), **dict(zip(names, values, strict=True))}

    return evaluate, ends[-1]


def textbook_density(model, at):
    """Of the variables themselves, and not of their transforms."""
    values = [x.type() for x in model.free_RVs]
    point = {
        model.rvs_to_values[x]: x_
        if (t := model.rvs_to_transforms[x]) is None
        else t.forward(x_, *x.owner.inputs)
        for x, x_ in zip(model.free_RVs, values, strict=True)
    }
    log_p = pytensor.graph.graph_replace(model.logp(jacobian=False), point)
    return pytensor.function(values, log_p, mode=INTERPRETED)(*(at[x.name] for x in model.free_RVs))


@pytest.mark.parametrize(("shape", "keywords"), CASES)
def test_every_form_has_scipys_density(shape, keywords):
    problem = problem_of(shape, keywords)
    names = ["w"] * bool(len(problem.basis)) + list(problem.hyperparameters)
    fast, size = as_function(build(problem, "fast"), names)
    t = np.random.default_rng(1).normal(size=size)
    value, at = fast(t)
    expected = scipy_density(shape, keywords, problem, at)

    def flat(t):
        at = fast(t)[1]
        return np.hstack([at[name] for name in ("w", "gamma", *stated(problem)) if name in at])

    slopes = [(flat(t + h) - flat(t - h)) / 2e-6 for h in 1e-6 * np.eye(size)]
    assert value - np.linalg.slogdet(slopes)[1] == pytest.approx(expected, abs=1e-4)

    script = {}
    exec(source(problem), script)
    for model in (build(problem), script["model"]):
        assert textbook_density(model, at) == pytest.approx(expected, abs=1e-7)

    # The sampled side's is a density of coordinates, and of working weights.
    state = State.of(problem, {name: x[None, None] for name, x in at.items()})
    found = log_density(problem, state)[0] - np.linalg.slogdet(problem.basis.to_named)[1]
    for name, hyperprior in stated(problem).items():
        low, high = hyperprior.support or (0, None)
        slope = (at[name] - low) * (1 if high is None else (high - at[name]) / (high - low))
        found -= np.sum(np.log(slope / (2 if name == "sigma" else 1)))
    assert found == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_means_the_same_in_pytensor(name):
    arguments = [symbol("x", q) for q in range(argument_count(name))]
    tree = filled(
        f"{name}({', '.join('ABC'[: len(arguments)])}) + (A < 0.5) - (A >= 1)", *arguments
    )
    values = {f"x{q}": np.roll([-1.5, 0.0, 0.3, 2.5], q) for q in range(3)}
    found = graph(in_pytensor(tree, {}), {key: pt.as_tensor(x) for key, x in values.items()})
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found.eval(mode=INTERPRETED), Program([tree])(values)[0], 1e-14)


@pytest.mark.parametrize("shape", ["no weights", "own function"])
@pytest.mark.parametrize("form", ["fast", "textbook"])
def test_the_gradient_is_right_at_a_zero_dose_and_through_the_users_function(shape, form):
    problem = problem_of(shape)
    model = build(problem, form) if form == "fast" else textbook(problem, reusable=True).model
    density, size = as_function(model)
    gradient = pytensor.function(
        model.value_vars, pytensor.grad(model.logp(), model.value_vars), mode=INTERPRETED
    )
    point = [np.full([k or 1 for k in x.type.shape], 0.5) for x in model.value_vars]
    steps = [(density(0.5 + h)[0] - density(0.5 - h)[0]) / 2e-5 for h in 1e-5 * np.eye(size)]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(np.hstack(gradient(*point)), steps, rtol=1e-5, atol=1e-3)


@pytest.mark.parametrize(
    "hyperprior", [pf.LogUniform(0.1, 1e4), TruncatedNormal(-1, 0.5, 1, 3)], ids=str
)
def test_the_bounded_hyperpriors_of_the_fast_form(hyperprior):
    density, (low, high) = LogDensity.of(Unknown(hyperprior)), hyperprior.support
    assert integrate.quad(lambda x: np.exp(density(x)), -60, 60, points=[-10, 0])[
        0
    ] == pytest.approx(1)
    place = special.expit(x := np.array([-9.0, 0.3, 4.0]))
    expected = log_hyperprior(hyperprior, low + (high - low) * place)
    np.testing.assert_allclose(density(x), expected + np.log((high - low) * place * (1 - place)))


def test_the_script_has_the_equation_in_the_users_names():
    script = source(problem_of("decay"))
    assert "plumbfit" not in script
    assert "return a * pt.exp(-t / tau) + c" in script


def model(t, k):
    return np.exp(-k * t)


def test_the_script_refuses_a_function_whose_name_it_would_shadow():
    fit = pf.fit("y = a * model(t, k) + c", table("decay"), unknown={"k": (0.1, 10)})
    with pytest.raises(pf.InputError, match="another use for the name model"):
        fit.source()


def test_set_data_moves_the_curve_and_not_the_prior():
    model, new = build(problem_of("decay")), np.array([0.5, 20.0])
    draws = pm.sample_prior_predictive(5, model, **QUICK)
    draws["posterior"] = draws["prior"].to_dataset()
    prior = pytensor.function(
        model.value_vars, model.logp(model["w"]), mode=INTERPRETED, on_unused_input="ignore"
    )
    point = [np.ones(2 if x.name == "w" else ()) for x in model.value_vars]
    before = prior(*point)
    pm.set_data({"t": new}, model, coords={"obs": range(2)})
    assert prior(*point) == before
    options = {"var_names": ["curve", "y"], "predictions": True, "progressbar": False}
    found = pm.sample_posterior_predictive(draws, model, **options, **QUICK).predictions
    w, tau = (draws.prior[name].to_numpy()[0] for name in ("w", "tau"))
    np.testing.assert_allclose(found["curve"][0], w[:, :1] * np.exp(-new / tau[:, None]) + w[:, 1:])
    assert found["y"].shape == (1, 5, 2)


def test_a_column_that_the_noise_runs_along_is_one_piece_of_data():
    data = table("decay").assign(time=T, g=["a", "b"] * (N // 2))
    text, noise = "y = a * exp(-time / tau) + c * (g == 'a')", {"length": 1, "share": 0.5}
    fit = pf.fit(text, data, unknown={"tau": (0.1, 10)}, correlated="time", **noise)
    assert {x.name for x in fit.model().data_vars} == {"time", "g == 'a'", "y_data", *noise}


def test_the_plain_decay_can_be_copied_out():
    names, y = {"pm": pm, "Tensor": pt.TensorLike}, table("decay")["y"].to_numpy()
    exec(inspect.getsource(nonlinear.decay), names)
    model = names["decay"](T, y, 0.05, 0.1, 10, np.zeros(2), 10 * np.eye(2))
    at = {"w": np.array([3.0, 1.0]), "tau": 2.0}
    expected = scipy_density("decay", "known", problem_of("decay", "known"), at)
    assert textbook_density(model, at) == pytest.approx(expected)


@pytest.mark.parametrize("whitens", [False, True])
def test_least_squares_and_its_gradient(whitens):
    rng = np.random.default_rng(0)
    system, x, by = rng.normal(size=(4, 9)), rng.normal(size=3), rng.normal(size=3)
    r = np.linalg.cholesky(system @ system.T).T[:3]
    found, log_det = (y.eval(mode=INTERPRETED) for y in LeastSquares()(system, x, whitens))
    v, e = (x, found) if whitens else (found, x)
    np.testing.assert_allclose(r @ np.r_[v, 1], e)
    assert log_det == pytest.approx(np.log(np.diag(r)).sum())

    def total(system, x):
        found, log_det = LeastSquares()(system, x, whitens)
        return found @ by + 0.7 * log_det

    pytensor.gradient.verify_grad(total, [system, x], rng=rng, mode=INTERPRETED)
