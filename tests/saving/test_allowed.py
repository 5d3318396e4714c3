"""A saved formula is arithmetic on columns, and no more."""

import numpy as np
import pytest

import plumbfit as pf
from plumbfit.design.formula.side import Side
from plumbfit.saving.allowed import check_formula
from tests.saving import cases
from tests.saving.test_saving import rewrite

COLUMNS = ("x", "z", "g", "a b")
# Each of these would make the file `ran`, in the test's own folder.
CODE = [
    "open('ran', 'w')",
    "{open('ran', 'w')}",
    "scale(open('ran', 'w')) ~ x",
    "open('ran', 'w').close() ~ x",
    "np.savetxt('ran', x)",
    "I(x.to_csv('ran'))",
    "I(__import__('pathlib').Path('ran').touch())",
    "I((lambda: open('ran', 'w'))())",
    "I([open('ran', 'w') for _ in [1]])",
    "I(f\"{open('ran', 'w')}\")",
    "bs(x, df=open('ran', 'w'))",
    "bs(x, **{'df': open('ran', 'w')})",
    "I(`open`('ran', 'w'))",
    "I(Q('open')('ran', 'w'))",
    "ｏｐｅｎ('ran', 'w')",
]


@pytest.mark.parametrize("text", CODE)
@pytest.mark.parametrize("side", ["basis", "response"])
def test_code_in_a_file_is_refused_and_not_run(text, side, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases.fitted("powers").save("fit.nc")
    rewrite("fit.nc", lambda header: header["design"][side]["columns"].update(formula=text))
    with pytest.raises(pf.InputError, match=r"Cannot load fit\.nc: its formula"):
        pf.load("fit.nc")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "text",
    [
        "I(x.__class__)",
        "I(x[0])",
        "I((log := abs)(x))",
        "np.log(x, z)",
        "np.log(x, out=z)",
        "scale(x, _state=z)",
        "I(exec)",
        "z ~ x",
        "I(x + 9 ** 9 ** 9)",
        "I(x + k ** k ** k)",
        "I(x + (1 << 99999999999))",
        "I(g == 'a' * 99999999999)",
        "I(x +",
    ],
)
def test_refused(text):
    with pytest.raises(pf.InputError):
        check_formula(Side(text, COLUMNS, {"k": 9}))


@pytest.mark.parametrize(
    "text",
    [
        "1 + (a + b) ** 2 + a:b - 1",
        "I(x ** 2 / 10 ** -3) + {2 ** x} + np.sin(2 * np.pi * x)",
        "np.where((x > 1) & (g == 'a'), x, 0) + np.maximum(x - k ** 2, 0)",
        "C(g, Treatment('O\\'Brien')) + C(g, contr.poly, levels=['a', 'b'])",
        "bs(`a b`, knots=[1, 2.5], extrapolation='clip') + Q('a b') + `open('x')`",
    ],
)
def test_allowed(text):
    assert check_formula(Side(text, COLUMNS, {"k": 9})) is None


def wiggle(x):
    return np.sin(x)


@pytest.mark.parametrize(
    ("formula", "named"), [("y ~ wiggle(x)", "wiggle"), ("y ~ np.i0(x)", "np.i0")]
)
def test_what_could_not_be_loaded_is_refused_when_saved(formula, named, tmp_path):
    fit = pf.fit(formula, cases.table())
    with pytest.raises(pf.InputError, match=f"cannot be saved.*{named}"):
        fit.save(tmp_path / "fit.nc")
    assert not list(tmp_path.iterdir())
