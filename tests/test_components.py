"""The contract that every component keeps: each feature works, and agrees with the others.

The toy in `tests/toy` is known to nothing but its own three files.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import plumbfit as pf
import tests.toy.analytic
import tests.toy.models  # noqa: F401
from plumbfit.spec import Unknown
from tests.toy.spec import Power

TOY = Power(Unknown(pf.LogNormal(0, 0.4)))
COV = 0.05 * (np.eye(30) + 0.5 ** np.abs(np.subtract.outer(np.arange(30), np.arange(30))))
# The keywords, and the rows that they add to a summary.
COMPONENTS = {
    "toy": (
        {"sigma": "err", "errors": "relative", "components": [TOY]},
        ["sigma", "beta", "exponent"],
    ),
    "scatter": ({"sigma": "err", "errors": "scatter"}, ["sigma", "beta"]),
    "correlated": ({"correlated": "x"}, ["sigma", "beta", "length", "share"]),
    "cov": ({"cov": COV, "errors": "scatter"}, ["sigma", "beta"]),
    "x_sigma": ({"x_sigma": {"x": "err"}}, ["sigma", "beta", "x_sd"]),
    "student": ({"nu": pf.Gamma(2, 0.1)}, ["sigma", "beta", "nu"]),
    "log_sigma": ({"log_sigma": "x"}, ["gamma[Intercept]", "gamma[x]"]),
    "ard": ({"prior": "ard"}, ["sigma", "alpha[x]", "beta"]),
}
PRIOR = pf.Normal(0, sd=10)


def table(n=30):
    rng = np.random.default_rng(0)
    x, err = np.sort(rng.uniform(0, 5, n)), rng.lognormal(-1, 0.5, n)
    return pd.DataFrame({"x": x, "y": 1 + 2 * x + rng.normal(0, np.hypot(err, 0.3)), "err": err})


@cache
def fitted(name):
    return pf.fit("y ~ x", table(), **{"prior": PRIOR, **COMPONENTS[name][0]})


@cache
def sampled(name, form="fast"):
    return fitted(name).sample(seed=1, form=form, warn=False)


@pytest.fixture(params=COMPONENTS)
def name(request):
    return request.param


def test_summary(name):
    summary = fitted(name).summary()
    assert list(summary.index) == ["Intercept", "x", *COMPONENTS[name][1]]
    assert (summary["lower"] < summary["upper"]).all()
    assert abs(summary.loc["x", "mean"] - 2) < 4 * summary.loc["x", "sd"]
    assert all(label in str(fitted(name)) for label in summary.index)


def test_bands_hold_what_they_claim(name):
    fit, new = fitted(name), table().iloc[::7].assign(x=lambda d: d.x + 0.1)
    sigma = 0.2 if name == "cov" else None
    band, curves = fit.predict(new, sigma), fit.curves(new, 4000, seed=0)
    assert_allclose(fit.exceedance(band["upper"].values, new, sigma), 0.025, atol=1e-4)
    below = (curves < band["curve_lower"]).mean("draw")
    assert np.abs(below - 0.025).max() < 4.5 * np.sqrt(0.025 * 0.975 / 4000)


def test_leave_one_out_matches_a_refit(name):
    fit, folds = fitted(name), np.arange(30) == 11
    loo, refit = fit.loo(), fit.kfold(folds)
    assert loo.method == ("exact" if fit.exact else "PSIS")
    # Draws give the density of an ordinary row to about 2%.
    assert loo.elpd_i[11] == pytest.approx(refit.elpd_i[11].item(), abs=1e-3 if fit.exact else 0.08)


@pytest.mark.parametrize("form", ["fast", "textbook"])
def test_nuts_passes_the_verdict(name, form):
    verdict = fitted(name).verify(sampled(name, form))
    assert verdict.status == "pass", verdict


def test_wrong_draws_fail(name):
    draws = {key: x.values for key, x in sampled(name)["posterior"].items()}
    shifted = draws | {"w": draws["w"] + [0, 0.3 * fitted(name).summary().loc["x", "sd"]]}
    names = {key: key for key in draws}
    assert fitted(name).verify(shifted, names=names).status == "fail"


def test_report(name, tmp_path):
    page = fitted(name).report(tmp_path / "report.html", sampled(name)).read_text(encoding="utf-8")
    assert all(label in page for label in COMPONENTS[name][1])
    assert "Not drawn." not in page


def test_saving(name, tmp_path):
    fit = fitted(name)
    fit.save(tmp_path / "fit.nc")
    loaded = pf.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    assert loaded.predict(table()).identical(fit.predict(table()))
    assert (
        loaded if fit.problem.needs_rows else loaded.with_rows(table())
    ).source() == fit.source()


def test_a_file_with_an_unknown_component_says_so(tmp_path, monkeypatch):
    fitted("toy").save(tmp_path / "fit.nc")
    monkeypatch.delitem(pf.spec.components.COMPONENTS, "Power")
    with pytest.raises(pf.InputError, match="'Power': import the module that defines it"):
        pf.load(tmp_path / "fit.nc")


def test_two_components_may_not_claim_one_parameter():
    with pytest.raises(pf.InputError, match="Power cannot be combined with Power"):
        pf.fit("y ~ x", table(), sigma="err", components=[TOY, TOY])
