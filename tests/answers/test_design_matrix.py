import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from numpy.testing import assert_allclose

import plumbfit as pf


def cubic():
    x = np.linspace(10, 20, 30)
    y = np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 30)
    return pf.fit("y ~ powers(x, 3)", pd.DataFrame({"x": x, "y": y})), x


def test_the_columns_are_those_that_the_formula_names():
    fit, x = cubic()
    assert_allclose(fit.design_matrix(), np.vander(x, 4, increasing=True))
    new = pd.DataFrame({"x": [2.0, 30.0]}, index=["a", "b"])
    phi = fit.design_matrix(new)
    assert_allclose(phi.sel(obs="a"), [1, 2, 4, 8])
    assert tuple(phi["term"].values) == fit.terms
    xr.testing.assert_allclose(phi @ fit.mean, fit.predict(new)["mean"])


def test_a_grid_gives_a_row_for_each_point():
    grid = xr.Dataset({"x": (("row", "column"), np.arange(6.0).reshape(2, 3))})
    assert_allclose(cubic()[0].design_matrix(grid)[:, 1], np.arange(6), atol=1e-9)


def test_changing_the_matrix_leaves_the_fit_alone():
    fit = pf.fit(np.eye(3), np.ones(3), sigma=1.0)
    fit.design_matrix().values[:] = 7
    assert_allclose(fit.design_matrix(), np.eye(3))


def test_pymc_takes_it_as_data():
    fit, _ = cubic()
    with pm.Model():
        phi = pm.Data("phi", fit.design_matrix())
        pm.set_data({"phi": fit.design_matrix({"x": [2.0]})})
    assert_allclose(phi.get_value(), [[1, 2, 4, 8]])


def test_small_powers_keep_their_digits_also_after_loading(tmp_path):
    x = np.geomspace(1e-3, 1e3, 30)
    data = {"x": x, "y": np.log(x), "err": np.full(30, 0.1)}
    fit = pf.fit("y ~ powers(x, 6)", data, sigma="err", errors="scatter")
    fit.save(tmp_path / "fit.nc")
    for one in (fit, pf.load(tmp_path / "fit.nc")):
        assert_allclose(one.design_matrix(), x[:, None] ** np.arange(7), rtol=1e-14)
        assert_allclose(one.design_matrix([1e-4]), [1e-4 ** np.arange(7)], rtol=1e-14)
