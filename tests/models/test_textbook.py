"""The textbook form is an ordinary PyMC model."""

import numpy as np
import pymc as pm
import pytest

import plumbfit as pf
from plumbfit.models.target import INTERPRETED
from tests.models.cases import fit_of, table

pytestmark = pytest.mark.filterwarnings("error")

QUICK = {"compile_kwargs": {"mode": INTERPRETED}, "random_seed": 1}


def test_weights_and_rows_have_their_names():
    fit = fit_of("ard", "log_sigma")
    model = fit.model("textbook")
    assert model.coords["term"] == fit.terms
    assert model.named_vars_to_dims["w"] == ("term",)
    assert model.named_vars_to_dims["alpha"] == ("shrunk",)
    assert model.named_vars_to_dims["gamma"] == ("noise_term",)
    assert model.named_vars_to_dims["y"] == ("obs",)
    np.testing.assert_allclose(model["phi"].get_value()[:, 2], table()["x"] ** 2)


def test_prior_predictive_draws_have_the_prior_covariance():
    model = fit_of("correlated", "known").model("textbook")
    draws = pm.sample_prior_predictive(2000, model, **QUICK)
    white = np.linalg.solve(np.linalg.cholesky(np.eye(4) + 0.5), (draws.prior["w"][0] - 1).T)
    assert np.abs(white.mean(axis=1)).max() < 4 / np.sqrt(2000)
    assert np.abs(np.cov(white) - np.eye(4)).max() < 4 * np.sqrt(2 / 2000)
    assert draws.prior_predictive["y"].shape == (1, 2000, 30)


def test_set_data_predicts_at_new_points():
    fit = fit_of("shrink")
    model, x = fit.model("textbook"), np.array([0.0, 3.0, 7.0])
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
