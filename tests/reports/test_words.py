import subprocess
import sys

import numpy as np
import pytest
from rich.console import Console

import plumbfit as pf
from plumbfit.digits import estimate, number
from plumbfit.spec.words import describe


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["one unknown size", "Chosen because the rows determine every weight"]),
        ({"sigma": 0.5}, ["one known size", "σ = 0.5 (β = 1/σ² = 4)"]),
        ({"sigma": "err"}, ["error bars in err, at face value", "N(0, errₙ²)"]),
        ({"sigma": "err", "errors": "relative"}, ["σ² errₙ²"]),
        ({"sigma": "err", "errors": "scatter"}, ["errₙ² + σ²", "σ ~ HalfNormal"]),
        ({"nu": 4}, ["Student-t", "ν = 4"]),
        ({"log_sigma": "x"}, ["log sd is linear in x"]),
        (
            {"alpha": pf.Gamma(2, 1), "beta": pf.Gamma(3, 1)},
            ["α ~ Gamma(2, 1)", "β = 1/σ² ~ Gamma(3, 1)"],
        ),
        ({"prior": "flat"}, ["improper"]),
        ({"prior": "ard"}, ["its own unknown precision", "intercept is not shrunk"]),
        ({"prior": pf.Normal(sd=[np.inf, 1])}, ["flat in 1 weight"]),
    ],
)
def test_each_model_is_described(line, options, expected):
    statements = describe(pf.fit("y ~ x", line, **options).problem)
    text = " ".join(part for s in statements for part in (s.words, *s.symbols))
    assert [phrase for phrase in expected if phrase not in text] == []


def test_a_term_that_is_a_sum_gets_brackets(line):
    (equation,) = describe(pf.fit("y ~ powers(x - 2, 2)", line).problem)[0].symbols
    assert equation == "y = w₀ + w₁·(x - 2) + w₂·(x - 2)^2 + ε"


def test_auto_says_why_it_shrinks(line):
    assert (
        "no more rows (6) than weights (8)"
        in describe(pf.fit("y ~ powers(x, 7)", line).problem)[2].words
    )


def test_printed_fit_has_the_known_numbers(line):
    lines = str(pf.fit("y ~ x", line, sigma="err", prior=pf.Normal(0, sd=10))).splitlines()
    assert lines[1] == "6 rows, 2 weights, exact posterior"
    assert ["x", "1.959", "0.103", "1.758", "2.160"] in [text.split() for text in lines]
    assert lines[-1] == "Log evidence: -9.45"


def test_rows_left_out_and_an_improper_prior_are_stated(line):
    fit = pf.fit("y ~ x", line | {"y": [np.nan, *line["y"][1:]]}, prior="flat")
    assert repr(fit) == "<Fit y ~ x: 5 rows (1 left out), 2 weights, exact posterior>"
    assert "No log evidence" in str(fit)


def test_names_stay_text_in_a_terminal_and_a_notebook(line):
    levels = ["a", "[red]<i>", "\x1b[2J"]
    fit, console = pf.fit("y ~ g", line | {"g": levels * 2}), Console(width=200, color_system=None)
    with console.capture() as shown:
        console.print(fit)
    assert "a]" in shown.get()
    assert "[red]<i>" in shown.get()
    assert "\x1b" not in shown.get()
    assert "[red]&lt;i&gt;" in fit._repr_html_()


def test_printing_and_diagnosing_import_nothing_heavy():
    code = (
        "import sys, plumbfit as pf\n"
        "fit = pf.fit('y ~ x', {'x': range(9), 'y': [1, 3, 2, 5, 4, 7, 9, 8, 8]})\n"
        "str(fit), fit._repr_html_(), str(fit.diagnose())\n"
        "print(*{'matplotlib', 'arviz', 'xarray', 'pymc'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ((43569.21, 471.3, 42645.4, 44493.0), ["43569", "471", "42645", "44493"]),
        (
            (2.5e-12, 1.23e-14, 2.476e-12, 2.524e-12),
            ["2.5000e-12", "1.23e-14", "2.4760e-12", "2.5240e-12"],
        ),
        ((3e41, 2e172, 0.119, 7.2e17), ["3.00e+41", "2.00e+172", "0.119", "7.20e+17"]),
        ((2.0, np.inf, -1.0, 5.0), ["2.00", "inf", "-1.00", "5.00"]),
        ((-1e-9, 1.0, -2.0, 2.0), ["0.00", "1.00", "-2.00", "2.00"]),
    ],
)
def test_digits_follow_the_uncertainty(row, expected):
    assert estimate(*row) == expected


def test_shown_numbers_read_back_to_a_hundredth_of_an_sd():
    rng = np.random.default_rng(0)
    for sd, ratio in zip(
        10 ** rng.uniform(-30, 30, 300), 10 ** rng.uniform(-3, 10, 300), strict=True
    ):
        row = sd * np.array([ratio, 1, ratio - 2, ratio + 2])
        assert [float(text) for text in estimate(*row)] == pytest.approx(row, abs=0.01 * sd, rel=0)
        assert float(number(sd)) == pytest.approx(sd, rel=0.005, abs=0)
