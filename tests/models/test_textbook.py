"""The textbook form is an ordinary PyMC model."""

import cloudpickle
import numpy as np
import pymc as pm
import pytest
from pytensor.compile import Mode
from scipy.stats import linregress

import plumbfit as pf
from plumbfit.models.fast.graphs import INTERPRETED
from tests.models.cases import fit_of, table

pytestmark = pytest.mark.filterwarnings("error")

QUICK = {"compile_kwargs": {"mode": INTERPRETED}, "random_seed": 1}


def test_weights_and_rows_have_their_names():
    fit = fit_of("ard", "log_sigma")
    model = fit.model()
    assert model.coords["term"] == fit.terms
    assert model.named_vars_to_dims["w"] == ("term",)
    assert model.named_vars_to_dims["alpha"] == ("shrunk",)
    assert model.named_vars_to_dims["gamma"] == ("noise_term",)
    assert model.named_vars_to_dims["y"] == ("obs",)
    np.testing.assert_allclose(model["phi"].get_value()[:, 2], table()["x"] ** 2)


def test_prior_predictive_draws_have_the_prior_covariance():
    model = fit_of("correlated", "known").model()
    draws = pm.sample_prior_predictive(2000, model, **QUICK)
    white = np.linalg.solve(np.linalg.cholesky(np.eye(4) + 0.5), (draws.prior["w"][0] - 1).T)
    assert np.abs(white.mean(axis=1)).max() < 4 / np.sqrt(2000)
    assert np.abs(np.cov(white) - np.eye(4)).max() < 4 * np.sqrt(2 / 2000)
    assert draws.prior_predictive["y"].shape == (1, 2000, 30)


def test_set_data_predicts_at_new_points():
    fit = fit_of("shrink")
    model, x = fit.model(), np.array([0.0, 3.0, 7.0])
    pm.set_data({"phi": np.c_[x**0, x, x**2, 0 * x]}, model, coords={"obs": range(3)})
    draws = pm.sample_posterior_predictive(
        fit.draw(2000, seed=1), model, predictions=True, progressbar=False, **QUICK
    )
    exact, y = fit.predict({"x": x, "z": 0 * x}), draws.predictions["y"][0].to_numpy()
    assert np.abs((y.mean(axis=0) - exact["mean"]) / exact["sd"]).max() < 4 / np.sqrt(2000)
    assert np.abs(y.std(axis=0) / exact["sd"] - 1).max() < 4.5 / np.sqrt(2 * 2000)


def test_an_unknown_form_is_refused():
    with pytest.raises(pf.InputError, match="'fast' or 'textbook'"):
        fit_of().model("quick")


def find_map(model):
    """Nothing is compiled. The search tries points whose density overflows, and backs off."""
    mode = Mode(linker="py", optimizer="stabilize")
    options = {"compile_kwargs": {"mode": mode}, "progressbar": False, "jitter": False}
    with np.errstate(all="ignore"):
        found = pm.find_MAP(model=model, return_inferencedata=True, **options)
    return found.posterior.to_dataset().squeeze(("chain", "draw"))


@pytest.mark.parametrize(
    ("x_unit", "x_origin", "y_unit", "y_origin"),
    [(1, 0, 1, 0), (1e-6, 0, 1e9, 0), (1e7, 0, 1e-12, 0), (1, 2000, 1, 1e6)],
)
def test_the_mode_of_a_default_line_is_nearly_least_squares(x_unit, x_origin, y_unit, y_origin):
    x = x_origin + x_unit * np.arange(1.0, 7)
    y = y_origin + y_unit * np.array([3.1, 4.9, 7.2, 8.8, 11.1, 12.9])
    mode, line = find_map(pf.fit("y ~ x", {"x": x, "y": y}).model()), linregress(x, y)
    assert abs(mode["w"][0] - line.intercept) < 0.01 * line.intercept_stderr
    assert abs(mode["w"][1] - line.slope) < 0.01 * line.stderr
    # Under p(σ) ∝ 1/σ the mode has σ² = RSS / (N + 1). Badly scaled weights can stop the search
    # short of it, but never beyond the posterior's bulk, about RSS / (N - 2).
    rss = np.sum((y - line.intercept - line.slope * x) ** 2)
    assert 0.98 * rss / 7 < mode["sigma"] ** 2 < rss / 3


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
@pytest.mark.parametrize(
    "options",
    [
        {"prior": "flat"},
        {"prior": "shrink"},
        {"prior": "ard"},
        {"sigma": "err"},
        {"sigma": "err", "errors": "relative"},
        {"sigma": "err", "errors": "scatter"},
        {"beta": pf.Jeffreys()},
        {"log_sigma": "x"},
        {"nu": 30},
        {"nu": pf.LogNormal(3, 5)},
        {"nu": pf.HalfCauchy(30), "log_sigma": "x", "prior": "ard"},
    ],
    ids=str,
)
def test_the_mode_of_every_family_is_near_least_squares_in_any_units(options, unit):
    """The noise is even and normal, so every model's mode is within a standard error of it."""
    x = np.linspace(1, 5, 60)
    y = unit * (1 + 2 * x + 0.3 * np.random.default_rng(0).normal(size=60))
    data = {"x": x / unit, "y": y, "err": np.full(60, 0.2 * unit)}
    mode = find_map(pf.fit("y ~ x", data, **options).model())
    line = linregress(data["x"], y)
    assert abs(mode["w"][0] - line.intercept) < line.intercept_stderr
    assert abs(mode["w"][1] - line.slope) < line.stderr


def test_it_can_be_copied_pickled_and_intervened_on_and_keeps_its_start():
    model = fit_of("shrink", "student log_sigma").model()
    start = model.initial_point()
    for copy in (model.copy(), cloudpickle.loads(cloudpickle.dumps(model))):
        np.testing.assert_equal(copy.initial_point(), start)
    np.testing.assert_equal(pm.do(model, {"nu": 3.0}).initial_point()["w"], start["w"])
    assert "nu ~ LogNormal" in model.str_repr()
