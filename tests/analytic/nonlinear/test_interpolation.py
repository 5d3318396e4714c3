"""With many rows, a polynomial stands in for passes over them, and must change nothing."""

import numpy as np
import pytest

import plumbfit as pf
from plumbfit.analytic.nonlinear import interpolation
from plumbfit.analytic.predict import bands
from plumbfit.analytic.validate import rules
from tests.analytic.nonlinear.cases import DECAY, TAU, decay

MODELS = {
    "decay": (DECAY, {"unknown": TAU}),
    "cut off": (DECAY, {"unknown": {"tau": (2, 100)}}),
    "error bars": (DECAY, {"unknown": TAU, "sigma": "err"}),
    "scatter": (DECAY, {"unknown": TAU, "sigma": "err / 2", "errors": "scatter"}),
    "correlated": (DECAY, {"unknown": TAU, "correlated": "t", "length": 0.01, "share": 0.9}),
    "no weights": ("y = 3 * exp(-(t / tau) ** k) + 1", {"unknown": TAU | {"k": (0.2, 5)}}),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_agrees_with_passes_over_the_rows(name, monkeypatch):
    (model, options), rows = MODELS[name], decay(2000)
    quick = pf.fit(model, rows, **options)
    monkeypatch.setattr(interpolation, "FEWEST_ROWS", np.inf)
    slow = pf.fit(model, rows, **options)
    assert quick.posterior.lattice.layout.interpolant is not None
    assert slow.posterior.lattice.layout.interpolant is None
    errors = (quick.summary() - slow.summary()).div(slow.summary()["sd"], axis=0)
    assert errors.abs().max(axis=None) < slow.posterior.error / 10
    assert quick.log_evidence == pytest.approx(slow.log_evidence, abs=slow.posterior.error / 10)


def test_a_kink_is_not_taken_for_a_polynomial():
    fit = pf.fit("y ~ t + np.maximum(t - c, 0)", decay(500), unknown={"c": (0.5, 9)})
    assert fit.posterior.lattice.layout.interpolant is None


@pytest.mark.parametrize("name", ["decay", "scatter", "no weights"])
def test_leave_one_out_on_a_few_nodes_agrees_with_that_on_all(name, monkeypatch):
    (model, options), rows = MODELS[name], decay(600)
    fit = pf.fit(model, rows, **options)
    assert rules.Rule.matching_moments(fit.posterior).x.shape[1] < 60
    quick = fit.loo().elpd_i
    monkeypatch.setattr(rules, "_MANY_ROWS", np.inf)
    assert abs(quick - pf.fit(model, rows, **options).loo().elpd_i).max() < 2 * fit.posterior.error


@pytest.mark.parametrize(
    ("model", "unknown"),
    [
        (DECAY, TAU),
        ("y ~ t + np.maximum(t - c, 0)", {"c": (0.5, 9)}),
        ("y = a * exp(-t / tau) + c + b * exp(-((t - m) / 0.05) ** 2)", TAU | {"m": (4.9, 5.1)}),
        ("y = a * exp(-t / tau) + c + b * sin(40 * t)", TAU),
    ],
)
def test_bands_at_many_points_are_those_at_a_few(model, unknown):
    fit, rng = pf.fit(model, decay(200), unknown=unknown), np.random.default_rng(0)
    t = rng.uniform(-1, 30, 2000)
    some = np.r_[:25, np.argsort(np.abs(t - 5))[:25]]
    many, few = fit.predict(t).isel(obs=some), fit.predict(t[some])
    for name, values in few.items():
        sd = few["curve_sd" if name.startswith("curve") else "sd"].values
        assert np.abs((many[name].values - values.values) / sd).max() < 2 * fit.posterior.error


def test_a_predictor_that_is_spelt_two_ways_is_still_interpolated(monkeypatch):
    fit, counts, table = (
        pf.fit("y = a * exp(-t / tau) + b * t", decay(200), unknown=TAU),
        [],
        bands._table,
    )
    monkeypatch.setattr(
        bands, "_table", lambda *given: counts.append(len(given[2])) or table(*given)
    )
    fit.predict(np.linspace(0, 10, 20_000))
    assert 0 < sum(counts) < 2000
