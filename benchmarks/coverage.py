"""Do the defaults' 95% intervals cover the truth, on data that were not drawn from their prior?

    python -m benchmarks.coverage [noise model ...]

Each data set is a straight line in random units, with its own pattern of error bars, ratio of
signal to noise and offsets. Nothing here is shared with plumbfit's priors.
"""

import sys
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

import plumbfit as pf

EXACT = {
    "one σ": {},
    "absolute": {"sigma": "err"},
    "relative": {"sigma": "err", "errors": "relative"},
    "scatter": {"sigma": "err", "errors": "scatter"},
}
SAMPLED = {
    "Student-t": {"nu": 4},
    "Student-t, absolute": {"sigma": "err", "nu": 4},
    "Student-t, scatter": {"sigma": "err", "errors": "scatter", "nu": 4},
    "log_sigma": {"log_sigma": "log(err)"},
}
ROWS = (3, 4, 5, 10, 30, 1000)
PATTERNS = ("within a factor of 3", "six decades", "one precise row")
QUANTITIES = ["intercept", "slope", "noise", "new reading"]
CONDITIONS = ("rows", "error bars", "signal to noise", "up to 10 rows and a ratio under 3")
TARGET = 0.93


def error_bars(pattern: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """About 1, for the fitted rows and then for one new reading."""
    if pattern == "six decades":
        return 10 ** rng.uniform(-3, 3, count + 1)
    err = 3 ** rng.uniform(-0.5, 0.5, count + 1)
    if pattern == "one precise row":
        err[rng.integers(count)] *= 10 ** -rng.uniform(2, 4)
    return err


def trial(options: dict, count: int, pattern: str, rng: np.random.Generator) -> dict:
    """Whether each interval holds its truth, for one data set."""
    unit, ratio = 10 ** rng.uniform(-6, 6), 10 ** rng.uniform(-1, 6)
    err, size = unit * error_bars(pattern, count, rng), 10 ** rng.uniform(-1, 2)
    match options.get("errors", "absolute" if "sigma" in options else None):
        case "absolute":
            noise, sd = None, err
        case "relative":
            noise, sd = size, size * err
        case "scatter":
            noise, sd = size * unit, np.hypot(err, size * unit)
        case _ if "log_sigma" in options:
            noise, sd = 1.0, size * err
        case _:
            noise, sd = size * unit, np.full(count + 1, size * unit)
    z, width = rng.uniform(-1.7, 1.7, count + 1), 10 ** rng.uniform(-6, 6)
    shift, offset = rng.choice([0, 1e4]), rng.choice([0, 1e6]) * np.median(sd)
    signal = ratio * np.median(sd) * rng.choice([-1, 1])
    shocks = (
        rng.standard_t(options["nu"], count + 1) if "nu" in options else rng.normal(size=len(z))
    )
    data = pd.DataFrame(
        {"x": (z + shift) * width, "y": offset + signal * z + sd * shocks, "err": err}
    )
    found = {"rows": count, "error bars": pattern, "signal to noise": _decades(ratio)}
    found[CONDITIONS[-1]] = bool(count <= 10 and ratio < 3)
    try:
        fit = pf.fit("y ~ x", data[:-1], seed=int(rng.integers(2**31)), **options)
        table, band = fit.summary(), fit.predict(data[-1:])
    except pf.InputError:
        return found | {"refused": True}
    truths = {"intercept": ("Intercept", offset - signal * shift), "slope": ("x", signal / width)}
    if noise is not None:
        truths["noise"] = ("gamma[log(err)]" if "log_sigma" in options else "sigma", noise)
    for quantity, (row, truth) in truths.items():
        found[quantity] = float(table.loc[row, "lower"] <= truth <= table.loc[row, "upper"])
    # Scatter under the third smallest error bar is hidden by it. An equal-tailed interval never
    # reaches zero, so there it is the upper limit that is checked, as the docs say to read it.
    if options.get("errors") == "scatter" and noise < np.sort(err[:-1])[2]:
        found["noise"] = float(noise <= table.loc["sigma", "upper"])
    found["new reading"] = float(band.lower.item() <= data.y.iloc[-1] <= band.upper.item())
    return found | {"refused": False}


def study(options: dict, repeats: int, rows: tuple = ROWS, seed: int = 0) -> pd.DataFrame:
    """A row for each data set: `repeats` of each number of rows and pattern of error bars."""
    rng = np.random.default_rng(seed)
    with warnings.catch_warnings(action="ignore"):
        trials = [
            trial(options, count, pattern, rng)
            for count in rows
            for pattern in PATTERNS
            for _ in range(repeats)
        ]
    return pd.DataFrame(trials).reindex(columns=[*CONDITIONS, *QUANTITIES, "refused"])


def groups(trials: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """All the data sets, then those that share each condition."""
    yield "all", trials
    for condition in CONDITIONS:
        for value, group in trials.groupby(condition):
            yield f"{condition}: {value}", group


def shortfalls(trials: pd.DataFrame, level: float = 0.01) -> list[str]:
    """Where coverage is under the target beyond binomial error, at `level` over all tests."""
    tests = [
        (f"{quantity}, {label}", covered)
        for label, group in groups(trials)
        for quantity in QUANTITIES
        if len(covered := group[quantity].dropna())
    ]
    return [
        f"{label}: {covered.mean():.1%} of {len(covered)}"
        for label, covered in tests
        if stats.binom.cdf(covered.sum(), len(covered), TARGET) < level / len(tests)
    ]


def _decades(ratio: float) -> str:
    return "0.1 to 10" if ratio < 10 else "10 to 1e3" if ratio < 1e3 else "1e3 to 1e6"


def main(names: list[str]) -> int:
    failed = False
    for name in names or [*EXACT, *SAMPLED]:
        trials = study((EXACT | SAMPLED)[name], 200 if name in EXACT else 20)
        table = {
            label: {"sets": len(group), "refused": group["refused"].sum()}
            | (100 * group[QUANTITIES].mean()).round(1).to_dict()
            for label, group in groups(trials)
        }
        print(f"\n{name}\n{pd.DataFrame.from_dict(table, orient='index').to_string()}", flush=True)
        for line in shortfalls(trials):
            print("SHORT:", line)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
