"""Files whose lines could be misread: each gives the clean table's numbers, or names a way out."""

import ast
import re

import numpy as np
import pytest

import plumbfit as pf
from plumbfit.io.formats import bulk, decoding, text
from tests.io import messy

X, Y = [1, 2, 3, 4, 5, 6], [3.1, 4.9, 7.2, 8.8, 11.1, 12.9]
SLOPE = np.polyfit(X, Y, 1)[0]
B = "".join(f"{x},{y}\n" for x, y in zip(X, Y, strict=True))
SPACED = B.replace(",", " ")
CO2 = """\
# CO2 as a mole fraction in dry air, in ppm
#
#  (-99.99 missing data;  -1 no data for #daily means in month)
#
#            decimal     average   interpolated    trend    #days
#             date                             (season corr)
1958   3    1958.208      315.71      315.71      314.62     -1
1958   4    1958.292      317.45      317.45      315.29     -1
1958   6    1958.458      -99.99      317.10      314.85     -1
1958   7    1958.542      315.86      315.86      314.98     28
"""


def with_ids(ids):
    return "id,x,y\n" + "".join(f"{i},{row}\n" for i, row in zip(ids, B.split(), strict=True))


IDS = with_ids("abcdef")


@pytest.fixture
def fit(tmp_path):
    def fit(content, formula="y ~ x", **reading):
        path = tmp_path / "data.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return pf.fit(formula, path, prior="flat", sigma=1.0, **reading)

    return fit


def advised(error, option):
    """The keyword as the message spells it."""
    value = re.search(rf"\b{option}=('[^']*'|\w+)", str(error.value))[1]
    return {option: ast.literal_eval(value)}


READ = {
    "mean and SD after a gap": IDS + "\nMean,3.5,8.0\nSD,1.87,3.71\n",
    "mean and SD": IDS + "Average,3.5,8\nStdev,1.87,3.70\nMin,1,3.1\nMax,6,12.9\nn,6,6\n",
    "the range before the mean": IDS + "Min,1,3.1\nMax,6,12.9\nMean,3.5,8\n",
    "a footer after a gap": "x y\n" + SPACED + "\nDrift 0.02\n",
    "subtotals": IDS.replace("d,", "Subtotal,6,15.2\nd,") + "Subtotal,15,32.8\n",
    "total first": IDS.replace("a,", "Total,21,48\na,"),
    "a total in the column of x": "x,y\n" + B + "Total,48\n",
    "a mean in the last column": "x,y,id\n" + B.replace("\n", ",a\n") + "3.5,8,Mean\n",
    "another table below": "# x y\n" + SPACED + "\n\n# t temp\n1 10.2\n2 19.9\n",
    "another table above": "# t temp\n1 10.2\n2 19.9\n\n\n# x y\n" + SPACED,
    "another table with a title": "x,y\n" + B + "\nCalibration\nt,temp,p\n1,10.2,3\n",
    "every id marked": with_ids(f"#10{x}" for x in X),
    "an id unlike the others": with_ids(["a", "b", "#5", "d", "e", "f"]),
    "a quoted colour": with_ids(["red", "tan", '"#ff0000"', "blue", "grey", "pink"]),
    "a percentage": with_ids(["water", "% fat", "ash", "salt", "sugar", "starch"]),
    "states and names": with_ids(["ND", "SD", "Max", "N", "Std", "Min"]),
    "a row out of use": "x,y\n" + B.replace("3,", "#2.5,80\n3,"),
    "UTF-16": ("x,y\n" + B).encode("utf-16"),
    "Windows-1252": ("x (µm),y\n" + B).encode("cp1252"),
    "NIST": "Data:  1 Response (y)\n       6 Observations\n\nData:  y  x\n"
    + "".join(f"   {y}  {x}\n" for x, y in zip(X, Y, strict=True)),
    "a lead-in": "# columns: x y\n" + SPACED,
    "NumPy's header over commas": "# x y\n" + B,
    "a flag": "x y\n" + SPACED.replace("12.9", "12.9 Provisional"),
    "a flag after a comma": "x,y\n" + B.replace("12.9", "12.9,Provisional"),
    "a footer": "x y\n" + SPACED + "Trend 1.98\n",
    "a column twice": "x,y,x\n" + "".join(f"{x},{y},{x}\n" for x, y in zip(X, Y, strict=True)),
    "a line break in a cell": "x,y,note\n" + B.replace("4.9", '4.9,"see\n7,8,9"'),
    "CR CR LF": ("x,y\n" + B).replace("\n", "\r\r\n"),
}


@pytest.mark.parametrize("name", READ)
def test_what_has_one_reading_is_read(fit, name):
    found = fit(READ[name])
    assert (found.n, found.mean[1].item()) == (6, pytest.approx(SLOPE))


RUNS = "Run A\nx,y\n" + B + "\nRun B\nx,y\n1,5\n2,3\n"
REFUSED = {
    "blocks with one header": ("Run A\nx,y\n" + B + "Run B\n1,5\n2,3\n", "Run B", "lines"),
    "blocks with two headers": (RUNS, "x,y", "lines"),
    "blocks behind #": ("# x y\n# Run A\n" + SPACED + "\n# Run B\n1 5\n", "# Run B", "lines"),
    "padded titles": (IDS.replace("a,", "Dry,,\na,") + "Wet,,\ng,1,5\n", "Wet", "lines"),
    "a comment or a header": ("# x y\n" + SPACED + "# t temp\n1 10.2\n", "# t temp", "lines"),
    "a stray line": ("x,y\n" + B.replace("3,", "lamp changed\n3,"), "lamp changed", "skip"),
    "a stray row": ("x y\n" + SPACED + "Drift 0.02\n", "Drift", "skip"),
    "a total that is not the sum": (IDS + "Total,21,50\n", "Total,21,50", "skip"),
    "a company": (with_ids(["BP", "Eni", "Total", "OMV", "Aral", "Esso"]), "Total", "real"),
    "a sum without a name": (IDS + ",21,48\n", ",21,48", "skip"),
    "a sum in another language": (IDS + "Yhteensä,21,48\n", "Yhteensä", "skip"),
    "a mean in another language": (IDS + "Promedio,3.5,8\n", "Promedio", "skip"),
    "a mean after a gap": ("x,y\n" + B + "\n3.5,8\n", "3.5,8", "skip"),
    "a statistic after a gap": (IDS + "\nR2,0.99,0.98\n", "R2", "skip"),
    "gnuplot's second data set": ("# x y\n" + SPACED + "\n\n1 5\n2 3\n", "Line 8", "lines"),
    "a marked id": (with_ids(["1", "2", "3", "4", "#5", "6"]), "#5,5,11.1", "real"),
    "a row behind a mark": (IDS + "#g,7,70\n", "#g,7,70", "skip"),
    "an open quote": ("x,y,n\n" + B.replace("3,", '7,70,"a\n3,') + "9,,b\n", "7,70", "skip"),
    "censored": ("x,y\n" + B + "7,< 0.5\n", "< 0.5", "missing"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_quotes_the_line_and_its_option_works(fit, name):
    content, quoted, option = REFUSED[name]
    with pytest.raises(pf.InputError, match=re.escape(quoted)) as error:
        fit(content)
    found = fit(content, **advised(error, option))
    assert (found.n, found.mean[1].item()) == (6, pytest.approx(SLOPE))


def test_a_file_that_is_read_for_several_models_is_judged_alike(tmp_path):
    (path := tmp_path / "data.csv").write_text(REFUSED["a marked id"][0])
    with pytest.raises(pf.InputError, match="may be a comment"):
        pf.compare(["y ~ x", "y ~ 1"], path)
    with pytest.raises(pf.InputError, match="may be a comment"):
        pf.split(path)
    assert len(pf.compare(["y ~ x", "y ~ 1"], path, real="#")) == 2


def test_lines_choose_either_table(fit):
    assert fit(RUNS, lines="12-").mean[1] == pytest.approx(-2)
    assert fit(RUNS.replace("B\nx,y", "B\ny,x"), lines=[12, 13]).mean[1] == pytest.approx(-0.5)
    assert fit(RUNS, lines=range(1, 9)).n == 6
    assert fit(RUNS, skip="10-11").n == 8


@pytest.mark.parametrize("header", ["# x y", "x y", "# y vs x", "# columns: x y", "a x y z"])
def test_names_land_only_if_there_is_one_for_each_column(fit, header):
    content = header + "\n0.5 3.1 0.1\n1.0 4.9 0.1\n1.5 7.2 0.2\n2.0 8.8 0.3\n"
    with pytest.raises(pf.InputError, match=f"Line 1 .*{header}.*columns="):
        fit(content)
    for columns in ("x,y,err", "x y err", ["x", "y", "err"]):
        assert fit(content, columns=columns).mean[1] == pytest.approx(3.88)
    with pytest.raises(pf.InputError, match="columns= has 2 names"):
        fit(content, columns="x,y")


def test_counting_from_one_is_not_a_column_of_row_names(fit):
    with pytest.raises(pf.InputError, match="has 2 names"):
        fit("x y\n" + SPACED.replace("\n", " 0.1\n"))


def test_names_that_match_in_number_must_stand_over_their_columns(fit):
    rows = "".join(f"2020  {x:6}  {y:8}  0.1\n" for x, y in zip(X, Y, strict=True))
    with pytest.raises(pf.InputError, match="'st dev', which may not be the name"):
        fit("           x         y  st dev\n" + rows)


def test_two_comments_that_name_the_columns_differently(fit):
    content = "# x y\n# y x\n" + SPACED
    with pytest.raises(pf.InputError, match="line 1 name the columns differently"):
        fit(content)
    assert fit(content, header=1).mean[1] == pytest.approx(SLOPE)
    assert fit("# x y\n# x y\n" + SPACED).n == 6


def test_a_header_in_the_middle_of_its_rows(fit):
    content = f"7,15\n8,17\nx,y\n{B}"
    with pytest.raises(pf.InputError, match="rows above it as well as below") as error:
        fit(content)
    assert fit(content, **advised(error, "header")).mean[1] == pytest.approx(SLOPE)


def test_a_monthly_record_with_names_over_two_lines(fit):
    with pytest.raises(pf.InputError, match=r"Line 5 .* has 5 names, but line 7 has 7 cells"):
        fit(CO2, "average ~ decimal")
    found = fit(CO2, "average ~ decimal", columns="year,month,decimal,average,filled,trend,days")
    slope = np.polyfit([1958.208, 1958.292, 1958.542], [315.71, 317.45, 315.86], 1)[0]
    assert (found.left_out, found.mean[1].item()) == (1, pytest.approx(slope))


@pytest.mark.parametrize(
    ("declaration", "fill"),
    [
        *(("# missing value: -999", "-999"), ("# _FillValue = 1e+20", "1.0E20")),
        *(("Missing months are shown as -99.99.", "-99.990"), ("NODATA_value -1", "-1")),
        *(("# fill value: 0", "0"), ("# -1 = no data", "-1"), ("missing_value,9999", "9999")),
    ],
)
def test_a_declared_fill_value_is_missing(fit, declaration, fill):
    table = "x,y\n" + B.replace("7.2", fill)
    for content in (f"{declaration}\n{table}", f"{table}\n# {declaration}\n"):
        assert fit(content).mean[1] == pytest.approx(1.984, abs=5e-4)
    assert fit(f"{declaration}\n{table}", real=fill).n == 6


@pytest.mark.parametrize("fill", ["-999", "-99.9", "9999", "1e20", "-9999.0", "999.9", "-32768"])
def test_a_customary_fill_value_far_outside_is_refused(fit, fill):
    content = "x,y\n" + B.replace("7.2", fill)
    with pytest.raises(pf.InputError, match="in line 4") as error:
        fit(content)
    assert fit(content, **advised(error, "missing")).mean[1] == pytest.approx(1.984, abs=5e-4)
    assert fit(content, **advised(error, "real")).problem.rows.y[2] == float(fill)


def test_a_customary_value_among_its_like_is_data(fit):
    assert fit("x,y\n1,-850\n2,-999\n3,-400\n997,1\n998,2\n999,99\n4,60\n").n == 7
    assert fit("# missing values: 3\nx,y\n10,1\n20,2\n").n == 2
    with pytest.raises(pf.InputError, match="speaks of missing values"):
        fit("# missing values: 3\nx,y\n" + B)


@pytest.mark.parametrize("cell", ["<0.5", "3o"])
def test_a_response_is_never_advised_to_be_labels(fit, cell):
    with pytest.raises(pf.InputError, match=f"'{cell}' in line 4") as error:
        fit(("x,y\n" + B.replace("7.2", cell)).replace("\n", "\r\r\n"))
    assert "C(" not in str(error.value)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Subtotal,1,2", "may be a summary"),
        ("Run B,,", "another table"),
        ("#s1,1,2", "may be a comment"),
        ("s1,1,-999", "customary"),
    ],
)
def test_the_middle_of_a_long_file_is_judged_too(fit, monkeypatch, line, message, stream):
    monkeypatch.setattr(decoding, "BLOCK_SIZE", 5000)
    monkeypatch.setattr(bulk, "LEAST_LINES", 50)
    monkeypatch.setattr(text, "TAIL_LINES", 30)
    rows = [f"s{k},{k},{k % 7}" for k in range(3000)]
    content = "\n".join(["id,x,y", *rows[:1500], line, *rows[1500:]])
    with pytest.raises(pf.InputError, match=f"ine 1502 .*{message}"):
        fit(content, stream=stream)
    assert fit(content, stream=stream, skip=1502).n == 3000


def test_the_total_of_a_file_too_long_to_check(fit):
    rows = "".join(f"s{k},{k},{k % 7}\n" for k in range(5000))
    assert fit(f"id,x,y\n{rows}Total,,14995\n").n == 5000
    with pytest.raises(pf.InputError, match="may be a summary"):
        fit(f"id,x,y\n{rows}Total,5000,3\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_one_odd_letter_is_decoded(fit, encoding):
    for letter in "µé°±Øß€²" if encoding == "cp1252" else "µéΣΩ°Ø€合ж✅":
        content = f"g,y\n{letter},1\nz,2\n".encode(encoding)
        assert f"g[{letter}]" in fit(content, "y ~ 0 + g").terms


def test_a_known_table_is_read_or_refused_and_never_misread():
    ordinary, ambiguous, wrong = messy.outcomes(400)
    assert wrong == []
    assert ordinary["read"] >= 0.99 * ordinary.total()
    assert ambiguous["read"] > 0 < ambiguous["refused"]


def test_split_and_averaged_predictions_read_as_a_fit_does(tmp_path):
    (path := tmp_path / "data.csv").write_text(f"x,y\n{B}7,-999\n")
    with pytest.raises(pf.InputError, match="customary"):
        pf.split(path)
    (new := tmp_path / "new.csv").write_text("x\n1\n\n3\n")
    models = pf.average(["y ~ x", "y ~ 1"], path, missing=-999)
    assert np.isnan(models.predict(new)["mean"]).values.tolist() == [False, True, False]
