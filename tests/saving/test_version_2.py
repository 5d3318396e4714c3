"""Files of format version 2, which every later release must read."""

import json

import numpy as np
import pytest

import plumbfit as pf
from plumbfit.saving.design import add_spline_reach, read_design, write_design
from plumbfit.saving.values import encode
from tests.saving.version_2.make import FITS, FOLDER, numbers


@pytest.mark.parametrize("name", FITS)
def test_it_gives_the_numbers_that_it_was_saved_with(name):
    found = numbers(pf.load(FOLDER / f"{name}.nc"))
    for key, expected in json.loads((FOLDER / f"{name}.json").read_text()).items():
        np.testing.assert_allclose(found[key], expected, rtol=1e-5)


def test_it_keeps_its_units_and_ranges():
    problem = pf.load(FOLDER / "bounds.nc").problem
    assert (problem.design.units, problem.ranges["u"]) == ({"u": "m"}, (0, 10))


@pytest.mark.parametrize(
    "call",
    [
        "bs(x, df=6)",
        "bs(x, df=3, lower_bound=-20, upper_bound=20)",
        "bs(x, df=6, degree=2, include_intercept=True, lower_bound=-20, upper_bound=20)",
        "bs(x, knots=[1, 2], lower_bound=-20, upper_bound=20)",
        "cr(x, df=4, constraints='center')",
        "cr(x, knots=[1, 2])",
        "cc(x, df=4)",
        "cc(x, df=4, lower_bound=-20, upper_bound=20)",
    ],
)
def test_a_spline_gets_the_reach_that_a_new_fit_has(call):
    x = np.linspace(0, 4, 30)
    design = pf.fit(f"y ~ {call}", {"x": x, "y": np.sin(x)}).problem.design
    state = design.sides[1].state[call][call]
    old = {key: value for key, value in state.items() if key != "reach"}
    old |= {} if "knots=" in call else {"low": 0.0, "high": 4.0}
    saved = write_design(design)
    saved["basis"]["columns"]["state"][call][call] = encode(old, call)
    add_spline_reach(saved)
    np.testing.assert_equal(read_design(saved).sides[1].state[call][call], state)
