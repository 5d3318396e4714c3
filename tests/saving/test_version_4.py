"""Files of format version 4, which every later release must read."""

import json

import numpy as np
import pytest

import plumbfit as pf
from tests.saving.version_4.make import FITS, FOLDER, numbers


@pytest.mark.parametrize("name", FITS)
def test_it_gives_the_numbers_that_it_was_saved_with(name):
    found = numbers(pf.load(FOLDER / f"{name}.nc"))
    for key, expected in json.loads((FOLDER / f"{name}.json").read_text()).items():
        # A later release may lay out a coarse grid in another way.
        np.testing.assert_allclose(found[key], expected, rtol=5e-3, atol=1e-4)
