"""Changing one's own arrays after a fit never changes the fit's answers."""

import pickle

import numpy as np
import pandas as pd
import pytest

import plumbfit as pf

N, D = 96_000, 11


@pytest.fixture
def arrays():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(N, D))
    return x, x.sum(axis=1) + rng.normal(size=N)


def least_squares_elpd(x, y):
    """The leverage identity, with σ taken as known: N is large."""
    q = np.linalg.qr(x)[0]
    slack, e = 1 - (q**2).sum(axis=1), y - q @ (q.T @ y)
    variance = e @ e / (len(y) - x.shape[1]) / slack
    return -0.5 * np.sum((e / slack) ** 2 / variance + np.log(2 * np.pi * variance))


def fit_as(form, x, y):
    """Each shares the memory of x."""
    if form == "array":
        return pf.fit(x, y)
    if form == "labelled":
        return pf.fit(pd.DataFrame(x, copy=False), y)
    return pf.fit("y ~ 0 + .", {f"x{j}": x[:, j] for j in range(D)} | {"y": y})


def double(x):
    x *= 2


def one_cell(x):
    x[5, 3] += 0.01


def swap(x):
    x[[0, 1]] = x[[1, 0]]


@pytest.mark.parametrize("change", [double, one_cell, swap])
@pytest.mark.parametrize("form", ["array", "labelled", "dict"])
def test_a_change_in_place_is_noticed_or_harmless(arrays, form, change):
    x, y = arrays
    expected, fit, old = least_squares_elpd(x, y), fit_as(form, x, y), x.copy()
    change(x)
    try:
        elpd = fit.loo().elpd
    except pf.InputError as error:
        if "changed in place" not in str(error):
            raise
        rows = ({f"x{j}": old[:, j] for j in range(D)} | {"y": y},) if form == "dict" else (old, y)
        elpd = fit.with_rows(*rows).loo().elpd
    assert elpd == pytest.approx(expected, abs=2)


def test_a_changed_matrix_is_refused_but_the_fit_is_not_lost(arrays, tmp_path):
    x, y = arrays
    fit, mean = pf.fit(x, y), np.linalg.lstsq(x, y)[0]
    one_cell(x)
    for use in (pf.Fit.predict, pf.Fit.kfold, pf.Fit.diagnose):
        with pytest.raises(pf.InputError, match="changed in place"):
            use(pickle.loads(pickle.dumps(fit)))
    fit.save(tmp_path / "fit.nc")
    assert pf.load(tmp_path / "fit.nc").mean.values == pytest.approx(mean, abs=1e-6)


def test_rows_that_were_read_once_are_the_fits_own(arrays):
    x, y = arrays
    fit = pf.fit(x, y)
    before = fit.predict()["mean"]
    double(x)
    assert fit.predict()["mean"].equals(before)


def test_rows_that_a_model_needs_are_saved_as_they_were_fitted(arrays, tmp_path):
    x, y = arrays
    old, fit = x.copy(), pf.fit(x, y, sigma=np.full(N, 0.5), errors="scatter", beta=1.0)
    double(x)
    fit.save(tmp_path / "fit.nc")
    assert np.array_equal(pf.load(tmp_path / "fit.nc").problem.rows.phi, old)


def test_one_array_can_be_filled_again_for_each_update(arrays):
    x, y = arrays
    buffer, later = x.copy(), x[::-1] ** 2
    fit = pf.fit(buffer, y, prior="flat")
    buffer[:] = later
    expected = np.linalg.lstsq(np.vstack([x, later]), np.r_[y, y])[0]
    assert fit.update(buffer, y).mean.values == pytest.approx(expected)
