"""What a column is taken to hold: labels, units, times and long integers."""

import io
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import plumbfit as pf
from plumbfit.design.tables import streaming
from plumbfit.io.formats import bulk, decoding, text
from tests.io.test_layouts import B, advised

Y = [1.0, 2.1, 2.9, 4.0, 5.1, 5.9]


def file(name, cells, y=Y):
    return io.StringIO(f"{name},y\n" + "".join(f"{c},{v}\n" for c, v in zip(cells, y, strict=True)))


def fit(formula, data, **reading):
    return pf.fit(formula, data, prior="flat", **{"sigma": 1.0, **reading})


def reloaded(found, tmp_path):
    found.save(tmp_path / "fit.nc")
    return pf.load(tmp_path / "fit.nc")


@pytest.mark.parametrize("labels", [["1.1", "1.10", "1.2"], ["01", "1", "2"], ["1e3", "1000", "5"]])
@pytest.mark.parametrize("in_file", [False, True])
def test_distinct_text_labels_never_merge(labels, in_file, tmp_path):
    data = file("v", labels * 2) if in_file else pd.DataFrame({"v": labels * 2, "y": Y})
    found = fit("y ~ 0 + C(v)", data)
    for one in (found, reloaded(found, tmp_path)):
        assert one.predict({"v": labels})["mean"].values == pytest.approx([2.5, 3.6, 4.4])


def test_a_label_that_the_fit_never_saw_is_not_taken_for_its_number(tmp_path):
    found = reloaded(fit("y ~ 0 + C(v)", file("v", ["1.1", "2"] * 3)), tmp_path)
    for new in ([1.1, 2], ["1.1", "2.0"]):
        assert found.predict({"v": new})["mean"].values == pytest.approx([3, 4])
    with pytest.raises(pf.InputError, match=r"'1\.10' in row 0"):
        found.predict({"v": ["1.10"]})


def test_labels_that_come_late_in_a_streamed_file(monkeypatch):
    for module, name in ((decoding, "BLOCK_SIZE"), (bulk, "LEAST_LINES"), (text, "TAIL_LINES")):
        monkeypatch.setattr(module, name, 50)
    monkeypatch.setattr(streaming, "_HEAD_ROWS", 5)
    late = lambda *labels: file("v", np.repeat(labels, 200), range(600))  # noqa: E731
    assert len(fit("y ~ C(v)", late("1.2", "1.1", "1.10"), stream=True).terms) == 3
    with pytest.raises(pf.InputError, match="ignore_case="):
        fit("y ~ v", late("east", "west", "West"), stream=True)
    found = fit("y ~ v", late("east", "west", "West"), stream=True, ignore_case=True)
    assert found.terms == ("Intercept", "v[T.east]")


def test_labels_that_differ_only_in_case(tmp_path):
    sites = ["North", "north", "South"] * 2
    with pytest.raises(pf.InputError, match=r"'North', 'north'.*ignore_case=True"):
        fit("y ~ 0 + g", file("g", sites))
    assert len(fit("y ~ 0 + g", file("g", sites), ignore_case=False).terms) == 3
    for data in (file("g", sites), {"g": pd.Categorical(sites), "y": Y}):
        same = reloaded(fit("y ~ 0 + g", data, ignore_case=True), tmp_path)
        assert same.terms == ("g[North]", "g[South]")
        assert same.predict({"g": ["NORTH"]})["mean"] == pytest.approx(3.05)
    exact = fit("y ~ 0 + g", file("g", ["North", "South"] * 3))
    with pytest.raises(pf.InputError, match="ignore_case=True"):
        exact.predict({"g": ["north"]})
    assert exact.predict({"g": ["north"]}, ignore_case=True)["mean"] == pytest.approx(3)


def test_sodium_is_a_label_and_north_america_may_be():
    assert fit("y ~ g", file("g", ["Na", "K"] * 3)).n == 6
    regions = ["EU", "NA", "AS"] * 2
    with pytest.raises(pf.InputError, match="'NA' in line 3") as error:
        fit("y ~ g", file("g", regions))
    assert fit("y ~ g", file("g", regions), **advised(error, "missing")).n == 4
    kept = fit("y ~ g", file("g", regions), **advised(error, "real"))
    assert kept.predict(io.StringIO("g\nNA\n"))["mean"] == pytest.approx(3.6)
    from_r = file("g", ["male", "female", "NA"] * 2, ["NA", *Y[1:]])
    assert fit("y ~ g", from_r).left_out == 3


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("x\n1\n\n3\n", [1, np.nan, 3]),
        ('x\n\n1\n""\n', [np.nan, 1, np.nan]),
        ("NA\n1\n\n3\n\n", [np.nan, 1, np.nan, 3]),
        ("id,x\n#101,1\nTotal,2\n,\nb,\n#c,3\nMean,4\n", [1, 2, np.nan, np.nan, 3, 4]),
        ("id,x\n1,1\n#2,2\n\n3,3\n,\n", [1, 2, 3]),
        ("x,z\n1,5\nTotal,5\n", [1, np.nan]),
    ],
)
def test_predict_gives_a_row_for_each_row(new, expected):
    found = fit("y ~ x", {"x": [0, 1], "y": [0, 1]}).predict(io.StringIO(new))["mean"]
    np.testing.assert_allclose(found, expected)


def test_a_word_among_numeric_labels_is_a_row():
    found = fit("y ~ 0 + C(dose)", file("dose", ["1", "2", "control"] * 2))
    new = io.StringIO("dose,note\ncontrol,\n1,\n2,\ncontrol,\n")
    assert found.predict(new)["mean"].values == pytest.approx([4.4, 2.5, 3.6, 4.4])


@pytest.mark.parametrize("header", ["x (cm),y (V)", "x [cm],y / V", "x,y\ncm,V", "x,y\n(cm),[V]"])
def test_units_are_kept_shown_and_compared(header, tmp_path):
    found = reloaded(fit("y ~ x", io.StringIO(f"{header}\n{B}")), tmp_path)
    assert found.problem.design.units == {"x": "cm", "y": "V"}
    for new in ("x (cm)\n3\n", "x\n3\n"):
        assert found.predict(io.StringIO(new))["mean"] == pytest.approx(7.01, abs=5e-3)
    in_mm = xr.Dataset({"x": ("k", [30.0], {"units": "mm"})})
    for new in (io.StringIO("x (mm)\n30\n"), io.StringIO("x\n[mm]\n30\n"), {"x (mm)": [30]}, in_mm):
        with pytest.raises(pf.InputError, match=r"'mm'.*'cm'"):
            found.predict(new)
    with pytest.raises(pf.InputError, match=r"y is in 'mV'"):
        found.update(io.StringIO("x,y (mV)\n7,15000\n"))
    assert found.predict(io.StringIO("x (centimetres)\n3\n"), columns="x").sizes == {"obs": 1}


def test_units_are_on_the_axes_and_in_the_table():
    found = fit("y ~ powers(x, 2)", io.StringIO(f"x (cm),y (V)\n{B}"))
    assert re.search(r"Intercept .* V\nx .* V per cm\nx\^2 .* V per cm\^2", str(found))
    (ax,) = found.plot().axes
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x (cm)", "y (V)")


def test_error_bars_are_in_the_unit_of_their_values():
    def table(unit):
        return io.StringIO(f"x,y (V),err ({unit})\n" + B.replace("\n", ",0.1\n"))

    for formula, of in (("y ~ x", None), ("log(y) ~ x", "y")):
        with pytest.raises(pf.InputError, match=r"err is in 'mV'.* y is in 'V'"):
            fit(formula, table("mV"), sigma="err", sigma_of=of)
    for unit in ("V", "±V", "1 sigma"):
        assert fit("y ~ x", table(unit), sigma="err").n == 6


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        ("202010 202011 202012 202101 202102 202103", 30.4),
        ("2020.10 2020.11 2020.12 2021.01 2021.02 2021.03", 30.4),
        ("20203 20204 20211 20212 20213 20214", 91.3),
        ("201950 201951 201952 202001 202002 202003", 7),
        ("2019363 2019364 2019365 2020001 2020002 2020003", 1),
        ("2020013121 2020013122 2020013123 2020020100 2020020101 2020020102", 1 / 24),
        ("2001-02 2002-03 2003-04 2004-05 2005-06 2006-07", 365.25),
        ("1997/98 1998/99 1999/00 2000/01 2001/02 2002/03", 365.25),
        ("Jan-20 Feb-20 Mar-20 Apr-20 May-20 Jun-20", 30.4),
        ("2020_Q1 2020_Q2 2020_Q3 2020_Q4 2021_Q1 2021_Q2", 91.3),
        ("Q3-2020 Q4-2020 Q1-2021 Q2-2021 Q3-2021 Q4-2021", 91.3),
        ("2020M10 2020M11 2020M12 2021M01 2021M02 2021M03", 30.4),
        ("2019-W50 2019-W51 2019-W52 2020-W01 2020-W02 2020-W03", 7),
        ("10.2020 11.2020 12.2020 01.2021 02.2021 03.2021", 30.4),
        ("201229 201230 201231 210101 210102 210103", 1),
        ("0800 0900 1000 1100 1200 1300", 1 / 24),
        ("10:00_AM 11:00_AM 12:00_PM 1:00_PM 2:00_PM 3:00_PM", 1 / 24),
        ("30JAN2020 31JAN2020 01FEB2020 02FEB2020 03FEB2020 04FEB2020", 1),
        ("10/2020 11/2020 12/2020 01/2021 02/2021 03/2021", 30.4),
    ],
)
def test_periods_are_refused_with_the_format_that_reads_them(cells, days, tmp_path):
    cells = [cell.replace("_", " ") for cell in cells.split()]
    with pytest.raises(pf.InputError, match=f"'{cells[0]}' in line 2") as error:
        fit("y ~ t", file("t", cells))
    found = fit("y ~ t", file("t", cells), **advised(error, "date_format"))
    assert found.mean[1] * days == pytest.approx(0.989, rel=0.01)
    last = reloaded(found, tmp_path).predict(file("t", cells[-1:], [0]))["mean"]
    assert last == pytest.approx(found.predict()["mean"][-1].item())
    assert len(fit("y ~ C(t)", file("t", cells)).terms) == 6


@pytest.mark.parametrize("form", ["FY0{}", "200{}H1", "Spring 200{}", "Jan {}"])
def test_times_in_no_known_format_do_not_become_a_label_for_each_row(form):
    cells = [form.format(k) for k in range(1, 7)]
    with pytest.raises(pf.InputError, match=r"may be dates.*C\(t\)"):
        fit("y ~ t", file("t", cells))
    assert len(fit("y ~ C(t)", file("t", cells)).terms) == 6


def test_times_that_pass_midnight():
    night = ["22:00", "23:00", "00:00", "01:00", "02:00", "03:00"]
    with pytest.raises(pf.InputError, match=r"'00:00' in line 4.*past 24:00") as error:
        fit("y ~ t", file("t", night))
    assert fit("y ~ t", file("t", night), **advised(error, "date_format")).mean[1] < 0
    counted_on = file("t", [f"{hour}:00" for hour in range(22, 28)])
    assert fit("y ~ t", counted_on, date_unit="hours").mean[1] == pytest.approx(0.989, abs=5e-4)


@pytest.mark.parametrize("box", [np.array, list, lambda t: [*map(str, t)], pd.array])
def test_integers_that_a_float_cannot_tell_apart(box):
    y = 0.4 * np.arange(50)
    with pytest.raises(pf.InputError, match="Subtract 1700000000000000000 from"):
        fit("y ~ t", {"t": box([17 * 10**17 + 1000 * k for k in range(50)]), "y": y})
    wide = fit("y ~ t", {"t": box([17 * 10**17 + (10**9 + 1) * k for k in range(50)]), "y": y})
    assert wide.mean[1] == pytest.approx(4e-10, rel=1e-6)


@pytest.mark.parametrize(
    "box",
    [lambda m: m, lambda m: m[:, None], list, lambda m: m.astype(int), lambda m: m.astype(str)],
)
def test_masked_cells_are_missing(box):
    x = np.ma.array([1.0, 2, -999, 4], mask=[0, 0, 1, 0])
    found = fit("y ~ x", {"x": box(x), "y": [2, 4, 6, 8]})
    assert (found.left_out, found.mean[1].item()) == (1, pytest.approx(2))


def test_a_spreadsheets_number_for_a_date_is_not_a_count_of_days():
    found = fit("y ~ t", file("t", [f"2020-01-0{day}" for day in range(1, 7)]))
    assert found.points(io.StringIO("t\n9\n")).phi[0, 1] == 9
    with pytest.raises(pf.InputError, match="spreadsheet's number"):
        found.predict(io.StringIO("t\n43840\n"))


@pytest.mark.parametrize(
    ("cells", "unit", "step"),
    [
        ("930 945 1000 1015 1030 1045", "minutes", 15),
        ("120057 120058 120059 120100 120101 120102", "seconds", 1),
        ("2020.2 2020.3 2020.4 2021.1 2021.2 2021.3", "months", 3),
        ("9810 9811 9812 9901 9902 9903", "months", 1),
        ("29122020 30122020 31122020 01012021 02012021 03012021", "days", 1),
        ("97 98 99 00 01 02", "years", 1),
    ],
)
def test_numbers_that_are_evenly_spaced_only_as_times(cells, unit, step):
    with pytest.raises(pf.InputError, match="may be dates") as error:
        fit("y ~ t", file("t", cells.split()))
    found = fit("y ~ t", file("t", cells.split()), date_unit=unit, **advised(error, "date_format"))
    assert found.mean[1] * step == pytest.approx(np.polyfit(range(6), Y, 1)[0], rel=0.01)


@pytest.mark.parametrize(
    "cells", ["10:00 11:00 12:00 1:00 2:00 3:00", "10/20 11/20 12/20 01/21 02/21 03/21"]
)
def test_more_times_that_would_mislead_are_refused(cells):
    with pytest.raises(pf.InputError, match="date_format="):
        fit("y ~ t", file("t", cells.split()))


@pytest.mark.parametrize(("tenths", "reading"), [("", {"date_format": "%M:%S"}), (".5", {})])
def test_minutes_and_seconds(tenths, reading, tmp_path):
    cells = [f"{k // 60:02}:{k % 60:02}{tenths}" for k in range(58, 64)]
    found = reloaded(fit("y ~ t", file("t", cells), date_unit="seconds", **reading), tmp_path)
    line = np.polyfit(range(6), Y, 1)
    assert found.mean[1] == pytest.approx(line[0])
    assert found.predict({"t": cells})["mean"].values == pytest.approx(np.polyval(line, range(6)))


def test_the_unit_of_bare_values_and_of_an_update_counts():
    found = fit("y ~ x", file("x", range(6))).update(file("x (cm)", range(6)))
    for new in (pd.Series([1.0], name="x (mm)"), xr.DataArray([1.0], attrs={"units": "mm"})):
        with pytest.raises(pf.InputError, match="nothing is converted"):
            found.predict(new)
    with pytest.raises(pf.InputError, match="nothing is converted"):
        found.update(file("x (mm)", range(6)))
    assert found.predict(pd.Series([1.0], name="length (cm)")).equals(
        found.predict(pd.Series([1.0]))
    )


@pytest.mark.parametrize("name", ["err (rms)", "err (n=3)"])
def test_a_remark_on_error_bars_is_no_unit(name):
    assert fit("y ~ x", {"x": range(6), "y (V)": Y, name: [0.1] * 6}, sigma="err").n == 6


def test_times_that_netcdf_cannot_decode_can_stay_numbers(tmp_path):
    time = ("time", np.arange(6.0), {"units": "months since 1960-01-01"})
    xr.Dataset({"y": ("time", Y)}, {"time": time}).to_netcdf(tmp_path / "a.nc")
    with pytest.raises(pf.InputError, match="date_format='none'"):
        fit("y ~ time", tmp_path / "a.nc")
    found = fit("y ~ time", tmp_path / "a.nc", date_format="none")
    assert found.mean[1] == pytest.approx(np.polyfit(range(6), Y, 1)[0])
