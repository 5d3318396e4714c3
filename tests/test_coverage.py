"""A small run of `benchmarks/coverage.py`: the defaults, on data from outside their prior."""

import pytest

from benchmarks import coverage


@pytest.mark.parametrize("name", coverage.EXACT)
def test_exact_intervals_cover_the_truth(name):
    trials = coverage.study(coverage.EXACT[name], 4 if name == "scatter" else 12)
    assert coverage.shortfalls(trials) == []
    assert not trials["refused"].any()


@pytest.mark.parametrize("name", ["Student-t, scatter", "log_sigma"])
def test_sampled_intervals_cover_the_truth(name):
    trials = coverage.study(coverage.SAMPLED[name], 4, rows=(30,))
    assert coverage.shortfalls(trials) == []
    assert not trials["refused"].any()


def test_the_study_notices_intervals_that_are_too_narrow():
    assert coverage.shortfalls(coverage.study({"alpha": 1.0}, 2))
