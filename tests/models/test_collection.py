"""The plain functions: they are what a fit runs, and PyMC's own tools work on each."""

import inspect
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.compile import Mode

import plumbfit as pf
from plumbfit.design.summary import Summary
from plumbfit.models.ard import ard
from plumbfit.models.correlated import correlated
from plumbfit.models.covariance import covariance
from plumbfit.models.error_bars import relative_errors, scatter
from plumbfit.models.errors_in_x import errors_in_x
from plumbfit.models.hyperpriors import hyperpriors
from plumbfit.models.linear import known_precisions, linear
from plumbfit.models.log_sigma import log_sigma
from plumbfit.models.student import student
from plumbfit.models.textbook.form import textbook
from plumbfit.spec import noise
from tests.models.cases import table

# NumPy runs the graphs, so nothing is compiled.
MODE = Mode(linker="py", optimizer="stabilize")
QUICK = {"compile_kwargs": {"mode": MODE}, "random_seed": 1}

X = np.linspace(-1, 1, 20)
PHI, ERR = np.c_[X**0, X], np.full(20, 0.3)
Y = 1 + 2 * X + 0.3 * np.random.default_rng(0).normal(size=20)
COV = 0.3**2 * 0.2 ** np.abs(np.subtract.outer(np.arange(20), np.arange(20)))
PRIOR = {"w0": np.zeros(2), "V0": np.array([[9.0, 1.0], [1.0, 9.0]])}

# Each function's own arguments, and the keywords of a fit that runs it.
COLLECTION = {
    known_precisions: ({"alpha": 0.1, "beta": 10.0}, {"alpha": 0.1, "beta": 10.0}),
    linear: ({"sigma": 0.3, **PRIOR}, {"sigma": "err"}),
    hyperpriors: (
        {"a": 2.0, "b": 1.0, "c": 2.0, "d": 0.2},
        {"alpha": pf.Gamma(2, 1), "beta": pf.Gamma(2, 0.2)},
    ),
    relative_errors: ({"err": ERR, **PRIOR}, {"sigma": "err", "errors": "relative"}),
    scatter: ({"err": ERR, **PRIOR}, {"sigma": "err", "errors": "scatter"}),
    student: ({"sigma": 0.3, "nu": 4.0, **PRIOR}, {"nu": 4}),
    log_sigma: ({"psi": PHI, "gamma0": np.zeros(2), "G0": np.eye(2), **PRIOR}, {"log_sigma": "x"}),
    ard: (
        {"sigma": 0.3, "w0": np.zeros(2), "sd": np.full(2, 10.0), "shrunk": [1]},
        {"prior": "ard"},
    ),
    correlated: (
        {"time": X, "sigma": 0.3, "length": 0.05, "share": 0.5, "series": X > 0, **PRIOR},
        {"correlated": "x", "length": pf.Uniform(0.01, 0.1)},
    ),
    covariance: ({"C": COV, **PRIOR}, {"cov": COV, "errors": "relative"}),
    errors_in_x: (
        {"j": 1, "x_err": ERR / 10, "z": PHI[:, :1], "centre": 0, "width": 5, "x_sd": 0.6}
        | {"err": ERR, **PRIOR},
        {"x_sigma": {"x": 0.03}},
    ),
}
each_model = pytest.mark.parametrize("function", COLLECTION, ids=lambda f: f.__name__)


@pytest.fixture(params=["copied", "fitted"])
def model(request, function):
    """From the function's text alone, as a user who copied it would have it; or from a fit."""
    arguments, keywords = COLLECTION[function]
    if request.param == "fitted":
        return pf.fit("y ~ x", {"x": X, "y": Y, "err": ERR}, **keywords).model()
    names = {"pm": pm, "pt": pt, "Tensor": pt.TensorLike, "Callable": Callable}
    exec(inspect.getsource(function), names)
    return names[function.__name__](PHI, Y, **arguments)


def assert_near_least_squares(w, standard_errors):
    error = 0.3 * np.sqrt(np.diag(np.linalg.inv(PHI.T @ PHI)))
    assert (np.abs(w - np.linalg.lstsq(PHI, Y)[0]) < standard_errors * error).all()


@each_model
def test_a_fit_runs_it(function):
    script = textbook(pf.fit("y ~ x", table(20), **COLLECTION[function][1]).problem)
    assert function in [call[2] for call in script.calls]


@each_model
def test_sample(model):
    options = {"nuts_sampler": "pymc", "quiet": True, "compute_convergence_checks": False}
    with np.errstate(all="ignore"):
        draws = pm.sample(50, tune=70, chains=1, model=model, **options, **QUICK).posterior
    assert_near_least_squares(draws["w"].mean(("chain", "draw")).to_numpy(), 1.5)
    np.testing.assert_allclose(draws["mu"], draws["w"].to_numpy() @ PHI.T)


@each_model
def test_find_map(model):
    options = {"compile_kwargs": {"mode": MODE}, "progressbar": False, "jitter": False}
    with np.errstate(all="ignore"):
        found = pm.find_MAP(model=model, return_inferencedata=True, **options)
    assert_near_least_squares(found.posterior["w"].to_numpy().ravel(), 1)


@each_model
def test_advi(model):
    with model:
        advi = pm.ADVI(random_seed=1)
        steps = {"obj_optimizer": pm.adam(learning_rate=0.04), "compile_kwargs": {"mode": MODE}}
        approximation = advi.fit(500, progressbar=False, **steps)
    w = approximation.params[0].get_value()[approximation.ordering["w"][1]]
    assert_near_least_squares(w, 3)


@each_model
def test_predictive_draws_before_and_after_set_data(model):
    prior = pm.sample_prior_predictive(20, model, **QUICK)
    assert prior.prior_predictive["y"].shape == (1, 20, 20)
    prior["posterior"] = prior["prior"].to_dataset()
    again = pm.sample_posterior_predictive(prior, model, progressbar=False, **QUICK)
    assert again.posterior_predictive["y"].shape == (1, 20, 20)

    new = {"phi": 3 * PHI[:3], "psi": PHI[:3], "err": ERR[:3], "C": COV[:3, :3]}
    new |= {"time": X[:3], "series": X[:3] > 0, "x_err": ERR[:3], "z": PHI[:3, :1]}
    pm.set_data({k: x for k, x in new.items() if k in model}, model, coords={"obs": range(3)})
    options = {"var_names": ["mu", "y"], "predictions": True, "progressbar": False}
    found = pm.sample_posterior_predictive(prior, model, **options, **QUICK).predictions
    np.testing.assert_allclose(found["mu"], prior.prior["w"].to_numpy() @ new["phi"].T)
    assert found["y"].shape == (1, 20, 3)


@each_model
def test_graphviz(model):
    graph = pm.model_to_graphviz(model)
    assert "w -> mu" in graph.source
    assert b"<svg" in graph.pipe(format="svg")


def textbook_status(**keywords):
    fit = pf.fit("y ~ x", {"x": X, "y": Y}, **keywords)
    return fit.verify(fit.sample(seed=1, form="textbook"), seed=1).status


def test_reading_sigma_as_a_variance_in_the_shared_code_fails(monkeypatch):
    assert textbook_status(sigma=0.3) == "pass"
    monkeypatch.setattr(noise, "_given_beta", lambda options: 1 / options.sigma)
    assert textbook_status(sigma=0.3) == "fail"


def test_five_rows_too_many_in_the_summary_fail(monkeypatch):
    assert textbook_status() == "pass"
    right = Summary.observed
    monkeypatch.setattr(Summary, "observed", lambda *rows: replace(right(*rows), n=len(Y) + 5))
    assert textbook_status() == "fail"
