"""Files of format version 1, which every later release must read."""

import json

import numpy as np
import pytest

import plumbfit as pf
from plumbfit.saving import netcdf
from tests.saving import cases
from tests.saving.version_1.make import FOLDER, NAMES, numbers


@pytest.mark.parametrize("name", NAMES)
def test_it_gives_the_numbers_that_it_was_saved_with(name):
    found = numbers(pf.load(FOLDER / f"{name}.nc"))
    expected = json.loads((FOLDER / f"{name}.json").read_text())
    assert found["terms"] == expected["terms"]
    # A later release may summarise the same 200 draws in a better way, within Monte Carlo error.
    sds = 2 / np.sqrt(200) if name in cases.SAMPLED else 1e-6
    for key in ("mean", "sd"):
        np.testing.assert_array_less(
            np.abs(np.subtract(found[key], expected[key])) / expected["sd"], sds
        )
    bands = expected["predicted"]
    sd = np.subtract(bands["upper"], bands["lower"]) / 4
    for key, values in bands.items():
        np.testing.assert_array_less(np.abs(np.subtract(found["predicted"][key], values)) / sd, sds)


@pytest.mark.parametrize("name", NAMES)
def test_saved_again_it_holds_the_same_under_the_new_version(name, tmp_path):
    pf.load(FOLDER / f"{name}.nc").save(tmp_path / "again.nc")
    (_, old_variables), (new, new_variables) = (
        netcdf.read(path) for path in (FOLDER / f"{name}.nc", tmp_path / "again.nc")
    )
    assert new["format_version"] == 4
    for key, old in old_variables.items():
        renamed = key.replace("prior_level", "prior_intercept")
        if key.startswith("gamma_"):
            (renamed,) = (x for x in new_variables if x.endswith(key.replace("gamma", "_prior")))
        np.testing.assert_array_equal(new_variables[renamed].values, old.values)
    assert numbers(pf.load(tmp_path / "again.nc")) == numbers(pf.load(FOLDER / f"{name}.nc"))


@pytest.mark.parametrize("name", [*cases.EXACT, *cases.SAMPLED])
def test_it_gains_the_options_that_it_was_fitted_with(name):
    ours = pf.load(FOLDER / f"{name}.nc").problem.options
    if name == "scaled":
        np.testing.assert_allclose(ours.prior.mean, 1)
        np.testing.assert_allclose(ours.prior.cov, 100 * np.eye(6), atol=1e-9)
    else:
        assert ours.as_text() == cases.fitted(name).problem.options.as_text()


@pytest.mark.parametrize("name", ["powers", "levels", "dates", "scatter"])
def test_an_update_scales_its_default_prior_again(name):
    """Without its rows, a file with error bars has only their weighted summary to scale it from."""
    more = cases.table(seed=1).eval("y = 1000 * y").eval("err = 1000 * err")
    ours, expected = (
        fit.update(more) for fit in (pf.load(FOLDER / f"{name}.nc"), cases.fitted(name))
    )
    table = expected.summary()[: len(expected.terms)]
    assert (abs(ours.mean.values - table["mean"]) < 1e-3 * table["sd"]).all()
    assert ours.summary()["sd"].values == pytest.approx(expected.summary()["sd"].values, rel=1e-3)


def test_a_sum_of_truths_is_still_the_or_that_was_fitted(tmp_path):
    """`y ~ I((x > 2) + (x > 4))` under a flat prior, at x = 1 … 6."""
    y = np.array([0.1, -0.1, 5.1, 4.9, 10.1, 9.9])
    pf.load(FOLDER / "truths.nc").save(tmp_path / "again.nc")
    for path in (FOLDER / "truths.nc", tmp_path / "again.nc"):
        found = pf.load(path).predict({"x": [1.0, 3.0, 6.0]})["mean"].values
        assert found == pytest.approx([y[:2].mean(), y[2:].mean(), y[2:].mean()], abs=1e-12)


@pytest.mark.parametrize("name", cases.EXACT)
def test_its_basis_is_still_the_one_that_its_summary_is_of(name):
    assert pf.load(FOLDER / f"{name}.nc").with_rows(cases.table()).problem.has_all_rows
