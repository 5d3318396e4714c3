"""Lines that have two readings are refused, and their neighbours with one are read."""

import re
import time

import numpy as np
import openpyxl
import pytest

import plumbfit as pf
from plumbfit.design.inputs import observe
from tests.io.test_layouts import IDS, SLOPE, SPACED, B, X, Y, advised, with_ids

NAN = float("nan")
OTHER = "1,10.2\n2,19.9\n"
OTHER_SPACED = OTHER.replace(",", " ")


def rows(form):
    return "".join(f"{form.format(x=x, y=y)}\n" for x, y in zip(X, Y, strict=True))


@pytest.fixture
def saved(tmp_path):
    def save(content):
        if isinstance(content, str):
            (path := tmp_path / "data.txt").write_text(content, encoding="utf-8")
            return path
        book = openpyxl.Workbook()
        for row in content:
            book.active.append(row)
        book.save(path := tmp_path / "data.xlsx")
        return path

    return save


@pytest.fixture
def fit(saved):
    return lambda content, **reading: pf.fit(
        "y ~ x", saved(content), prior="flat", sigma=1.0, **reading
    )


def is_clean(found):
    return (found.n, found.mean[1].item()) == (6, pytest.approx(SLOPE))


PAIRS = [[x, y] for x, y in zip(X, Y, strict=True)]
READ = {
    "a lone comment": "x,y\n" + B.replace("4,", "# lamp replaced\n4,"),
    "rows out of use": "x,y\n" + B.replace("4,", "\n#3.2,9\n#3.4,9\n4,"),
    "the heading again": "x,y\ncm,V\n" + B.replace("4,", "x,y\ncm,V\n4,"),
    "a wider table below": f"x,y\n{B}t,temp,p\n1,10.2,3\n",
    "summaries in a column of notes": "x,y,n\n" + rows("{x},{y},") + "3.5,8.0,mean\n1.87,3.71,sd\n",
    "LabVIEW": "x\ty\tComment\n" + rows("{x}\t{y}"),
    "no notes": "x,y,note\n" + B,
    "statistics beside": "x,y,,,\n" + rows("{x},{y},,,").replace("3.1,,,", "3.1,,Mean,8"),
    "statistics beside, unpadded": "x,y\n" + B.replace("3.1", "3.1,,Mean,8"),
    "statistics beside in a sheet": [["x", "y"], [*PAIRS[0], None, "Mean", 8], *PAIRS[1:]],
    "a header over two rows of a sheet": [["x", "y"], ["x", "y"], *PAIRS],
    "a printed data frame": "  x    y\n" + rows("{x} {x} {y:4}"),
    "R's quoted row names": '"x" "y"\n' + rows('"car {x}" {x} {y}'),
    "psql": " x | y\n---+---\n" + rows(" {x} | {y}") + "(6 rows)\n",
    "reciprocal units": "x,y\n1/s,1/m\n" + B,
    "numbered columns": "x,y\n(1),(2)\n" + B,
    "USGS": "# USGS\nagency\tx\ty\n5s\t14n\t14n\n" + rows("USGS\t{x}\t{y}"),
    "a date and a time": "date time x y\n" + rows("2020-01-0{x} 10:00 {x} {y}"),
    "an id first": "id x y\n" + rows("s{x} {x} {y}"),
}


@pytest.mark.parametrize("name", READ)
def test_one_reading(fit, name):
    assert is_clean(fit(READ[name]))


def stray(line):
    return "x,y\n" + B.replace("4,", f"\n{line}\n4,"), line, "skip"


def below(line):
    return f"{IDS}{line}\n", line, "skip"


GERMAN = with_ids("AAABBB").replace("B,4", "A Ergebnis,6,15.2\nB,4") + "B Ergebnis,15,32.8\n"
PIVOT = IDS.replace("a,", "North,6,15.2\na,").replace("d,", "South,15,32.8\nd,")
REFUSED = {
    "an error": stray("error,timeout"),
    "a subtitle": stray("Day 2,afternoon"),
    "titled blocks": (f"# x y\n# T = 2 K\n{SPACED}\n# T = 3 K\n{OTHER_SPACED}", "T = 3", "lines"),
    "with no gap": (f"# x y\n# T = 2 K\n{SPACED}# T = 3 K\n{OTHER_SPACED}", "T = 3", "lines"),
    "a long title": (f"# x y\n{SPACED}\n# sample B, annealed\n{OTHER_SPACED}", "sample", "lines"),
    "numbers as titles": (f"x,y\n300,\n{B}\n400,\n{OTHER}", "400,", "lines"),
    "our rows after a wider one": (f"x,y\n{B}a,b,c\n1,2,3\n{OTHER}", "a,b,c", "lines"),
    "a mean after the last cell": (f"x,y\n{B}3.5,8.0,Mean\n", "Mean", "skip"),
    "an outlier": (f"x,y\n{B}7,40,outlier\n", "outlier", "skip"),
    "a remark": ("x,y\n" + B.replace("12.9", "12.9,redone"), "redone", "real"),
    "SD": below("SD,1.87,3.71"),
    "SEM": below("SEM,0.76,1.52"),
    "Std Error": below("Std Error,0.76,1.52"),
    "STDEV.S": below("STDEV.S,1.87,3.71"),
    "a sign for the mean": below("Ø,3.5,8"),
    "subtotals in another language": (GERMAN + "Gesamtergebnis,21,48\n", "A Ergebnis", "skip"),
    "a pivot table": (PIVOT + "Grand Total,21,48\n", "North", "skip"),
    "two statistics after a gap": (f"x,y\n{B}\n3.5,8.0\n1.87,3.71\n", "3.5,8.0", "skip"),
    "an unknown statistic": (IDS + "Mean,3.5,8\nSlope,2,1\n", "Slope", "skip"),
    "a maximum under numbered rows": (with_ids(X) + "Max,7,14\n", "Max,7,14", "skip"),
    "a maximum over a total": (IDS + "Max,7,14\nTotal,21,48\n", "Max,7,14", "skip"),
    "a bare sum": (f"x,y\n{B}21,48\n", "21,48", "skip"),
    "a bad first row": (IDS.replace("a,", "A,blank,BLQ\na,"), "A,blank,BLQ", "skip"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_two_readings(fit, name):
    content, quoted, option = REFUSED[name]
    with pytest.raises(pf.InputError, match=re.escape(quoted)) as error:
        fit(content)
    assert is_clean(fit(content, **advised(error, option)))


@pytest.mark.parametrize(
    ("header", "form", "columns"),
    [
        ("# columns x y", "{x} {y} 0.1", "x,y,e"),
        ("#L x y", "{x} {y} 0.1", "x,y,e"),
        ("Sample ID x y", "A {x} {y} 0.1", "id,x,y,e"),
        ("Station name x y", "A {x} {y} 0.1", "id,x,y,e"),
        ("time x y sd", "2020-01-01 10:00 {x} {y}", "time,x,y"),
        ("x,y,\n,sd,mean", "{x},0.{x},{y}", "x,sd,y"),
        ("x,y,Start,Increment,\nSequence,Volt,-6e-03,1e-05", "{x},{y},", "x,y"),
        ("#! FIELDS x y\n#! SET min 0", "{x} {y}", "x,y"),
        ("id,x,y,note", "{x},{y},0.1", "x,y,e"),
        ("x y", "{x} {x} {y}", "row,x,y"),
    ],
)
def test_names_that_may_belong_to_other_columns(fit, header, form, columns):
    with pytest.raises(pf.InputError, match=r"Line 1 .*columns="):
        fit(f"{header}\n{rows(form)}")
    assert is_clean(fit(f"{header}\n{rows(form)}", columns=columns))


def test_a_doubted_header_can_be_confirmed(fit):
    assert is_clean(fit("site id x y\n" + rows("A 7 {x} {y}"), header=1))


def test_a_name_over_two_columns_of_a_sheet(fit):
    with pytest.raises(pf.InputError, match="'y' over several columns"):
        fit([["x", "y"], [None, "sd", "mean"], *([x, 0.1, y] for x, y in PAIRS)])


@pytest.mark.parametrize(
    "table", ["0,0 1,2 2,4 3,6 6,12", "1,2.0 2,4.1 3,6.0 4,8.1 10,20.2", "1,2 1,2 2,4 4,8 8,16"]
)
def test_a_calibration_is_no_sum(fit, table):
    assert fit("x,y\n" + table.replace(" ", "\n")).n == 5
    labelled = (f"{label},{row}\n" for label, row in zip("ABCDE", table.split(), strict=True))
    assert fit("id,x,y\n" + "".join(labelled)).n == 5


def test_a_level_named_average_is_not_dropped(fit):
    with pytest.raises(pf.InputError, match="real='Average'"):
        fit("dose,x,y\nLow,1,3.1\nAverage,2,5.0\nHigh,3,6.9\n")


def test_a_long_file_with_hardly_any_notes(fit):
    content = "x,y,note\n" + B * 1000
    assert fit(content).mean[1] == pytest.approx(SLOPE)
    assert fit(content.replace("4.9", "4.9,redone", 2)).n == 6000


def test_summaries_in_a_long_file(fit):
    content = "id,x,y\n" + "".join(f"s{k},{k},{k % 2}\n" for k in range(6000))
    with pytest.raises(pf.InputError, match="skip='6002'"):
        fit(f"{content}Kaikki,17997000,3000\n")
    content = "g,x,y\n" + "".join(f"a,{k},1\nb,{k},2\nSubtotal,7,9\n" for k in range(2000))
    with pytest.raises(pf.InputError, match="skip='Subtotal'"):
        fit(content)
    assert fit(content, skip="Subtotal").n == 4000
    assert fit(content, skip=[2, "Subtotal"]).n == 3999
    with pytest.raises(pf.InputError, match="skip= has 'Subtotl'"):
        fit(content, skip="Subtotl,Subtotal")


def test_advice_never_puts_names_or_units_on_other_rows(fit, saved):
    content = f"x,y\n{B}t,temp\n{OTHER}"
    with pytest.raises(pf.InputError, match="t,temp") as error:
        fit(content)
    assert "lines='9-'" not in str(error.value)
    with pytest.raises(pf.InputError, match=r"not the nearest header .* line 8"):
        fit(content, lines="9-")
    content = f"x,y\ncm,V\n{B}x,y\nmm,V\n{OTHER}"
    with pytest.raises(pf.InputError, match="lines='11-'") as error:
        fit(content)
    assert "skip=" not in str(error.value)
    assert observe("y ~ x", saved(content), reading={"lines": "11-"}).design.units["x"] == "mm"


@pytest.mark.parametrize(
    ("content", "units"),
    [
        ("x,y\nLength,Voltage\ncm,V\n" + B, {}),
        ("x,y\nLength,Voltage\n(cm),(V)\n" + B, {"x": "cm", "y": "V"}),
        ("# x y\n# cm V\n" + SPACED, {"x": "cm", "y": "V"}),
        ("# x y\n# Run A\n" + SPACED, {}),
        ("# x y\n# checked twice\n" + SPACED, {}),
        ("#YY x y\n#yr degT m/s\n" + rows("2020 {x} {y}"), {"x": "degT", "y": "m/s"}),
        ("x,y\n%,V\n" + B, {"x": "%", "y": "V"}),
        ("x,y\n1/s,1/m\n" + B, {"x": "1/s", "y": "1/m"}),
        ("x,y\n(1),(2)\n" + B, {}),
        (
            "yyyy  x     y    af\n         degC  days\n" + rows("2020  {x}  {y:4}     3"),
            {"y": "degC"},
        ),
    ],
)
def test_units_under_the_header(saved, content, units):
    assert observe("y ~ x", saved(content)).design.units == units


@pytest.mark.parametrize(
    ("content", "x"),
    [
        ("id,x\n% fat,1\n% protein,\n% ash,3\n", [1, NAN, 3]),
        ("id,x\n# 1,1\n# 2,2\n3,3\n", [1, 2, 3]),
        ("#id,x\n# 1,1\n2,2\n3,3\n", [1, 2, 3]),
        ("id,x\na,1\n#b c,\nd,3\n", [1, NAN, 3]),
        ("id,x\nb,2\nc,3\nSample: d,\n", [2, 3, NAN]),
        ("id,x\nb,2\n# checked\nc,3\nSource: the lab\n", [2, 3]),
    ],
)
def test_a_full_line_of_new_points_is_a_row(fit, saved, content, x):
    line = fit("x,y\n1,1\n2,2\n3,3\n")
    np.testing.assert_allclose(line.predict(saved(content))["mean"], x)


@pytest.mark.parametrize("odd", ["pending,c", "\nerror,timeout\n4,d", "#3,c", "# so, then"])
def test_or_it_is_refused(fit, saved, odd):
    line = fit("x,y\n" + B)
    with pytest.raises(pf.InputError, match=r"ine [45] .*skip="):
        line.predict(saved(f"x,id\n1,a\n2,b\n{odd}\n"))


def test_one_unit_over_new_points_may_be_a_row(fit, saved):
    line, path = fit("x,y\n" + B), saved("x,z\n,V\n1,2\n3,4\n")
    with pytest.raises(pf.InputError, match="may be units") as error:
        line.predict(path)
    assert line.predict(path, **advised(error, "skip")).sizes == {"obs": 2}


def test_a_very_long_cell_is_refused_at_once(fit):
    start = time.process_time()
    with pytest.raises(pf.InputError, match="ine 8"):
        fit(f"x,y\n{B}{'1' * 50_000}x y z 1,2\n")
    assert time.process_time() - start < 10
