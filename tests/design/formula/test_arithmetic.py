"""Formulas that were meant as arithmetic give that arithmetic, or are refused."""

import numpy as np
import pandas as pd
import pytest

import plumbfit as pf

X = np.arange(1.0, 7)
STEPS = pd.DataFrame(
    {"x": X, "y": [0.1, -0.1, 5.1, 4.9, 10.1, 9.9], "a": X > 2, "b": X % 2 == 0, "z": X**0.5}
)


@pytest.mark.parametrize(
    "formula",
    [
        *(
            "y ~ x + x*x",
            "y ~ x:x",
            "y ~ x*z*x",
            "y ~ x*(x + z)",
            "y ~ x/x",
            "y ~ x/z",
            "y ~ log(x)*log(x)",
        ),
        *("y ~ (x - 1)**2", "y ~ x - z", "y ~ x - 3", "y ~ -x", "y ~ x + 0*z", "y*y ~ x"),
    ],
)
def test_a_term_never_vanishes(formula):
    with pytest.raises(pf.InputError, match=r"I\("):
        pf.fit(formula, STEPS)


@pytest.mark.parametrize(
    ("right", "count"),
    [
        ("x*z - x:z", 3),
        ("x - 1", 1),
        ("C(a)/x", 4),
        ("-1 + x", 1),
        (". - a - b", 3),
        ("(x + z)**2", 4),
        ("x*.", 8),
    ],
)
def test_operators_on_terms_still_work(right, count):
    assert len(pf.fit(f"y ~ {right}", STEPS).terms) == count


@pytest.mark.parametrize(
    ("code", "values"),
    [
        ("(x > 2) + (x > 4)", [0, 0, 1, 1, 2, 2]),
        ("(x > 2) - (x > 4)", [0, 0, 1, 1, 0, 0]),
        ("-(x > 2)", [0, 0, -1, -1, -1, -1]),
        ("exp(x > 2)", np.exp([0, 0, 1, 1, 1, 1])),
        ("a + b", [0, 1, 1, 2, 1, 2]),
        ("a & b", [0, 0, 0, 1, 0, 1]),
        ("a | b", [0, 1, 1, 1, 1, 1]),
        ("~a", [1, 1, 0, 0, 0, 0]),
        ("~a + (b & (x > 4)) + (a | b)", [1, 2, 1, 1, 1, 2]),
    ],
)
def test_truths_count_as_one_and_zero(code, values, tmp_path):
    fit = pf.fit(f"y ~ I({code})", STEPS, prior="flat")
    line = np.polyfit(values, STEPS.y, 1)
    assert fit.mean.values[::-1] == pytest.approx(line)
    fit.save(tmp_path / "fit.nc")
    predicted = pf.load(tmp_path / "fit.nc").predict(STEPS)["mean"].values
    assert predicted == pytest.approx(np.polyval(line, values), abs=1e-12)


def test_numpys_own_sum_counts_them_too():
    assert pf.fit("y ~ np.add(x > 2, x > 4)", STEPS, prior="flat").mean[1] == pytest.approx(5)


@pytest.mark.parametrize("code", ["x > 1 & a", "x & a", "~x"])
def test_logic_on_numbers_is_refused(code):
    with pytest.raises(pf.InputError, match="Cannot evaluate"):
        pf.fit(f"y ~ I({code})", STEPS)
