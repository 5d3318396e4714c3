"""A small run of the calibration study, and proof that it can fail."""

from dataclasses import replace

import pytest

import plumbfit as pf
from benchmarks.sbc import EXACT, SAMPLED, calibrate


@pytest.mark.parametrize("name", EXACT)
def test_exact_families_are_calibrated(name):
    result = calibrate(EXACT[name], 20 if name == "scatter" else 60, seed=0)
    assert min(result.p_uniform, result.p_coverage) > 0.001


@pytest.mark.parametrize("name", ["ν = 4", "log_sigma", "ard"])
def test_sampled_families_are_calibrated(name):
    result = calibrate(SAMPLED[name], 12, seed=0)
    assert min(result.p_uniform, result.p_coverage) > 0.001
    assert result.verdicts["pass"] == 12


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 4, "sigma": 0.25},  # The variance given as the sd.
        {"alpha": 4, "sigma": 1e6},  # The data ignored, which leaves the prior.
        {"prior": pf.Normal(0, sd=0.1), "sigma": 0.5},
    ],
    ids=str,
)
def test_the_study_catches_a_wrong_posterior(options):
    result = calibrate(replace(EXACT["known α and σ"], options=options), 60, seed=0)
    assert min(result.p_uniform, result.p_coverage) < 0.001
