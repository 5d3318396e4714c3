"""Reading equations, and formulas with unknowns."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import plumbfit as pf
from tests.analytic.nonlinear.cases import DECAY, TAU, decay


@pytest.mark.parametrize(
    "spelling",
    [
        "y=a*np.exp(-t/tau)+c",
        "y = exp(-t / tau) * a + c",
        "y = a / exp(t / tau) + c",
        "y = (2 * a * exp(1) ^ (-t / tau) + c + c) / 2",
        "`y` = a * exp(-`t` * tau ** -1) - -c",
    ],
)
def test_spellings_of_one_curve_agree(spelling):
    expected = pf.fit(DECAY, decay(), unknown=TAU).summary()
    assert_allclose(pf.fit(spelling, decay(), unknown=TAU).summary(), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("formula", "unknown", "value"),
    [
        ("y ~ t + fourier(t, {}, 2)", "P", 7.0),
        ("y ~ rbf(t, 4, width={})", "w", 2.5),
        ("y ~ t + np.maximum(t - {}, 0)", "c", 3.1),
        ("y ~ 0 + C(g) + C(g):exp(-t / {})", "tau", 2.0),
    ],
)
def test_an_unknown_in_a_narrow_range_is_that_number(formula, unknown, value):
    rows, given = decay().assign(g=["a", "b"] * 20), {"prior": pf.Normal(0, sd=10), "sigma": 0.2}
    linear = pf.fit(formula.format(value), rows, **given)
    curve = pf.fit(
        formula.format(unknown), rows, unknown={unknown: (value - 1e-6, value + 1e-6)}, **given
    )
    assert_allclose(curve.summary()[:-1], linear.summary(), atol=1e-5)
    assert_allclose(curve.predict(rows[:3])["upper"], linear.predict(rows[:3])["upper"], atol=1e-5)


def test_a_variable_of_the_callers_does_not_stand_in_for_a_parameter():
    a, c, tau = 100.0, 100.0, 100.0  # noqa: F841
    assert pf.fit(DECAY, decay(), unknown=TAU).terms == ("a", "c")
    with pytest.raises(pf.InputError, match="'tau' does not enter the equation linearly"):
        pf.fit(DECAY, decay())


def test_a_negative_number_may_be_the_base_of_a_power():
    rows = decay().assign(y=lambda d: 4 * d.t + d.err)
    fit = pf.fit("y = a * t * k ** floor(n)", rows, unknown={"k": -2, "n": (2.1, 2.9)})
    assert fit.ml["a"] == pytest.approx(1, abs=0.02)


def test_the_constants_that_a_formula_took_are_printed():
    shift = 0.25  # noqa: F841
    assert "shift = 0.25" in str(pf.fit("y ~ exp(-(t + shift) / tau)", decay(), unknown=TAU))


def test_a_function_of_ones_own_may_take_only_scalars_as_parameters():
    def relaxed(t, tau):
        return np.array([math.exp(-each / tau) for each in t])

    fit = pf.fit("y = a * relaxed(t, tau) + c", decay(), unknown=TAU)
    assert_allclose(fit.summary(), pf.fit(DECAY, decay(), unknown=TAU).summary(), rtol=1e-6)


def test_a_function_that_mixes_rows_is_refused():
    def centred(t, tau):
        return np.exp(-t / tau) - np.exp(-t / tau).mean()

    with pytest.raises(pf.InputError, match="other rows"):
        pf.fit("y = a * centred(t, tau) + c", decay(), unknown=TAU)


@pytest.mark.parametrize(
    ("model", "unknown", "message"),
    [
        ("y = a * b * t", None, "'b' does not enter the equation linearly"),
        ("y = a exp(t)", None, "with every \\* written out"),
        (DECAY, {"tua": (1, 2)}, "Did you mean 'tau'"),
        (DECAY, {"tau": (2, 1)}, "two finite numbers"),
        (DECAY, {"tau": (1, np.inf)}, "two finite numbers"),
        (DECAY, {"tau": pf.Jeffreys()}, "gives no range to search"),
        (DECAY, [1, 2], "a range for each name"),
        ("y = a * sqrt(-t - tau)", TAU, "not finite at every row"),
        ("y ~ bs(t - c, df=4)", {"c": (0, 1)}, "cannot stand where it does"),
        ("y = a * sin(t / P)", {"P": (1e-9, 1)}, "narrower range"),
    ],
)
def test_mistakes_are_named(model, unknown, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(model, decay(), unknown=unknown)


def test_too_few_rows_for_the_noise_are_refused():
    with pytest.raises(pf.InputError, match="could pass through all 3 rows"):
        pf.fit(DECAY, decay()[:3], unknown=TAU)
