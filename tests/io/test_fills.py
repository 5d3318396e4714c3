"""What a file says of missing values drops a row only where it can mean nothing else."""

import io

import pytest

import plumbfit as pf

ROWS = "x,y\n-5,997\n-1,999\n0,1001\n1,1003\n5,1004\n"
B = "x,y\n1,3.1\n2,4.9\n3,{}\n4,8.8\n5,11.1\n6,12.9\n"


def fit(text, **reading):
    return pf.fit("y ~ x", io.StringIO(text), prior="flat", **reading)


@pytest.mark.parametrize(
    "comment",
    [
        *("Fill gas: N2, bias -5 V", "Na-acetate buffer, stored at -5 C", "Nullpunkt: -5"),
        *("Messfehler: -5 %", "Fill level: 5 cm", "Objective NA = 1"),
    ],
)
def test_an_ordinary_comment_drops_nothing(comment):
    assert fit(f"# {comment}\n{ROWS}").n == 5


@pytest.mark.parametrize(
    ("comment", "value"),
    [
        ("missing values: none, range -5 to 13", -5),
        ("sd is -1 if missing", -1),
        ("depth: missing value = 0", 0),
        ("Missing data: 999 for direction, 9999 for pressure", 999),
        ("Gaps are coded -5", -5),
    ],
)
def test_a_number_that_may_be_meant_for_another_column_is_refused(comment, value):
    with pytest.raises(pf.InputError, match=f"real='{value}'"):
        fit(f"# {comment}\n{ROWS}")
    assert fit(f"# {comment}\n{ROWS}", real=value).n == 5


@pytest.mark.parametrize(
    ("comment", "fill"),
    [("Missing values:\n#   -200", -200), ("Missing days are set to 9999", 9999)],
)
def test_more_ways_to_declare_one(comment, fill):
    assert fit(f"# {comment}\n{B.format(fill)}").mean[1] == pytest.approx(1.984, abs=5e-4)


@pytest.mark.parametrize(
    "fill", ["-6999", "7999", "-3276.8", "6553.5", "4294967295", "1e10", "-1e10", "9.999e9"]
)
def test_the_fill_values_of_loggers_are_refused(fill):
    with pytest.raises(pf.InputError, match="customary mark"):
        fit(B.format(fill))
