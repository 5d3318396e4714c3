"""A formula fit and its table of weights, beside statsmodels' `ols`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import plumbfit as pf
from benchmarks.harness import Row, print_table, race

# The same model in each dialect.
MODELS = {
    "five predictors": ("y ~ a + b + c + d + x",) * 2,
    "a cubic and a category": ("y ~ powers(x, 3) + g", "y ~ x + I(x**2) + I(x**3) + g"),
}
TARGETS = {100: 1.0, 1_000_000: 3.0}


def table(length: int) -> pd.DataFrame:
    rng = np.random.default_rng(length)
    data = pd.DataFrame(rng.normal(size=(length, 5)), columns=list("abcdx"))
    data["g"] = rng.choice(["north", "east", "south", "west"], length)
    data["y"] = data.a + 0.5 * data.x**2 + (data.g == "east") + rng.normal(size=length)
    return data


def ours(formula: str, data: pd.DataFrame) -> pd.DataFrame:
    return pf.fit(formula, data).summary()


def theirs(formula: str, data: pd.DataFrame) -> object:
    """The same four columns, without the diagnostics that its `summary()` also computes."""
    result = smf.ols(formula, data).fit()
    return result.params, result.bse, result.conf_int()


def rows() -> Iterator[Row]:
    for length, target in TARGETS.items():
        data = table(length)
        for name, (our_formula, their_formula) in MODELS.items():
            times = race(partial(ours, our_formula, data), partial(theirs, their_formula, data))
            job = f"formula fit and summary, {length:,} rows, {name}"
            yield Row(job, "statsmodels `ols`", *times, target)


if __name__ == "__main__":
    print_table(rows())
