import math
import tracemalloc

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plumbfit as pf
from plumbfit.design.inputs import observe, points


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 60
    return pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 2, n),
            "g": rng.choice(list("abc"), n),
            "k": rng.integers(3, size=n),
            "y": rng.normal(size=n),
        }
    )


def named(observed):
    return observed.design.design_matrix(observed.rows)


FORMULAIC = [
    "1",
    ".",
    ". - z + x:z",
    "x * g",
    "0 + g:x",
    "0 + g + C(k)",
    "g:C(k)",
    "g / x",
    "(x + z + g)**2",
    "2:x",
    "{x + z} + I(x > 0) + C(z > 1.5)",
    "C(k, contr.sum) * g",
    "C(g, Treatment('b'))",
    "C(g, contr.poly)",
    "C(g, levels=['c', 'b', 'a'])",
    "hashed(g, 4)",
    "bs(x, df=5) + g",
    "bs(x, df=5, include_intercept=True)",
    "cr(x, df=4, constraints='center')",
    "poly(x, 2):g",
    "scale(x) + center(z) + log(z) + np.sqrt(z)",
    "standardize(x):scale(log(z))",
    "Q('x') + I(g == 'a') + z.abs()",
]
OWN = ["powers(x, 4):g", "powers(scale(x), 3)", "fourier(x, 2, 2)", "rbf(x, 4)", "sigmoids(z, 3)"]


@pytest.mark.parametrize("right", FORMULAIC)
def test_columns_are_formulaics(data, right):
    ours, theirs = observe(f"y ~ {right}", data), formulaic.model_matrix(f"y ~ {right}", data).rhs
    assert ours.design.basis.terms == tuple(theirs.columns)
    assert_allclose(ours.rows.phi, theirs.to_numpy(float), rtol=1e-14)


@pytest.mark.parametrize("right", FORMULAIC + OWN)
def test_new_points_get_the_columns_of_the_fit(data, right):
    observed = observe(f"y ~ {right}", data)
    for rows in ([7], [50, 3, 3]):
        new = data.iloc[rows, ::-1].drop(columns="y")
        assert_allclose(points(observed.design, new).phi, observed.rows.phi[rows], atol=1e-14)


def test_elementary_functions_need_no_prefix_and_can_be_saved(data, tmp_path):
    formula = "y ~ 0 + sqrt(z) + sin(2 * pi * x)"
    expected = np.c_[np.sqrt(data.z), np.sin(2 * math.pi * data.x)]
    assert_allclose(observe(formula, data).rows.phi, expected)
    sqrt = math.sqrt  # noqa: F841
    (fit := pf.fit(formula, data)).save(tmp_path / "fit.nc")
    assert_allclose(pf.load(tmp_path / "fit.nc").predict(data)["mean"], expected @ fit.mean.values)
    sin, pi = np.negative, 3  # noqa: F841
    assert_allclose(observe(formula, data).rows.phi[:, 1], -6 * data.x)


def test_a_power_of_the_dot_crosses_the_other_columns(data):
    assert pf.fit("y ~ .^2", data[["y", "x", "z"]]).terms == ("Intercept", "x", "z", "x:z")


def test_the_named_design_matrix_keeps_every_digit_of_small_powers():
    x = np.geomspace(1e-3, 1e3, 30)
    table = {"x": x, "g": ["a", "b"] * 15, "y": np.log(x)}
    design, rows, *_ = observe("y ~ powers(x, 6) + g", table, log_sigma="~ powers(x, 2)")
    assert_allclose(design.design_matrix(rows)[:, :7], x[:, None] ** np.arange(7), rtol=1e-15)
    assert_allclose(design.design_matrix(rows, noise=True), x[:, None] ** [0, 1, 2], rtol=1e-15)
    new = design.design_matrix(points(design, {"x": [1e-4, 1.0], "g": ["b", None]}))
    assert_allclose(new, [[*1e-4 ** np.arange(7), 1], [np.nan] * 8], rtol=1e-15)


def test_the_four_bases():
    x = np.array([0.0, 1, 3, 4])
    data, z = {"x": x, "y": x}, (x[:, None] - [0, 2, 4]) / 2
    angle = 2 * np.pi * x / 5
    expected = {
        "powers(x, 3)": x[:, None] ** [1, 2, 3],
        "fourier(x, 5, 2)": np.c_[
            np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)
        ],
        "rbf(x, 3)": np.exp(-(z**2) / 2),
        "sigmoids(x, 3)": 1 / (1 + np.exp(-z)),
    }
    for right, columns in expected.items():
        assert_allclose(named(observe(f"y ~ 0 + {right}", data)), columns, atol=1e-12)
    terms = observe("y ~ powers(x, 2) + fourier(x, 5)", data).design.basis.terms
    assert terms == ("Intercept", "x", "x^2", "sin1(x)", "cos1(x)")


@pytest.mark.parametrize(
    "right",
    ["I(x - x.mean())", "I(z / np.max(z))", "lag(x)", "np.cumsum(x)", "C(x > x.median())"],
)
def test_a_factor_that_reads_other_rows_is_refused(data, right):
    with pytest.raises(pf.InputError, match="depends on other rows"):
        observe(f"y ~ {right}", data)


def test_columns_whose_names_differ_only_in_signs_keep_their_own_state(data):
    frame = data.rename(columns={"x": "a b", "z": "a-b"})
    phi = observe("y ~ 0 + scale(`a b`) + scale(`a-b`)", frame).rows.phi
    assert_allclose([phi.mean(axis=0), phi.std(axis=0, ddof=1)], [[0, 0], [1, 1]], atol=1e-14)


def test_names_that_start_with_underscores_keep_their_columns(data):
    def pair(x):
        return pd.DataFrame({"a": x, "__b": x**2})

    observed = observe("y ~ 0 + g + pair(x)", data.assign(g="__" + data.g))
    assert observed.design.basis.terms[2:] == ("g[__c]", "pair(x)[a]", "pair(x)[__b]")
    assert_allclose(named(observed), np.c_[pd.get_dummies(data.g), data.x, data.x**2])


def test_a_multiple_of_powers_keeps_its_factor(data):
    expected = 2 * data.x.to_numpy()[:, None] ** [1, 2]
    observed = observe("y ~ 0 + 2:powers(x, 2)", data)
    assert_allclose(observed.design.basis.named_columns(observed.rows.phi), expected)


def test_a_column_may_share_a_functions_name(data):
    phi = observe("y ~ 0 + scale(scale)", data.rename(columns={"x": "scale"})).rows.phi
    assert_allclose(phi[:, 0], (data.x - data.x.mean()) / data.x.std())


def test_the_callers_names_are_fixed_at_the_first_fit(data):
    period, knots, x = 2.0, [-0.5, 0.5], np.zeros(60)  # noqa: F841

    def bend(z):
        return z**2

    observed = observe("y ~ np.sin(x / period) + bs(x, knots=knots) + bend(z * math.pi)", data)
    assert_allclose(observed.rows.phi[:, 1], np.sin(data.x / 2))
    assert_allclose(observed.rows.phi[:, -1], (data.z * math.pi) ** 2)
    knots.append(0.9)
    assert_array_equal(points(observed.design, data.assign(period=9.0)).phi, observed.rows.phi)


def test_a_column_comes_before_the_callers_name_and_is_then_required(data):
    z = 100.0  # noqa: F841
    observed = observe("y ~ 0 + I(x * z)", data)
    assert_allclose(observed.rows.phi[:, 0], data.x * data.z)
    with pytest.raises(pf.InputError, match="no column 'z'"):
        points(observed.design, {"x": [1.0]})


def test_the_dot_leaves_out_the_response_the_error_bars_and_the_index(data):
    frame = data[["y", "x", "z"]].assign(**{"a b": data.k}).rename_axis("row")
    assert pf.fit("exp(y) ~ .", frame, sigma="z", sigma_of="y").terms == ("Intercept", "x", "a b")


@pytest.mark.parametrize("right", ["g", "C(g, contr.sum)", "x:g"])
def test_an_unknown_level_is_named_with_its_place(data, right):
    fit = pf.fit(f"y ~ {right}", data)
    new = pd.DataFrame({"x": 1.0, "g": ["a", "q"]}, index=["first", "second"])
    with pytest.raises(pf.InputError, match=r"g.* has the unknown level 'q' in row second.*'c'"):
        fit.predict(new)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ xx", "no column 'xx'. Did you mean 'x'"),
        ("y ~ power(x, 2)", r"no function power\(\). Did you mean 'powers'"),
        ("y ~ x +", "Cannot read the formula"),
        ("y ~ (x", "Cannot read the formula"),
        ("y ~ x z", "backticks"),
        ("y ~ log(x", "Cannot read the formula"),
        ("y ~", "write it as"),
        ("x + z", "no response"),
        ("y ~ x | g", "several parts"),
        ("y ~ x + (1|g)", "Group-level terms"),
        ("y ~ x + x^2", r"adds nothing. Write I\(x\*\*2\)"),
        ("y ~ log(z) ** 3", r"adds nothing. Write I\(log\(z\)\*\*3\)"),
        ("y ~ I(x^2)", r"written \*\* and not"),
        ("y ~ z + 1/x", r"I\(1 / x\)"),
        ("y - z ~ x", r"I\(y - z\)"),
        ("y ~ factor(k)", r"C\(g\)"),
        ("y ~ exp10(x)", r"Write I\(10\*\*x\)"),
        ("y ~ 0", "no terms"),
        ("g ~ x", "response must be numbers, but g holds labels"),
        ("y + z ~ x", "response must be one column"),
        ("C(k) ~ x", "response must be one column"),
        ("y ~ log(x)", r"log\(x\) is not a number in row 1"),
        ("log(y) ~ x", r"log\(y\) is not a number in row"),
        ("y ~ I(1 / k)", "is infinite in row"),
        ("y ~ log(g)", "'g' holds labels"),
        ("y ~ I(3)", "one value for each"),
        ("y ~ powers(x, 1.5)", "whole number"),
        ("y ~ powers(x, 101)", "limit of 100"),
        ("y ~ fourier(x, 0)", "positive period"),
        ("y ~ C(g, levels=['a', 'b'])", "unknown level 'c'"),
        ("y ~ C(g, Treatment('q'))", "contrasts of"),
        ("y ~ x + X", "no column 'X'"),
    ],
)
def test_bad_formulas(data, formula, message):
    with pytest.raises(pf.InputError, match=message):
        observe(formula, data)


def test_a_spline_is_not_extrapolated_unasked(data):
    with pytest.raises(pf.InputError, match=r"bs\(x, df=4\).*outside the range"):
        pf.fit("y ~ bs(x, df=4)", data).predict({"x": [9.0]})


@pytest.fixture(scope="module")
def tall():
    rng, n = np.random.default_rng(0), 100_000
    columns = {name: rng.random(n) for name in "xzy"}
    return pd.DataFrame(columns | {"id": np.arange(n), "k": np.arange(n) % 100})


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("right", "culprit"),
    [
        ("powers(x, 10**9)", r"powers\(x"),
        ("bs(x, df=10**12)", r"bs\(x"),
        ("bs(x, degree=10**6)", r"bs\(x"),
        ("poly(x, 6000)", r"poly\(x"),
        ("cr(x, 6000)", r"cr\(x"),
        ("fourier(x, 1, 2501)", r"fourier\(x"),
        ("hashed(id, levels=10**9)", r"hashed\(id"),
        ("C(id)", r"C\(id\)"),
        ("rbf(x, 4000):rbf(z, 4000)", r"rbf\(x, 4000\):rbf\(z, 4000\)"),
        ("rbf(x, 4000) + rbf(z, 2000)", r"rbf\(x, 4000\)"),
        ("C(k):rbf(x, 1000)", r"C\(k\):rbf"),
        ("(x + z + k + id)**40", "interactions"),
        (" * ".join(f"I(x + {j})" for j in range(30)), "interactions"),
    ],
)
def test_too_many_weights_are_refused_before_they_are_allocated(tall, right, culprit, stream):
    tracemalloc.start()
    try:
        with pytest.raises(pf.InputError, match=f"{culprit}.*limit is 5,000"):
            observe(f"y ~ {right}", tall, reading={"stream": stream})
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_a_wide_matrix_is_refused_before_it_is_converted():
    wide = np.broadcast_to(np.float32(1), (10**6, 5001))
    with pytest.raises(pf.InputError, match="design matrix needs 5,001 weights"):
        pf.fit(wide, np.zeros(10**6))


def test_a_large_table_is_not_copied_beyond_its_design_matrix():
    rng, n = np.random.default_rng(0), 300_000
    frame = pd.DataFrame(rng.random((n, 6)), columns=list("abcdey"))
    tracemalloc.start()
    try:
        observed = observe("y ~ .", frame)
        assert tracemalloc.get_traced_memory()[1] < 1.5 * observed.rows.phi.nbytes
    finally:
        tracemalloc.stop()
