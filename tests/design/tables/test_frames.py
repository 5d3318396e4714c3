from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import plumbfit as pf
from plumbfit.design.inputs import observe
from plumbfit.design.tables.request import whole_table

Y = [1.0, 3, 2, 5]


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
        lambda d: pd.DataFrame(d).set_index("x"),
        lambda d: pd.DataFrame(d).to_records(),
        lambda d: pd.DataFrame(d).to_dict("records"),
        lambda d: pd.DataFrame(d).convert_dtypes(dtype_backend="pyarrow"),
        lambda d: pd.DataFrame(d).set_index("x").to_xarray(),
        lambda d: {name: np.array(values)[:, None] for name, values in d.items()},
    ],
)
def test_every_kind_of_table_gives_the_same_rows(line, convert):
    rows = observe("y ~ x + g", convert(line | {"g": list("ababab")}), "err").rows
    assert_array_equal(rows.phi, np.c_[np.ones(6), line["x"], [0, 1] * 3])
    assert_array_equal([rows.y, rows.err], [line["y"], line["err"]])


@pytest.mark.parametrize(
    "x",
    [
        pd.array([1, None, 0, 1], dtype="Int64"),
        pd.array([1, None, 0, 1], dtype="Float32"),
        pd.array([True, None, False, True], dtype="boolean"),
        pd.array([1, None, 0, 1], dtype="int64[pyarrow]"),
        [True, None, False, True],
        [Decimal(1), None, Decimal(0), Decimal(1)],
        np.array([1, pd.NA, 0.0, 1], dtype=object),
        np.ma.array([1, 99, 0, 1], mask=[0, 1, 0, 0]),
        ["1", "", "0.0", " 1e0"],
        [1.0, "NA", "0", 1],
        ["TRUE", None, "false", "True"],
    ],
)
def test_numbers_in_any_box(x):
    observed = observe("y ~ 0 + x", {"x": x, "y": Y})
    assert_array_equal(observed.rows.phi[:, 0], [1, 0, 1])
    assert observed.left_out == 1
    assert observed.notes == ("Left out 1 row with a missing value in x (row 1).",)


def test_small_integers_do_not_overflow():
    x = np.array([100, 120, 127, 5], dtype=np.int8)
    assert observe("y ~ 0 + I(x * x)", {"x": x, "y": Y}).rows.phi[2, 0] == 127**2


@pytest.mark.parametrize(
    ("g", "terms", "new"),
    [
        (pd.Categorical(list("lhlm"), categories=list("xlmh")), ("g[T.m]", "g[T.h]"), "h"),
        (pd.Categorical([3, 10, 3, 7]), ("g[T.7]", "g[T.10]"), 10.0),
        (pd.array(list("acab"), dtype="string"), ("g[T.b]", "g[T.c]"), "c"),
        (np.array(["a", "c", "a", "b"], dtype=object), ("g[T.b]", "g[T.c]"), "c"),
        (np.array([b"a", b"c", b"a", b"b"]), ("g[T.b]", "g[T.c]"), "c"),
        (["NA", "None", "NA", "No"], ("g[T.No]", "g[T.None]"), "None"),
        (pd.cut([1, 9, 1, 5], [0, 3, 6, 9]), ("g[T.(3, 6]]", "g[T.(6, 9]]"), "(6, 9]"),
    ],
)
def test_labels_in_any_box(g, terms, new):
    fit = pf.fit("y ~ g", {"g": g, "y": Y}, prior="flat", sigma=1.0)
    assert fit.terms[1:] == terms
    assert_allclose(fit.predict({"g": [new]})["mean"], [3.0])


def test_levels_that_differ_only_in_case_are_pointed_out():
    notes = observe("y ~ g", {"g": ["North", "north", "é", "e\u0301"], "y": Y}).notes
    assert notes == ("In g, 'North', 'north' count as different levels.",)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": [1, 2, "3o", 4], "y": Y}, "x has '3o' in row 2, which is not a number"),
        ({"x": ["1%", "2%", "3%", "4%"], "y": Y}, r"'1%' in row 0.*C\(x\)"),
        ({"x": [1, 2, np.inf, 4], "y": Y}, "x is infinite in row 2"),
        ({"x": [1e200, 2, 3, 4], "y": Y}, "x is too large"),
        ({"x": [1j, 2, 3, 4], "y": Y}, "x holds complex numbers"),
        ({"x": [1, 2, 3], "y": Y}, "y has 4, x has 3"),
        ({"x": np.ones((4, 2)), "y": Y}, r"'x' must be a vector, but has shape \(4, 2\)"),
        ({"x": [[1], [2, 3], [4], [5]], "y": Y}, "'x' must be a vector"),
        ({"x": [], "y": []}, "no rows"),
        ({"x": [np.nan] * 4, "y": Y}, "all 4 lack a value, in x"),
        ({"x": pd.Series(Y), "y": pd.Series(Y, index=[3, 2, 1, 0])}, "different indexes"),
        (pd.DataFrame([[1, 2, 3]], columns=["x", "x", "y"]), "'x' could mean 2 columns"),
        (np.ones((4, 2)), "needs a table"),
        (None, "needs a table"),
    ],
)
def test_bad_tables(data, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit("y ~ x", data)


def test_error_bars_follow_their_rows(line):
    frame = pd.DataFrame(line).assign(x=[0, np.nan, 2, 3, 4, 5])
    observed = observe("y ~ x", frame, [1, 2, 3, np.nan, 5, 6])
    assert_array_equal(observed.rows.err, [1, 3, 5, 6])
    assert "2 rows with a missing value in x (1), the error bars (1)" in observed.notes[0]
    with pytest.raises(pf.InputError, match="different indexes"):
        observe("y ~ x", frame, frame.err[::-1])
    with pytest.raises(pf.InputError, match="row 2 has 0"):
        observe("y ~ x", frame.assign(err=[1, 1, 0, 1, 1, 1]), "err")


def test_later_changes_to_the_data_do_not_reach_the_fit():
    x, y, phi = np.arange(4.0), np.array(Y), np.ones((4, 1))
    table, matrix = observe("y ~ x", {"x": x, "y": y}).rows, observe(phi, y).rows
    x[:], y[:], phi[:] = 0, 0, 0
    assert (table.frame.x.sum(), table.y.sum(), matrix.y.sum(), matrix.phi.sum()) == (6, 11, 11, 4)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["b", "a", "a"]),
        pd.date_range("2020-01-01", periods=3, name="when", tz="Europe/Paris"),
        pd.Index([5, 3, 4], name="mean"),
        pd.MultiIndex.from_tuples([("a", 2), ("a", 1), ("b", 1)], names=["site", None]),
    ],
)
def test_predictions_keep_the_index(line, index):
    fit = pf.fit("y ~ x", line)
    predicted = fit.predict(pd.DataFrame({"x": [1.0, np.nan, 3.0]}, index))["mean"].to_series()
    assert predicted.index.equals(index)
    assert_allclose(predicted, fit.mean[0].item() + fit.mean[1].item() * np.array([1, np.nan, 3]))


def test_predictions_keep_the_dimensions_and_coordinates():
    grid = xr.Dataset(coords={"a": ("a", [0.0, 1, 2], {"units": "m"}), "b": [5.0, 7], "t": [1]})
    data = grid.assign(y=(2 * grid.b + 3 * grid.a).transpose("b", "a"))
    fit = pf.fit("y ~ a + b", data, prior="flat", sigma=1.0)
    predicted = fit.predict(grid)["mean"]
    xr.testing.assert_allclose(
        predicted, data.y.transpose("a", "b").drop_vars("t", errors="ignore")
    )
    assert predicted.a.attrs == {"units": "m"}
    assert fit.predict()["mean"].unstack().sel(a=2, b=7).item() == pytest.approx(20)


@pytest.mark.parametrize(
    "new", [2.0, [2.0], np.array([2]), pd.Series([2.0]), {"x": 2}, xr.DataArray([2.0], dims="t")]
)
def test_one_predictor_may_be_given_bare(line, new):
    fit = pf.fit("y ~ x", line)
    assert_array_equal(fit.predict(new)["mean"], fit.predict({"x": [2.0]})["mean"])


def test_points_without_predictors_or_rows(line):
    assert pf.fit("y ~ 1", line).predict({"x": [1, 2, 3]}).sizes == {"obs": 3}
    assert len(pf.fit("y ~ x", line).predict({"x": []})["mean"]) == 0


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_design_matrix_is_matched_by_its_names(line, frame):
    fit = pf.fit(frame({"one": [1.0] * 6, "x": line["x"]}), line["y"])
    expected = fit.predict([[1.0, 4.0]])["mean"]
    assert fit.terms == ("one", "x")
    assert_allclose(fit.predict(frame({"x": [4.0], "more": [9], "one": [1.0]}))["mean"], expected)
    with pytest.raises(pf.InputError, match="lacks the columns 'one'"):
        fit.predict(frame({"x": [4.0], "two": [1.0]}))


def test_a_design_matrix_keeps_its_row_labels(line):
    phi = pd.DataFrame({"x": pd.array([0, 1, None, 3, 4, 5])}, index=list("abcdef"))
    assert list(pf.fit(phi, line["y"]).predict().obs) == list("abdef")
    assert list(observe(phi.to_numpy(float, na_value=np.nan), line["y"]).rows.labels) == [
        0,
        1,
        3,
        4,
        5,
    ]
    with pytest.raises(pf.InputError, match="design matrix and y have different indexes"):
        pf.fit(phi, pd.Series(line["y"]))
    with pytest.raises(pf.InputError, match="'g' of the design matrix holds str"):
        pf.fit(phi.assign(g="a"), line["y"])


def test_a_table_read_once_serves_several_fits(tmp_path):
    (path := tmp_path / "d.csv").write_text("Title\nx;y;z\n1;1,5;1\n2;2,5;two\n3;4;3\n")
    table = whole_table(path, formulas=["y ~ x"])
    assert_array_equal(observe("y ~ x", table[1:]).rows.y, [2.5, 4])
    with pytest.raises(pf.InputError, match="'two' in line 4"):
        observe("y ~ z", table[1:])
