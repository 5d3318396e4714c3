"""A small run of `benchmarks/coverage.py`: the defaults, on data from outside their prior."""

import pytest

from benchmarks import coverage


@pytest.mark.parametrize(
    ("name", "repeats"),
    [("one σ", 12), ("absolute", 12), ("relative", 12), ("scatter", 5)]
    + [(name, 1) for name in ("Student-t, scatter", "log_sigma")],
)
def test_intervals_cover_the_truth(name, repeats):
    trials = coverage.study((coverage.EXACT | coverage.SAMPLED)[name], repeats)
    assert coverage.shortfalls(trials) == []
    assert not trials["refused"][trials["rows"] >= (3 if name in coverage.EXACT else 10)].any()


def test_the_study_notices_intervals_that_are_too_narrow():
    assert coverage.shortfalls(coverage.study({"alpha": 1.0}, 2))
