"""A small run of `benchmarks/curve_calibration.py`."""

import pytest

from benchmarks.curve_calibration import SHAPES, study


@pytest.mark.parametrize("name", SHAPES)
def test_ranks_are_uniform_under_the_models_own_prior(name):
    assert study(name, True, 30)["p"].min() > 1e-4


@pytest.mark.parametrize("name", SHAPES)
def test_the_defaults_cover_a_truth_from_elsewhere(name):
    assert study(name, False, 30)["covered"].min() > 0.95 - 4 * (0.95 * 0.05 / 30) ** 0.5
