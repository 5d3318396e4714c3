"""What `correlated=`, `cov=` and `x_sigma=` take, refuse and say."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import plumbfit as pf

CORRELATED, IN_X, COV = {"correlated": "t"}, {"x_sigma": {"x": "e"}}, {"cov": np.eye(60)}


@pytest.fixture
def data():
    rng, t = np.random.default_rng(0), np.arange(60.0)
    y = 0.1 * t + lfilter([1], [1, -0.8], rng.standard_normal(60))
    return pd.DataFrame({"t": t, "y": y, "x": rng.normal(size=60), "e": 0.3, "g": list("ab") * 30})


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ t", CORRELATED | {"nu": 4}, "correlated= cannot be combined with nu="),
        ("y ~ t", CORRELATED | COV, "correlated= cannot be combined with cov="),
        ("y ~ x", COV | IN_X, "cov= cannot be combined with x_sigma="),
        ("y ~ x", IN_X | {"prior": "ard"}, "x_sigma= cannot be combined with prior='ard'"),
        ("y ~ t", CORRELATED | {"sigma": "e", "errors": "relative"}, "cannot be combined"),
        ("y ~ t", CORRELATED | {"stream": True}, "needs every row"),
        ("I(2 * t) ~ t", CORRELATED, "no noise whose correlation"),
        ("y ~ t", {"within": "g"}, "within= goes with correlated="),
        ("y ~ t", {"correlated": "time"}, "no column 'time'"),
        ("y ~ t", {"correlated": "g"}, "correlated= must hold real numbers"),
        ("y ~ t", {"correlated": [1.0, 2.0]}, r"shape \(2,\), but there are 60 rows"),
        ("y ~ t", {"correlated": np.r_[np.nan, 1:60]}, "has no value in row 0"),
        ("y ~ t", {"correlated": "e"}, "two different times"),
        ("y ~ t", {"correlated": np.r_[1, 1:60], "share": 1}, "Row 1 has the same time"),
        ("y ~ t", CORRELATED | {"share": pf.Gamma(2, 1)}, "within 0 to 1"),
        ("y ~ t", CORRELATED | {"length": pf.Jeffreys()}, "improper"),
        ("y ~ t", CORRELATED | {"length": pf.Uniform(-1, 1)}, "length= is positive"),
        ("y ~ t", {"sigma": pf.Uniform(0, 1)}, "no upper end"),
        ("y ~ t", COV | {"sigma": "e"}, "both set the noise"),
        ("y ~ t", COV | {"beta": 2}, "cov= and beta= both set the noise"),
        ("exp(y) ~ t", COV | {"sigma_of": "y"}, "not propagated"),
        ("y ~ powers(x, 2)", IN_X, r"x is in 'x\^2'"),
        ("y ~ x * g", IN_X, "enters linearly"),
        ("y ~ x + sin(x)", IN_X, r"'sin\(x\)'"),
        ("y ~ x + fourier(x, 1, 1)", IN_X, "enters linearly"),
        ("y ~ x + rbf(x, 3)", IN_X, "enters linearly"),
        ("y ~ t", IN_X, "not a term"),
        ("y ~ x + t", {"x_sigma": {"x": "e", "t": "e"}}, "one predictor"),
        ("y ~ x", {"x_sigma": "e"}, "one predictor"),
        ("y ~ x", {"x_sigma": {"x": -1}}, "at least 0, but is -1 in row 0"),
        ("y ~ x", IN_X | {"x_rho": 0.5}, "needs sigma="),
        ("y ~ x", IN_X | {"x_rho": 1, "sigma": "e"}, "between -1 and 1"),
        ("y ~ x", IN_X | {"prior": "flat"}, "needs a proper prior"),
        ("y ~ x", IN_X | {"prior": "shrink"}, "no unknown α"),
    ],
)
def test_refusals(data, formula, options, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(formula, data, **options)


@pytest.mark.parametrize(
    "options", [CORRELATED | {"within": "g"}, {"x_sigma": {"x": 0.3}}], ids=str
)
def test_an_update_is_one_fit_of_all_the_rows(data, options, tmp_path):
    pf.fit("y ~ x", data[:25], **options).save(tmp_path / "fit.nc")
    whole = pf.fit("y ~ x", data, **options).summary()
    assert_allclose(pf.load(tmp_path / "fit.nc").update(data[25:]).summary(), whole, rtol=1e-6)


@pytest.mark.parametrize("options", [COV, {"correlated": np.arange(60)}], ids=["cov", "array"])
def test_values_for_the_first_rows_alone_cannot_be_updated(data, options):
    with pytest.raises(pf.InputError, match="cannot be updated in parts"):
        pf.fit("y ~ t", data, **options).update(data)


def test_arrays_give_what_columns_give_when_rows_are_left_out(data):
    gappy = data.assign(y=data.y.mask(data.index == 7))
    named = pf.fit("y ~ t", gappy, correlated="t", within="g")
    arrays = pf.fit(
        np.vander(data.t, 2, True), gappy.y.values, correlated=data.t.values, within=data.g.values
    )
    assert_allclose(arrays.summary(), named.summary(), rtol=1e-6)


def test_the_warning_of_autocorrelation_gives_the_interval_of_its_own_advice(data):
    advice = pf.fit("y ~ t", data).diagnose()["autocorrelation"].advice
    mended = pf.fit("y ~ t", data, correlated="t")
    lower, upper = mended.summary().loc["t", ["lower", "upper"]]
    assert "correlated='t'" in advice
    assert f"{lower:.3f} to {upper:.3f}" in advice
    assert not mended.diagnose().warnings


def test_the_printed_model_states_its_assumption_on_x(data):
    assert "one Gaussian population" in " ".join(str(pf.fit("y ~ x", data, **IN_X)).split())


def test_residual_checks_are_calibrated_under_a_covariance_matrix():
    rng, t = np.random.default_rng(1), np.arange(50.0)
    cov = 0.9 ** np.abs(t[:, None] - t)
    draws = rng.multivariate_normal(0 * t, cov, 60)
    found = [pf.fit("y ~ t", {"t": t, "y": y}, cov=cov).diagnose() for y in draws]
    assert sum(bool(diagnosis.warnings) for diagnosis in found) <= 4
