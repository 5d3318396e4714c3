import csv
import gzip
import io
import json
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import plumbfit as pf
from plumbfit.design.inputs import observe
from plumbfit.io.formats import bulk, decoding, text

X, Y = [0.5, 1, 2.25], [-1.5, 1250.75, 3]
BODY = "0.5,-1.5\n1,1250.75\n2.25,3\n"
CLEAN = "x,y\n" + BODY
SPACED = BODY.replace(",", " ")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def columns(path, formula="y ~ 0 + x", **reading):
    rows = observe(formula, path, reading=reading).rows
    return [rows.phi[:, 0].tolist(), rows.y.tolist()]


SAVINGS = {
    "semicolons and decimal commas": "x;y\n0,5;-1,5\n1;1250,75\n2,25;3\n",
    "quoted decimal commas": 'x,y\n"0,5","-1,5"\n1,"1250,75"\n"2,25",3\n',
    "thousands": 'x,y\n0.5,-1.5\n1,"1,250.75"\n2.25,3\n',
    "German thousands": "x;y\n0,5;-1,5\n1;1.250,75\n2,25;3\n",
    "French thousands": "x;y\n0,5;−1,5\n1;1\u202f250,75\n2,25;3\n",
    "exponents": "x,y\n.5,-1.5D+00\n+1.,1.25075E3\n225e-2,3\n",
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": "x y\n" + SPACED,
    "spaces and decimal commas": "x y\n" + SPACED.replace(".", ","),
    "aligned": "   x        y\n 0.5     -1.5\n   1  1250.75\n2.25        3\n",
    "aligned, with a name of two words": "run no  x  y\n1  0.5  -1.5\n2  1  1250.75\n3  2.25  3\n",
    "spaces and units": "x (m) y [kg]\n" + SPACED,
    "spaces and a remark": "x y\n" + SPACED.replace("-1.5", "-1.5  # odd"),
    "a date and a time": "day at x y\n"
    + "".join(f"2020-01-01 9:30 {s}" for s in SPACED.splitlines(True)),
    "a timestamp": "when x y\n" + "".join(f"2020-01-01 9:30 {s}" for s in SPACED.splitlines(True)),
    "long preamble": "".join(f"key {k},{k}\n" for k in range(300)) + CLEAN,
    "long comments": "# said at length\n" * 1200 + CLEAN,
    "padded": 'x , y\n0.5 , "-1.5"\n1 , 1250.75\n 2.25 , 3 \n',
    "Markdown": "| x | y |\n|---|---|\n| 0.5 | -1.5 |\n| 1 | 1250.75 |\n| 2.25 | 3 |\n",
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "bare CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "blank rows": "\n\nx,y\n\n" + BODY.replace("\n", "\n,\n\n"),
    "title": "Results, run 3\nDate,2020-01-01\n\n" + CLEAN,
    "title padded with commas": "Results,\n,\n" + CLEAN,
    "title with a stray quote": '"Results\n' + CLEAN,
    "title that names the columns": "y x\nx y\n" + SPACED,
    "Excel's hint": "sep=,\n" + CLEAN,
    "comments": '# y, x, "z\n' + CLEAN.replace("1,1250", '# 7,"8\n1,1250'),
    "header behind #": "# made by hand\n# x y\n" + SPACED,
    "header behind # and a comma": "#x,y\n" + BODY,
    "header behind # and a tab": "#\tx\ty\n" + BODY.replace(",", "\t"),
    "a column named #": "#,x,y\n1,0.5,-1.5\n2,1,1250.75\n3,2.25,3\n",
    "units row": "x,y\n(m),kg\n" + BODY,
    "units in names": "x / m,y (kg m)\n" + BODY,
    "capitals": "X,Y\n" + BODY,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "pandas' index": ",x,y\n0,0.5,-1.5\n1,1,1250.75\n2,2.25,3\n",
    "R's row names": '"x" "y"\n"1" 0.5 -1.5\n"2" 1 1250.75\n"3" 2.25 3\n',
    "notes left off": 'x,y,note\n0.5,-1.5\n1,1250.75,"a\nb, 2, c, d"\n2.25,3\n',
    "footer": CLEAN + "\nSource: the lab\n",
    "totals": "name,x,y\na,0.5,-1.5\nb,1,1250.75\nc,2.25,3\nTotal,3.75,1252.25\n",
    "two files joined": CLEAN.replace("2.25", "x,y\n2.25"),
    "missing values": CLEAN + "".join(f"7,{m}\n" for m in ("", "NA", "nan", "-", "***", "#N/A")),
    "#N/A first": CLEAN + "#N/A,4\n",
}


@pytest.mark.parametrize("name", SAVINGS)
def test_ordinary_savings_give_the_same_numbers(saved, name):
    assert columns(saved(SAVINGS[name])) == [X, Y]


@pytest.mark.parametrize(
    "content", [BODY, SPACED, "A title\n# more\n" + SPACED, BODY.translate({44: ";", 46: ","})]
)
def test_columns_without_a_header_are_numbered(saved, content):
    assert columns(saved(content), "c2 ~ 0 + c1") == [X, Y]


@pytest.mark.parametrize(
    ("content", "message", "reading", "y"),
    [
        ("x;y\n1;1.234\n2;2.500\n", "'1.234' in line 2.*decimal=", {"decimal": "."}, [1.234, 2.5]),
        ("x;y\n1,5;1.234\n2;2.500\n", "1.234 or 1234", {"thousands": "."}, [1234, 2500]),
        ("x,y\n1,987\n2,1.234\n", "'1.234' in line 3", {"decimal": ","}, [987, 1234]),
        ('x,y\n1,"1,234"\n2,5\n', "thousands=','", {"thousands": ","}, [1234, 5]),
        ("x,y\n1,2\n2,lost\n3,4\n", "'lost' in line 3.*missing=", {"missing": "lost"}, [2, 4]),
        ("x,y\n1,2\n".encode("utf-16-le"), "encoding=", {"encoding": "utf-16-le"}, [2]),
        ("x:y\n1:2\n", "no column 'y'", {"sep": ":"}, [2]),
    ],
)
def test_what_is_unclear_names_the_option_that_settles_it(saved, content, message, reading, y):
    with pytest.raises(pf.InputError, match=message):
        columns(saved(content))
    assert columns(saved(content), **reading)[1] == y


def test_three_decimals_are_not_doubted_without_a_reason(saved):
    assert columns(saved("x,y\n1,1.234\n2,2.500\n"))[1] == [1.234, 2.5]
    assert columns(saved("x;y\n0,5;1,234\n2;2,500\n"))[1] == [1.234, 2.5]


def test_options_for_the_header_and_for_a_missing_number(saved):
    path = saved("x,y\nx,y,\n1,-999.0\n2,3\n")
    assert columns(path, header=2, missing=-999) == [[2], [3]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\nx,y\n1,2\n# c\n2,3\n\n2o,3\n3,4\n", "x has '2o' in line 8 of data.csv"),
        ("x,y\n1,2\noops,3\n3,4\n", "x has 'oops' in line 3"),
        ("x,y\noops,2\n2,3\n3,4\n", "x has 'oops' in line 2"),
        ('n,x,y\n"a\nb",1,2\nc,2,#DIV/0!\nd,3,4\n', "'#DIV/0!' in line 4"),
        ("x,y\n1,2\n#REF!,3\n3,4\n", "'#REF!' in line 3"),
        ("x,y\n1,2\n１,3\n3,4\n", "'１' in line 3"),
        ("x,y\n1 kg,2\n2 kg,3\n", "'1 kg' in line 2"),
        ("x;y\n1.5;2\n2,5;3\n3.5;4\n", "'2,5' in line 3.*decimal mark"),
        ("x;y\n1.234;2\n2.345;3\n3,4;4\n", "'1.234' in line 2"),
        ("x,y\n1,2\n2,3\n3,4,5\n", "Line 4 .* has 3 cells, but the table has 2 columns"),
        ("x,y\n1,2,5\n2,3,5\n3,4,5\n", "has 2 names, but line 2 has 3 cells"),
        ("x,y,z\n1,2,3\n2,4\n3,4,5\n", "Line 3 .* has 2 cells"),
        ("x  y  z\n1  2  a\n2     b\n3  4  c\n", "Line 3 .* has 2 cells"),
        ('x,y,n\n1,2,a\n2,3,"b\n3,4,c\n4,5,d\n', "line 3 .* quote is never closed"),
        ('x,y,n\n1,2,a\n2,3,"b\n3,4,c\n', "line 3 .* quote is never closed"),
        ('x,y,n\n1,2,a\n2,3,"\n3,4,"\n4,5,d\n', "line 3 .* quote is never closed"),
        ("x,y\n1,2\n2,3\ny,x\n1,5\n2,7\n", "Line 4 .* 'y,x', is not a row"),
        ("x,y\nq,oops\na,2\nb,3\na,4\n", "y has 'oops' in line 2"),
        ("x,y\n1.0 ± 0.1,2\n2.0 ± 0.1,3\n", "x has '1.0 ± 0.1' in line 2"),
        ("x,y\n" + "".join(f"USD {k}.5,1\n" for k in range(30)), "x has 'USD 0.5' in line 2"),
        ("x,y\n#1,2\n#2,3\n", "Line 2 .* may be a comment or a row"),
        ("x,y\n1,2\n2,inf\n", "y is infinite in line 3"),
        ("x,y,y\n1,2,3\n", "'y' could mean 2 columns"),
        ("x (m),x (cm),y\n1,2,3\n", "'x' could mean 2 columns"),
        ("time,mass\n1,2\n", "no column 'y' .* The columns are 'time', 'mass'"),
        ("x,y\n", "no rows"),
        ("\n\n", "is empty"),
        ("", "is empty"),
        (b"PAR1 cut short", "Cannot read"),
        (b"PK\x03\x04 cut short", "Cannot read"),
        (b"\x89HDF\r\n\x1a\n cut short", "Cannot read"),
    ],
)
def test_bad_files(saved, content, message):
    with pytest.raises(pf.InputError, match=message):
        columns(saved(content))


@pytest.mark.parametrize(
    ("reading", "message"),
    [
        ({"sigam": 1}, "Unknown option sigam="),
        ({"decimal": ";"}, "decimal= must be one of"),
        ({"decimal": ",", "thousands": ","}, "cannot both"),
        ({"header": -1}, "header=-1"),
        ({"header": 99}, "nothing to read in line 99"),
        ({"sep": ", "}, "sep="),
        ({"encoding": "klingon"}, "encoding="),
        ({"encoding": "hex"}, "encoding="),
        ({"sheet": "a"}, "sheet= is for workbooks"),
    ],
)
def test_bad_options(saved, reading, message):
    with pytest.raises(pf.InputError, match=message):
        columns(saved(CLEAN), **reading)


def test_what_is_not_a_file(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(pf.InputError, match=f"Cannot read {path}"):
            columns(path)


def test_the_notes_say_what_was_read(saved):
    content = "Title\nX;y;g\nm;s;\n1;2,5;a\n# c\n2;;b\n3;4;b\n;;c\nEnd\n"
    assert observe("y ~ x + g", saved(content)).notes == (
        "Read 4 rows from data.csv.",
        "Cells are separated by semicolons, with decimal commas.",
        "Skipped 1 line above the table.",
        "Skipped 1 line of units or text under the names.",
        "Took the column 'X' as x.",
        "g holds 2 labels: 'a', 'b'.",
        "Skipped 1 comment line.",
        "Skipped 1 line of text.",
        "Left out 2 rows with a missing value in y (2), x (1) (the first is line 6 of data.csv).",
    )


def test_labels_that_look_like_numbers_or_gaps(saved):
    path = saved("g,y\n1,1\n2,2\n3a,3\nNone,4\nNA,5\n")
    fit = pf.fit("y ~ 0 + C(g)", path, prior="flat", sigma=1.0, missing="NA")
    assert fit.terms == ("C(g)[1]", "C(g)[2]", "C(g)[3a]", "C(g)[None]")
    assert fit.predict({"g": [2]})["mean"].item() == pytest.approx(2)
    assert fit.predict(saved("g\n1\n", "new.csv"))["mean"].item() == pytest.approx(1)


@pytest.mark.parametrize("content", ["x\n0,5\n1\n", "X\n0.5\n1\n", "Title\nx,z\n0.5,a\n1,b\n"])
def test_a_file_of_new_points(line, saved, content):
    fit = pf.fit("y ~ x", line)
    assert_array_equal(fit.predict(saved(content))["mean"], fit.predict([0.5, 1])["mean"])


def test_no_row_of_labels_is_taken_for_a_remark(saved):
    fit = pf.fit("y ~ 0 + g", saved("g,y\nq,\n01,1\nmax,2\nmean,3\n"), prior="flat", sigma=1.0)
    assert (fit.n, fit.left_out) == (3, 1)
    for new in ("g,k\nmax,\nmean,2\n01,\n", "g,k\nmax\nmean,a\n01\n", "g\nmax\nmean\n01\n"):
        assert fit.predict(saved(new))["mean"].values == pytest.approx([2, 3, 1])


def test_codes_keep_their_digits(saved):
    assert pf.fit("y ~ 0 + C(g)", saved("g,y\n01,1\n1,2\n")).terms == ("C(g)[01]", "C(g)[1]")
    assert len(pf.fit("y ~ C(g)", {"g": [2**60, 2**60 + 1], "y": [1, 2]}).terms) == 2


def test_a_ragged_first_row_is_no_title(saved):
    with pytest.raises(pf.InputError, match=r"Line 1 of data\.csv, '1,2,9', has 3 cells"):
        columns(saved("1,2,9\n" + BODY), "c2 ~ c1")


def test_other_formats(saved, tmp_path):
    frame = pd.DataFrame({"x": X, "y": Y})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.set_index("x").to_parquet(tmp_path / "indexed")
    frame.set_index("x").to_xarray().to_netcdf(tmp_path / "a.nc")
    frame.to_xarray().to_netcdf(tmp_path / "classic.nc", engine="scipy")
    frame.to_excel(tmp_path / "a.xlsx")
    saved(gzip.compress(CLEAN.encode()), "a.csv.gz")
    for path in (*tmp_path.iterdir(), io.StringIO(CLEAN), io.BytesIO(CLEAN.encode())):
        assert columns(path) == [X, Y]


def test_a_workbook_as_people_lay_it_out(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About these data"])
    sheet = book.create_sheet("runs")
    for row in (["Run 3"], [], [None, "X (m)", "y"], [None, "m", "kg"], [None, 0.5, "-1,5"]):
        sheet.append(row)
    for row in ([None, 1, 1250.75], [None, 1.234, "n/a"], [None, 2.25, 3], ["Total", 4, 5]):
        sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    assert columns(path) == columns(path, sheet="runs") == [X, Y]
    with pytest.raises(pf.InputError, match="no sheet 'other', only 'Sheet', 'runs'"):
        columns(path, sheet="other")
    sheet["B6"] = "one"
    book.save(path)
    with pytest.raises(pf.InputError, match="'one' in line 6"):
        columns(path)


@pytest.mark.parametrize("size", [3000, 70_000])
def test_long_files_keep_every_digit_and_line_number(saved, monkeypatch, size):
    monkeypatch.setattr(decoding, "BLOCK_SIZE", size)
    y = np.random.default_rng(0).normal(size=9000).tolist()
    lines = [f"{k},{value!r},n" for k, value in enumerate(y)]
    lines[40:1000:3] = [f'{line[:-1]}"two\nlines"' for line in lines[40:1000:3]]
    content = "x,y,note\n" + "\n".join(lines) + "\nTotal,1,\n"
    assert columns(saved(content)) == [list(range(9000)), y]
    line = content[: content.index("\n6000,")].count("\n") + 2
    with pytest.raises(pf.InputError, match=f"'6ooo' in line {line} "):
        columns(saved(content.replace("\n6000,", "\n6ooo,")))


ODD_LINES = ["", "# a,b,c", "% 1 2 3", "x,y,note", ",,", "Run 2,,", '"Run, 2",,', "7,,n", "7,8"]


@pytest.mark.parametrize("odd", ["7,8,5%", *ODD_LINES, "7,8,n,9", '7,8,"a, b"', "7,8,n # so"])
@pytest.mark.parametrize(
    ("sep", "end"), [(",", ""), (",", ","), ("\t", ""), (" ", ""), ("   ", "")]
)
def test_long_runs_are_split_as_single_lines_are(saved, monkeypatch, sep, end, odd):
    def read(least_lines):
        monkeypatch.setattr(bulk, "LEAST_LINES", least_lines)
        try:
            observed = observe("y ~ x", path)
        except pf.InputError as error:
            return str(error)
        return observed.rows.frame.to_dict("list"), observed.notes

    monkeypatch.setattr(text, "TAIL_LINES", 30)
    lines = ["x,y,note", *(f"{k},{k / 8},n" for k in range(150))]
    lines.insert(70, odd)
    path = saved("".join(f"{line}{end}\n" for line in lines).replace(",", sep))
    assert read(50) == read(10**6)


@pytest.mark.parametrize("footer", ["Source: Smith, 2020", "\nNote: x, y\nSee the log"])
def test_a_footer_may_hold_the_separator(saved, footer):
    assert columns(saved(CLEAN + footer)) == columns(saved("x y\n" + SPACED + footer)) == [X, Y]
    with pytest.raises(pf.InputError, match="Line 2"):
        columns(saved("x,y\nError: jam,2\n" + BODY))


@pytest.mark.parametrize("stream", [False, True])
def test_an_evenly_spaced_index_is_a_column_of_a_parquet_file(tmp_path, monkeypatch, stream):
    monkeypatch.setattr("plumbfit.io.formats.parquet.PART_CELLS", 2)
    pd.DataFrame({"y": Y}, pd.RangeIndex(2000, 2015, 5, name="x")).to_parquet(tmp_path / "data")
    assert columns(tmp_path / "data", stream=stream) == [[2000, 2005, 2010], Y]


def test_standard_input_is_read_twice_without_heavy_imports():
    code = (
        "import json, sys, plumbfit as pf\n"
        "fits = [pf.fit(formula, '-') for formula in ('y ~ x', 'y ~ 1')]\n"
        "fits[0].summary()\n"
        "print(json.dumps([fits[1].n, fits[1].notes[0], list(sys.modules)]))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], input=CLEAN.encode())
    n, note, modules = json.loads(output)
    assert (n, note) == (3, "Read 3 rows from standard input.")
    assert not {"xarray", "dask", "pymc", "matplotlib", "scipy.stats"} & set(modules)


WILD = {
    "Excel_output.csv": ("y ~ 0 + x", ";", 1, (0, 1), 13),
    "PicoScopeData.txt": ("`Kanal A` ~ 0 + Frequenz", "\t", 3, (0, 1), 50),
    "GLB.Ts+dSST.csv": ("DJF ~ 0 + year", ",", 2, (0, 15), 142),
    "drowning.txt": ("c2 ~ 0 + c1", " ", 0, (0, 1), 34),
    "absorbance.txt": ("absorbance ~ 0 + concentration", "\t", 1, (0, 1), 6),
}


@pytest.mark.parametrize("name", WILD)
def test_wild_files_equal_their_clean_copies(shared_data, name):
    formula, sep, skip, wanted, count = WILD[name]
    path = shared_data / "wild" / name
    rows = [*csv.reader(path.read_text().splitlines()[skip:], delimiter=sep)]
    rows = [row for row in rows if row and row[wanted[1]] != "***"]
    clean = [[float(row[j].replace(",", ".")) for row in rows] for j in wanted]
    assert len(rows) == count
    assert columns(path, formula) == clean
