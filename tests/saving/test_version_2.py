"""Files of format version 2, which every later release must read."""

import json

import numpy as np
import pytest

import plumbfit as pf
from tests.saving.version_2.make import FITS, FOLDER, numbers


@pytest.mark.parametrize("name", FITS)
def test_it_gives_the_numbers_that_it_was_saved_with(name):
    found = numbers(pf.load(FOLDER / f"{name}.nc"))
    for key, expected in json.loads((FOLDER / f"{name}.json").read_text()).items():
        np.testing.assert_allclose(found[key], expected, rtol=1e-5)


def test_it_keeps_its_units_and_ranges():
    problem = pf.load(FOLDER / "bounds.nc").problem
    assert (problem.design.units, problem.ranges["u"]) == ({"u": "m"}, (0, 10))
