"""`fit.with_draws` takes draws of that fit, however they reach it, and of no other."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import plumbfit as pf
from plumbfit.draws import as_dataset
from plumbfit.verdict.origin import STAMP
from tests.sampled.helpers import PRIOR_SD, SCALE, StudentLine, table

DATA = pd.DataFrame(table())
FORMULA = "y ~ powers(x, 2)"


@pytest.fixture(scope="module")
def fit():
    return pf.fit(FORMULA, DATA, nu=4)


@pytest.fixture(scope="module")
def draws(fit):
    return fit.sample(seed=1)


def mean_of(draws):
    return draws["posterior"]["w"].mean(("chain", "draw")).to_numpy()


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (DATA.assign(y=DATA["y"] + 0.01 * (DATA.index == 3)), {}),
        (DATA.assign(x=DATA["x"] + 10), {}),
        (DATA[1:], {}),
        (DATA, {"prior": "flat"}),
        (DATA, {"prior": "shrink"}),
        (DATA, {"sigma": pf.HalfNormal(100)}),
        (DATA, {"sigma": 0.4}),
        (DATA, {"sigma": "err", "errors": "relative"}),
        (DATA, {"nu": 4.1}),
        (DATA, {"nu": pf.Gamma(2, 0.1)}),
        (DATA, {"log_sigma": "x"}),
    ],
)
def test_draws_of_another_fit_are_refused_however_slight_the_difference(draws, data, options):
    other = pf.fit(FORMULA, data, **{"nu": 4} | options)
    with pytest.raises(pf.InputError, match=r"another fit.*fit\.sample\(\)"):
        other.with_draws(draws)


def test_draws_of_an_exact_fit_and_of_an_earlier_batch_are_refused(fit, draws):
    with pytest.raises(pf.InputError, match="another fit"):
        fit.with_draws(pf.fit(FORMULA, DATA).sample(seed=1))
    with pytest.raises(pf.InputError, match="another fit"):
        fit.update(DATA[:1]).with_draws(draws)


def test_a_fits_own_draws_are_taken_reloaded_thinned_or_with_the_rows_reordered(draws, tmp_path):
    draws.to_netcdf(tmp_path / "draws.nc")
    again = pf.fit(FORMULA, DATA[::-1], nu=4)
    for own in (xr.load_datatree(tmp_path / "draws.nc"), draws.isel(draw=slice(5, 20, 3))):
        np.testing.assert_allclose(again.with_draws(own).mean, mean_of(own))


def test_the_draws_of_a_saved_fit_are_still_known_as_its_own(fit, draws, tmp_path):
    fit.with_draws(draws).save(tmp_path / "fit.nc")
    kept = pf.load(tmp_path / "fit.nc").own_draws
    np.testing.assert_allclose(fit.with_draws(kept).mean, mean_of(draws))
    with pytest.raises(pf.InputError, match="another fit"):
        pf.fit(FORMULA, DATA, nu=4.1).with_draws(kept)


@pytest.mark.parametrize("noise", [0.0, 1.0], ids=["perfect", "offset"])
def test_rounding_alone_does_not_make_another_fit(noise):
    data = DATA.assign(y=1e11 + 2 * DATA["x"] + noise * DATA["z"])
    draws = pf.fit(FORMULA, data, nu=4).sample(50, seed=1, warn=False)
    again = pf.fit(FORMULA, data.sample(frac=1, random_state=0), nu=4)
    np.testing.assert_allclose(again.with_draws(draws).mean[0], mean_of(draws)[0])


def test_draws_from_elsewhere_are_taken_only_if_they_are_right():
    line = StudentLine()
    theirs = xr.DataTree.from_dict({"posterior": as_dataset(line.fit.problem, line.draws(0))})
    np.testing.assert_allclose(line.fit.with_draws(theirs).mean, mean_of(theirs))
    assert STAMP not in theirs["posterior"].attrs
    options = {"sigma": SCALE, "nu": 3.0, "prior": pf.Normal(0, sd=PRIOR_SD)}
    for change in ({"sigma": 1.3 * SCALE}, {"nu": 30}, {"prior": pf.Normal(0, sd=0.7)}):
        with pytest.raises(pf.InputError, match="not draws of this fit's posterior"):
            pf.fit("y ~ x", line.data, **options | change).with_draws(theirs)
