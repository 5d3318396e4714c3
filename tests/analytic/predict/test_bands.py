"""The shortcuts for many points give the bands of the full mixture."""

import numpy as np
import pytest

import plumbfit as pf
from plumbfit.analytic.predict.bands import tails
from plumbfit.analytic.predict.proportional import ProportionalBands
from plumbfit.analytic.predict.thinning import thinned
from plumbfit.design.rows import Points

BOTH = {"alpha": pf.Gamma(2, 1), "beta": pf.Gamma(2, 1)}
MODELS = {
    "default": {},
    "flat": {"prior": "flat", "sigma": pf.Jeffreys()},
    "both": BOTH,
    "shrink": {"prior": "shrink"},
    "relative": {"errors": "relative"},
    "scatter": {"errors": "scatter"},
}


def fitted(n, options, rng):
    phi = np.column_stack([np.ones(n), rng.normal(size=(n, 3)) * [0.1, 1, 10]])
    y = phi @ rng.normal(size=4) + rng.normal(size=n)
    bars = {"sigma": rng.uniform(0.3, 1, n)} if "errors" in options else {}
    return pf.fit(phi, y, **options, **bars)


@pytest.mark.parametrize("options", MODELS.values(), ids=MODELS)
@pytest.mark.parametrize("n", [6, 12, 500])
def test_many_points_agree_with_few(options, n):
    rng = np.random.default_rng(n)
    fit = fitted(n, options, rng)
    new = rng.standard_cauchy(size=(1500, 4)) * (rng.random((1500, 4)) < 0.7)
    new[0], new[1] = 0.0, np.nan
    sigma = np.exp(rng.normal(size=1500)) if "errors" in options else None
    many = fit.predict(new, sigma, prob=0.99).to_dataframe()[:150]
    few = fit.predict(new[:150], None if sigma is None else sigma[:150], 0.99).to_dataframe()
    assert many.iloc[1].drop("noise_sd").isna().all()
    for column in few:
        band = "curve_" * column.startswith("curve")
        width = few[f"{band}upper"] - few[f"{band}lower"]
        assert many[column].isna().equals(few[column].isna())
        assert np.isinf(many[column]).equals(np.isinf(few[column]))
        error = ((many[column] - few[column]).abs() / (width + 1e-100)).fillna(0)
        assert error.max() < 1e-7


def test_the_shortcuts_are_taken():
    rng = np.random.default_rng(0)
    points, ends = Points(phi=rng.normal(size=(1000, 4))), tails(0.95)
    assert ProportionalBands.of(fitted(100, {}, rng).posterior, points, ends)
    both = fitted(100, BOTH, rng).posterior
    assert ProportionalBands.of(both, points, ends) is None
    assert thinned(both, points, ends).size < both.size / 5
