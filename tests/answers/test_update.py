import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plumbfit as pf
from plumbfit.analytic import solve
from plumbfit.design.inputs import observe
from plumbfit.design.merging import merge_rows
from plumbfit.design.rows import Rows
from plumbfit.spec import Options, Problem
from tests.saving import cases

OPTIONS = [
    {},
    {"prior": "shrink", "sigma": "err"},
    {"sigma": "err", "errors": "relative"},
    {"sigma": "err", "errors": "scatter"},
    {"prior": "flat", "sigma": pf.Jeffreys()},
    {"alpha": pf.Gamma(2, 1), "beta": pf.Gamma(2, 1)},
    {"prior": pf.Normal(0, sd=5), "sigma": "err"},
    {"alpha": 0.1, "sigma": "err", "errors": "relative", "beta": pf.Gamma(2, 1)},
    {"alpha": 0.1, "sigma": "err", "errors": "scatter", "beta": pf.Gamma(2, 1)},
]


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("seed", range(4))
def test_any_split_and_order_equals_one_fit(options, seed):
    """Odd seeds sort by x, so that later rows lie outside the range of the first."""
    rng, data = np.random.default_rng(seed), cases.table(60, seed)
    mixed = data.sort_values("x") if seed % 2 else data.sample(frac=1, random_state=seed)
    cuts = [0, *np.sort(rng.choice(np.arange(15, 60), 3, replace=False)), 60]
    first, *later = (mixed.iloc[a:b] for a, b in itertools.pairwise(cuts))
    fit = pf.fit("y ~ powers(x, 3) + z", first, **options)
    for part in later:
        fit = fit.update(part)
    whole = pf.fit("y ~ powers(x, 3) + z", data, **options)
    assert fit.n == 60
    np.testing.assert_allclose(fit.summary(), whole.summary(), rtol=1e-6)
    if "flat" not in options.values():
        assert fit.log_evidence == pytest.approx(whole.log_evidence, abs=1e-7)
    at_rows = whole.predict(mixed)["mean"]
    np.testing.assert_allclose(fit.predict()["mean"], at_rows, rtol=1e-7)


@pytest.mark.parametrize("name", cases.EXACT)
def test_the_first_fits_basis_is_kept_and_a_default_prior_is_scaled_again(name):
    data = cases.table(60)
    first, options = cases.fitted(name, data[:30]), (cases.EXACT[name][1]).copy()
    options.pop("date_unit", None)
    expected = solve(Problem.of(observe(first.problem.design, data), Options(**options)))
    updated = first.update(data[30:])
    assert (first.n, updated.n) == (30, 60)
    np.testing.assert_allclose(updated.posterior.mean, expected.mean, rtol=1e-6, atol=1e-9)


def test_arrays_with_error_bars_a_row_at_a_time():
    rng = np.random.default_rng(0)
    phi, y, err = rng.normal(size=(6, 4)), rng.normal(size=6), rng.uniform(0.5, 2, 6)
    fit = pf.fit(phi[:1], y[:1], alpha=2, sigma=err[:1])
    for i in range(1, 6):
        fit = fit.update(phi[i : i + 1], y[i : i + 1], sigma=err[i : i + 1])
    cov = np.linalg.inv(2 * np.eye(4) + (phi.T / err**2) @ phi)
    np.testing.assert_allclose(fit.cov, cov)
    np.testing.assert_allclose(fit.mean, cov @ phi.T @ (y / err**2))
    marginal = stats.multivariate_normal(cov=phi @ phi.T / 2 + np.diag(err**2))
    assert fit.log_evidence == pytest.approx(marginal.logpdf(y))


def test_a_loaded_fit_updates_without_its_rows(tmp_path):
    data = cases.table()
    first = cases.fitted("levels", data[:25])
    first.save(tmp_path / "fit.nc")
    updated = pf.load(tmp_path / "fit.nc").update(data[25:])
    np.testing.assert_allclose(updated.summary(), first.update(data[25:]).summary())
    assert updated.problem.rows is None
    assert updated.with_rows(data).predict().sizes["obs"] == 40


def test_rows_left_out_are_counted_across_updates(line):
    gap = {"x": [1.0, np.nan], "y": [3.0, 4.0]}
    fit = pf.fit("y ~ x", line).update(gap).update(gap)
    assert (fit.n, fit.left_out) == (8, 2)
    assert fit.problem.rows.frame.index.is_unique


def test_mistakes_are_named(line):
    phi = np.vander(line["x"], 2)
    table, arrays = pf.fit("y ~ x", line), pf.fit(phi, line["y"], sigma=line["err"])
    for call, message in [
        (lambda: table.update(line, line["y"]), "one table"),
        (lambda: table.update(line, sigma="err"), "made without any"),
        (lambda: table.update({"x": [1.0]}), "'y'"),
        (lambda: arrays.update(phi), "both Φ and y"),
        (lambda: arrays.update(phi, line["y"]), "sigma="),
        (lambda: arrays.update(phi[:, :1], line["y"], sigma=1.0), "columns"),
    ]:
        with pytest.raises(pf.InputError, match=message):
            call()


@pytest.mark.parametrize("offset", [0, 1e9])
def test_with_rows_takes_only_the_fitted_rows(offset):
    data = cases.table(2000).eval(f"y = y + {offset}")
    fit = pf.fit("y ~ powers(x, 2) + g", data, sigma="err")
    assert fit.with_rows(data[::-1]).problem.rows.y[0] == data["y"].iloc[-1]
    with pytest.raises(pf.InputError, match="1,999 of them"):
        fit.with_rows(data[1:])
    for column in ("x", "y", "err"):
        changed = data.copy()
        changed.loc[7, column] += 0.5
        with pytest.raises(pf.InputError, match="values differ"):
            fit.with_rows(changed)


def test_with_rows_on_a_perfect_fit():
    data = pd.DataFrame({"x": np.arange(50.0), "y": 0.1 * np.arange(50.0) + 3})
    assert pf.fit("y ~ x", data).with_rows(data[::-1]).n == 50


@pytest.mark.parametrize("seed", range(30))
def test_with_rows_takes_the_fitted_rows_however_ill_conditioned(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.choice([3, 30, 20_000]), rng.integers(1, 14)
    phi = np.vander(rng.uniform(1, 3, n), d) * 10.0 ** rng.integers(-8, 8, d)
    phi = np.hstack([phi, phi[:, : seed % 2]])
    y = phi @ rng.normal(size=phi.shape[1]) + rng.choice([0, 1e-9, 1]) * rng.normal(size=n)
    order = rng.permutation(n)
    fit = pf.fit(phi[:2], y[:2], alpha=1, beta=1).update(phi[2:], y[2:])
    assert fit.with_rows(phi[order], y[order]).problem.rows.y[0] == y[order[0]]


def test_a_sample_of_rows_stays_fair_and_bounded():
    def rows(n, y):
        return Rows(phi=np.ones((n, 1)), y=np.full(n, y))

    merged = merge_rows(rows(1000, 0.0), 90_000, rows(1000, 1.0), 10_000)
    assert (len(merged), merged.y.mean()) == (1000, 0.1)


def test_a_fit_pickles():
    fit = cases.fitted("bumps")
    summary = fit.summary()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).summary(), summary)


def wave(low, high):
    x = np.linspace(low, high, 200)
    return pd.DataFrame(
        {"x": x, "y": np.sin(x / 12) + np.random.default_rng(0).normal(0, 0.05, 200)}
    )


@pytest.mark.parametrize(
    "term",
    [
        *("rbf(x, 8)", "sigmoids(x, count=8)", "rbf(scale(x), 8)", "cr(x, df=5)", "cc(x, df=5)"),
        "bs(x, df=5, extrapolation='extend')",
        "cr(x, df=8, lower_bound=0, upper_bound=100)",
    ],
)
def test_rows_beyond_a_local_basis_are_refused(term):
    fit = pf.fit(f"y ~ {term}", wave(0, 20))
    assert fit.update(wave(0, 21)).n == 400
    with pytest.raises(pf.InputError, match="lower_bound= and an upper_bound="):
        fit.update(wave(20, 100))
    assert fit.score(wave(20, 100)).n == 200


@pytest.mark.parametrize("call", ["rbf(x, 8", "sigmoids(x, 8", "bs(x, knots=[20, 40, 60, 80]"])
def test_bounds_given_at_the_start_are_the_way_out(call):
    first = pf.fit(f"y ~ {call}, lower_bound=0, upper_bound=100)", wave(0, 20))
    whole = pf.fit(f"y ~ {call})", pd.concat([wave(0, 20), wave(20, 100)]))
    updated = first.update(wave(20, 100))
    np.testing.assert_allclose(updated.summary().values, whole.summary(), rtol=1e-6)
    assert updated.predict({"x": [94.0]})["mean"].item() == pytest.approx(np.sin(94 / 12), abs=0.05)


def test_a_column_that_stops_being_constant_stops_being_the_intercept():
    x = np.r_[5.0, 5, 5, np.arange(10.0)]
    phi, y = np.column_stack([x, x**0]), 500 + x + np.random.default_rng(0).normal(size=13)
    updated = pf.fit(phi[:3], y[:3], prior="shrink").update(phi[3:], y[3:])
    assert updated.log_evidence == pytest.approx(pf.fit(phi, y, prior="shrink").log_evidence)
