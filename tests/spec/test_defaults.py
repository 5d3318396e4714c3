"""With no options, the answer is the one that a careful user would get by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plumbfit as pf


def assert_classical(fit, x, y):
    """Least squares on standardised columns, where NumPy keeps its digits."""
    n, d = len(y), x.shape[1] + 1
    phi = np.column_stack([np.ones(n), (x - x.mean(0)) / x.std(0)])
    back = np.diag(np.r_[1, 1 / x.std(0)])
    back[0, 1:] = -x.mean(0) / x.std(0)
    v, (rss,), *_ = np.linalg.lstsq(phi, y)
    se = np.sqrt(rss / (n - d) * np.diag(back @ np.linalg.inv(phi.T @ phi) @ back.T))
    table = fit.summary()[:d]
    assert np.abs((table["mean"] - back @ v) / se).max() < 0.02
    width = (table["upper"] - table["lower"]).values
    assert width == pytest.approx(2 * stats.t.ppf(0.975, n - d) * se, rel=0.03)


@pytest.mark.parametrize("seed", range(25))
def test_least_squares_whatever_the_units(seed):
    rng = np.random.default_rng(seed)
    d = rng.integers(1, 7)
    n = d + 1 + rng.choice([8, 9, 30, 500])
    z = rng.normal(size=(n, d))
    y = z @ rng.normal(size=d) * rng.choice([0, 1, 1e3]) + rng.normal(size=n)
    x = (z + rng.choice([0, 1e4], d)) * 10.0 ** rng.uniform(-8, 8, d)
    y = (y + rng.choice([0, 1e6])) * 10.0 ** rng.uniform(-9, 9)
    rows = pd.DataFrame(x).add_prefix("x").assign(y=y)
    assert_classical(pf.fit("y ~ " + " + ".join(rows.columns[:-1]), rows), x, y)


def test_least_squares_on_longley(shared_data):
    rows = pd.read_csv(shared_data / "nist/Longley.csv")
    fit = pf.fit("y ~ " + " + ".join(rows.columns[1:]), rows)
    assert_classical(fit, rows.values[:, 1:].astype(float), rows.y.values.astype(float))


def test_a_perfect_fit():
    x = np.arange(12.0)
    table = pf.fit("y ~ x", {"x": x, "y": 1 + 2 * x}).summary()
    assert table["mean"].values[:2] == pytest.approx([1, 2], abs=1e-12)
    assert 0 < table.loc["sigma", "upper"] < 1e-12


@pytest.mark.parametrize("value", [0.0, 7.0])
@pytest.mark.parametrize("n", [1, 2, 20])
def test_a_constant_response(value, n):
    fit = pf.fit("y ~ x", {"x": np.arange(n) + 1.0, "y": np.full(n, value)})
    assert fit.mean.values == pytest.approx([value, 0], abs=1e-9)


def test_collinear_columns_share_their_weight():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    rows = {"x": x, "twice": 2 * x, "y": 3 * x + 0.1 * rng.normal(size=200)}
    fit = pf.fit("y ~ x + twice", rows)
    assert (fit.problem.prior.kind, "collinear" in fit.problem.prior.reason) == ("weak", True)
    assert fit.mean.values[1] == pytest.approx(2 * fit.mean.values[2])
    alone = pf.fit("y ~ x", rows).predict(rows)
    assert (abs(fit.predict(rows)["mean"] - alone["mean"]) < 0.01 * alone.curve_sd).all()


def test_wide_data_are_free_of_units():
    rng = np.random.default_rng(0)
    phi = np.column_stack([np.ones(10), rng.normal(size=(10, 25))])
    y, units = phi[:, 1:6].sum(1) + 100, np.r_[1, 10.0 ** rng.uniform(-5, 5, 25)]
    plain, scaled = pf.fit(phi, y), pf.fit(phi * units, y * 1e6)
    assert scaled.summary().values[:26] * units[:, None] == pytest.approx(
        plain.summary().values[:26] * 1e6, rel=1e-6
    )
    assert scaled.log_evidence == pytest.approx(plain.log_evidence - 10 * np.log(1e6), abs=1e-7)
