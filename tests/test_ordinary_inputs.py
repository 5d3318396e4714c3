"""Ordinary inputs that other tools have got wrong, each with its known answer."""

import numpy as np
import pandas as pd
import pytest

import plumbfit as pf


def test_error_bars_are_sds_at_face_value(line):
    table = pf.fit("y ~ x", line, sigma="err", prior="flat").summary()
    expected = np.array([[1.04407, 0.16530], [1.95887, 0.10261]])
    assert table[["mean", "sd"]].values == pytest.approx(expected, abs=5e-6)
    wider = pf.fit("y ~ x", line, sigma=np.array(line["err"]) * 10, prior="flat").summary()
    assert wider.loc["x", "sd"] == pytest.approx(1.0261, abs=5e-5)


def test_evidence_keeps_its_constants(line):
    fit = pf.fit("y ~ x", line, sigma="err", prior=pf.Normal(0, sd=10))
    assert fit.log_evidence == pytest.approx(-9.449977, abs=5e-7)


@pytest.mark.parametrize(("factor", "shift"), [(1e6, 0), (1e-6, 0), (1, 1000)])
def test_units(line, factor, shift):
    rows = pd.DataFrame(line)
    moved = rows.assign(y=rows.y * factor, x=rows.x + shift)
    plain, other = (pf.fit("y ~ x", r).predict(r).to_dataframe().values for r in (rows, moved))
    assert other / factor == pytest.approx(plain, rel=1e-8)


def test_the_intercept_is_uncertain_too(line):
    band = pf.fit("y ~ x", line, prior="flat", sigma=pf.Jeffreys()).predict({"x": [2.5]})
    assert (band.upper - band["mean"]).item() == pytest.approx(0.499, abs=5e-4)


@pytest.mark.parametrize("count", [3, 6])
def test_training_error_bars_are_never_reused(line, count):
    fit, new = pf.fit("y ~ x", line, sigma="err"), {"x": np.linspace(0, 9, count)}
    bare = fit.predict(new)
    assert np.isfinite(bare[["curve_lower", "curve_upper"]].to_dataarray()).all()
    assert np.isnan(bare[["sd", "noise_sd", "lower", "upper"]].to_dataarray()).all()
    for given in (fit.predict(new, sigma=0.5), fit.predict(new | {"err": np.full(count, 0.5)})):
        assert given.sd.values == pytest.approx(np.hypot(bare.curve_sd.values, 0.5))
        assert (given.upper - given["mean"]).values == pytest.approx(1.959964 * given.sd.values)


def test_more_weights_than_rows():
    phi = np.array([[1.0, 0, 2, 1], [0, 1, 1, 3]])
    cov = np.linalg.inv(np.eye(4) + phi.T @ phi)
    fit = pf.fit(phi, [1, 2], alpha=1, beta=1)
    assert fit.cov.values == pytest.approx(cov, abs=1e-14)
    assert fit.mean.values == pytest.approx(cov @ phi.T @ [1, 2], abs=1e-14)


def test_large_offsets():
    y = [3.0, 3.3, 3.5, 4.1, 4.4, 5.1, 5.5, 6.3, 6.9, 7.9, 8.6, 9.6]
    rows = {"t": np.arange(2000, 2012), "y": y}
    table = pf.fit("y ~ powers(t, 2)", rows, sigma=0.1, prior=pf.Normal(0, sd=1e6)).summary()
    assert table.loc["t^2", ["mean", "sd"]].values == pytest.approx([0.033363, 0.002737], abs=5e-7)


def test_a_column_for_a_vector(line):
    phi, y = np.column_stack([np.ones(6), line["x"]]), np.array(line["y"])
    assert pf.fit(phi, y[:, None]).summary().equals(pf.fit(phi, y).summary())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": 0.3, "beta": 2}, "sigma=.*beta="),
        ({"errors": "scatter"}, "errors='scatter'.*sigma="),
        ({"alpha": 1, "prior": "flat"}, "alpha=.*prior='flat'"),
        ({"alpha": 1, "prior": pf.Normal(sd=1)}, "alpha=.*prior=Normal"),
        ({"sigma": "err", "log_sigma": "x"}, "log_sigma=.*sigma="),
        ({"prior": "week"}, "Did you mean 'weak'"),
        ({"sigma": -1}, "sigma= must be a positive"),
        ({"alpha": np.nan}, "alpha= must be a positive"),
        ({"prior": pf.Normal(cov=[[1, 2], [2, 1]])}, "not positive definite"),
        ({"prior": pf.Normal(cov=[[1, 0.5], [0, 1]])}, "not symmetric"),
        ({"prior": pf.Normal(cov=np.eye(3))}, r"shape \(3, 3\).*2 weights"),
        ({"prior": pf.Normal(sd=[1, 2, 3])}, r"shape \(3,\).*2 weights"),
        ({"prior": pf.Normal(sd=[1, 0])}, "x has 0"),
        ({"prior": pf.Normal(sd={"x": 1})}, "leaves out 'Intercept'"),
        ({"prior": pf.Normal({"z": 1}, sd=1)}, "'z', which is not a term"),
    ],
)
def test_bad_options_are_named(line, options, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit("y ~ x", line, **options)
