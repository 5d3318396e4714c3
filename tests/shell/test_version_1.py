"""Files of format version 1, which every later release must read."""

import json

import numpy as np
import pytest

import plumbfit as pf
from plumbfit.saving import netcdf
from tests.shell import cases
from tests.shell.version_1.make import FOLDER, NAMES, numbers


@pytest.mark.parametrize("name", NAMES)
def test_it_gives_the_numbers_that_it_was_saved_with(name):
    found = numbers(pf.load(FOLDER / f"{name}.nc"))
    expected = json.loads((FOLDER / f"{name}.json").read_text())
    assert found["terms"] == expected["terms"]
    # A later release may summarise the same 200 draws in a better way, within Monte Carlo error.
    sds = 2 / np.sqrt(200) if name in cases.SAMPLED else 1e-6
    for key in ("mean", "sd"):
        np.testing.assert_array_less(
            np.abs(np.subtract(found[key], expected[key])) / expected["sd"], sds
        )
    bands = expected["predicted"]
    sd = np.subtract(bands["upper"], bands["lower"]) / 4
    for key, values in bands.items():
        np.testing.assert_array_less(np.abs(np.subtract(found["predicted"][key], values)) / sd, sds)


@pytest.mark.parametrize("name", NAMES)
def test_saved_again_it_holds_the_same_under_the_new_version(name, tmp_path):
    pf.load(FOLDER / f"{name}.nc").save(tmp_path / "again.nc")
    (old, old_variables), (new, new_variables) = (
        netcdf.read(path) for path in (FOLDER / f"{name}.nc", tmp_path / "again.nc")
    )
    assert (old.pop("format_version"), new.pop("format_version")) == (1, 2)
    assert new == old
    np.testing.assert_equal(new_variables, old_variables)


@pytest.mark.parametrize("name", cases.EXACT)
def test_its_basis_is_still_the_one_that_its_summary_is_of(name):
    assert pf.load(FOLDER / f"{name}.nc").with_rows(cases.table()).problem.has_all_rows
