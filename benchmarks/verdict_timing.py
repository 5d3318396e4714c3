"""A verdict on 4 × 1,000 draws beside the time that sampling them takes, once compiled."""

from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Row, print_table, race
from benchmarks.verdict_draws import HYPERPRIORS, regression


def rows() -> Iterator[Row]:
    for width in (10, 300):
        for label, options in (("default model", {}), ("hyperpriors", HYPERPRIORS)):
            fit = regression(width, options, shared=1.0)
            sample = partial(fit.sample, seed=1, progress=False, pointwise=False)
            ours, theirs = race(partial(fit.verify, sample()), sample)
            yield Row(f"verdict, D = {width}, {label}", "sampling the draws", ours, theirs, 4)


if __name__ == "__main__":
    print_table(rows())
