"""Workbooks, NetCDF and Parquet as other programs write them, and input past the limits."""

import gzip
import io
import zipfile

import netCDF4
import numpy as np
import openpyxl
import pandas as pd
import pytest

import plumbfit as pf
from plumbfit.io import limits
from plumbfit.io.formats import netcdf, workbook
from tests.io.test_columns import fit, reloaded
from tests.io.test_layouts import SLOPE, X, Y


def book(path, **sheets):
    made = openpyxl.Workbook()
    made.remove(made.active)
    for name, rows in sheets.items():
        sheet = made.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "old" else "visible"
        for row in rows:
            sheet.append(row)
    made.active = len(sheets) - 1
    made.save(path)
    return made


ROWS = [("x", "y"), *zip(X, Y, strict=True)]
OTHER = [("x", "y"), (1, 5), (2, 3)]


def test_the_sheet_is_the_one_visible_with_the_columns(tmp_path):
    book(path := tmp_path / "a.xlsx", old=OTHER, new=ROWS)
    assert fit("y ~ x", path).mean[1] == pytest.approx(SLOPE)
    assert fit("y ~ x", path, sheet="old").n == 2
    book(path, old=OTHER, about=[("Nothing here",)])
    with pytest.raises(pf.InputError, match=r"hidden sheet.*sheet='old'"):
        fit("y ~ x", path)
    book(path, one=OTHER, two=ROWS)
    with pytest.raises(pf.InputError, match=r"'one', 'two' each.*sheet="):
        fit("y ~ x", path)


def test_labels_merged_down_their_rows(tmp_path):
    rows = [("abc"[k // 10] if k % 10 == 0 else None, k) for k in range(30)]
    made = book(path := tmp_path / "a.xlsx", data=[("g", "y"), *rows])
    for top in (2, 12, 22):
        made.active.merge_cells(f"A{top}:A{top + 9}")
    made.save(path)
    assert fit("y ~ 0 + g", path).mean.values == pytest.approx([4.5, 14.5, 24.5])


def test_merged_labels_in_ods_are_refused(tmp_path):
    def cell(text, more=""):
        start = f'<table:table-cell office:value-type="string"{more}>'
        return f"{start}<text:p>{text}</text:p></table:table-cell>"

    rows = [cell("g") + cell("y"), cell("a", ' table:number-rows-spanned="2"') + cell(1)]
    rows += ["<table:covered-table-cell/>" + cell(2)]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="s">{table}</table:table>')
    assert fit("y ~ 1", path).n == 2
    with pytest.raises(pf.InputError, match="merged cells"):
        fit("y ~ g", path)


def test_cells_of_a_sheet_that_start_like_comments(tmp_path):
    ids = ["#5", "#ff0000", "% fat", "a", "b", "c"]
    book(path := tmp_path / "a.xlsx", data=[("id", "x", "y"), *zip(ids, X, Y, strict=True)])
    assert fit("y ~ x", path).n == 6


def written(path, y, time=None, kind="NETCDF4", **attributes):
    with netCDF4.Dataset(path, "w", format=kind) as file:
        file.createDimension("x", 6)
        file.createVariable("x", "f8", "x")[:] = X
        file["x"].setncatts(time or {})
        file.createVariable("y", "i2" if "scale_factor" in attributes else "f4", "x")
        file["y"].setncatts(attributes)
        file["y"][:] = y
        file.createVariable("age", "f8", "x").units = "months since the flood"
    return path


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize(
    ("third", "attributes"),
    [
        (np.ma.masked, {}),
        (500, {"valid_range": np.float32([0, 100])}),
        (-5, {"missing_value": np.float32(-5)}),
        (500, {"scale_factor": 0.1, "valid_max": np.int16(1000)}),
    ],
)
def test_what_netcdf_marks_as_missing(tmp_path, kind, third, attributes):
    y = np.ma.array(Y)
    y[2] = third
    found = fit("y ~ x", written(tmp_path / "a.nc", y, kind=kind, **attributes))
    assert (found.left_out, found.mean[1].item()) == (1, pytest.approx(1.984, abs=5e-4))


@pytest.mark.parametrize(("calendar", "year"), [("noleap", 365), ("360_day", 360)])
def test_the_calendars_of_climate_models(tmp_path, calendar, year):
    time = {"units": "days since 2000-02-26", "calendar": calendar}
    path = written(tmp_path / "a.nc", Y, time, units="K")
    found = reloaded(fit("y ~ x", path), tmp_path)
    assert found.mean[1] == pytest.approx(SLOPE, rel=1e-6)
    assert found.problem.design.units == {"y": "K"}
    assert fit("y ~ x", path, date_unit="years").mean[1] == pytest.approx(SLOPE * year, rel=1e-6)
    assert found.points(path).phi[:, 1].tolist() == [0, 1, 2, 3, 4, 5]
    assert found.points({"x": ["2001-02-27"]}).phi[0, 1] == year
    assert found.problem.design.dates["x"].to_dates([year])[0] == np.datetime64("2001-02-27")


def test_only_a_variable_that_is_used_must_be_decodable(tmp_path):
    path = written(tmp_path / "a.nc", Y)
    assert fit("y ~ x", path).n == 6
    with pytest.raises(pf.InputError, match="Cannot read age"):
        fit("y ~ age", path)


@pytest.mark.parametrize("stream", [False, True])
def test_a_partitioned_folder(tmp_path, stream):
    frame = pd.DataFrame({"x": X, "y": Y, "site": list("ababab"), "k": [1, 1, 1, 2, 2, 2]})
    frame.to_parquet(tmp_path / "rows", partition_cols=["site", "k"])
    (tmp_path / "rows" / "_SUCCESS").touch()
    found = fit("y ~ x + site + k", tmp_path / "rows", stream=stream)
    assert found.mean.values == pytest.approx(fit("y ~ x + site + k", frame).mean.values)


def test_files_past_their_limits(tmp_path, monkeypatch):
    for module, name in ((workbook, "MAX_WORKBOOK_BYTES"), (netcdf, "MAX_NETCDF_VALUES")):
        monkeypatch.setattr(module, name, 10)
    book(tmp_path / "a.xlsx", data=ROWS)
    written(tmp_path / "a.nc", Y)
    (tmp_path / "rows.gz").write_bytes(
        gzip.compress(b"x,y\n") + gzip.compress(b"1,2\n" * 10**6) * 20
    )
    (tmp_path / "line.csv").write_bytes(b"x,y\n" + b"1" * (limits.MAX_LINE + 1) + b"\n1,2\n")
    for path in tmp_path.iterdir():
        with pytest.raises(pf.InputError, match="limit"):
            fit("y ~ x", path)


@pytest.mark.parametrize(
    ("right", "sigma"),
    [
        (" + ".join(f"x{k}" for k in range(20_000)), 1.0),
        ("(x + " * 400 + "x" + ")" * 400, 1.0),
        (f"I({' + '.join(['x'] * 400)})", 1.0),
        ("x", " + ".join(["x"] * 4000)),
    ],
    ids=["terms", "brackets", "operators", "error bars"],
)
def test_formulas_past_their_limits(right, sigma):
    with pytest.raises(pf.InputError, match="limit"):
        fit(f"y ~ {right}", {"x": X, "y": Y}, sigma=sigma)


def test_the_design_matrix_decides_whether_rows_are_streamed(monkeypatch):
    monkeypatch.setattr(limits, "FILE_MATRIX_BYTES", 8 * 300 * 10)
    monkeypatch.setattr("plumbfit.design.reduction.SAMPLE_ROWS", 50)
    content = "g,x,y\n" + "".join(f"g{k % 30},{k},{k % 7}\n" for k in range(300))
    assert fit("y ~ x", io.StringIO(content)).problem.has_all_rows
    for formula in ("y ~ g", "y ~ rbf(x, 12)"):
        streamed, held = (fit(formula, io.StringIO(content), stream=s) for s in (None, False))
        assert (streamed.problem.has_all_rows, held.problem.has_all_rows) == (False, True)
        assert streamed.mean.values == pytest.approx(held.mean.values, rel=1e-6, abs=1e-8)
    monkeypatch.setattr(limits, "memory", lambda: 1000)
    with pytest.raises(pf.InputError, match=r"300 rows by .* too large"):
        fit("y ~ g", io.StringIO(content), stream=False)
