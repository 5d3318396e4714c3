"""`fit.source()` builds the same model, without plumbfit."""

import numpy as np
import pytensor
import pytest

import plumbfit as pf
from plumbfit.models.fast.graphs import INTERPRETED
from tests.models.cases import NOISES, PRIORS, fit_of, table

CASES = [
    *((prior, "unknown") for prior in PRIORS),
    *(("weak", noise) for noise in NOISES if noise != "unknown"),
    ("ard", "student scatter"),
    ("ard, heavy tail", "student log_sigma"),
    ("alpha unknown", "known"),
]


def assert_same_model(fit):
    source, names = fit.source(), {}
    assert "plumbfit" not in source
    exec(source, names)
    models, rng = (fit.model(), names["model"]), np.random.default_rng(0)
    assert models[0].named_vars_to_dims == models[1].named_vars_to_dims
    assert models[0].coords == models[1].coords
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        start, other = (model.initial_point() for model in models)
    assert start.keys() == other.keys()
    for name in start:
        np.testing.assert_allclose(other[name], start[name], rtol=1e-12)
    point = {name: x + 0.1 * rng.normal(size=x.shape) for name, x in start.items()}
    ours, theirs = (
        pytensor.function(model.value_vars, model.logp(), mode=INTERPRETED)(**point)
        for model in models
    )
    assert np.isfinite(ours)
    assert theirs == pytest.approx(ours, rel=1e-12)


@pytest.mark.parametrize(("prior", "noise"), CASES)
def test_the_script_has_the_same_density_and_start(prior, noise):
    assert_same_model(fit_of(prior, noise))


def test_an_improper_hyperprior():
    assert_same_model(pf.fit("y ~ x", table(), sigma=pf.Jeffreys()))


def test_names_and_labels_stay_text():
    labels = ["a", 'it\'s "b"\n1 / 0', "c\\", "{d}"] * 5
    data = table(20).rename(columns={"x": "rate (1/s) # 'raw'"}).assign(g=labels)
    assert_same_model(pf.fit("y ~ `rate (1/s) # 'raw'` + g", data, prior="ard"))
