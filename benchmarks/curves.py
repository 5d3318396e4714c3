"""Curves with unknowns: the whole posterior from ranges, beside peers that start at the answer.

The peers get their best case. lmfit starts from the better of NIST's two starting points, and
nutpie's chains start at the certified values, with the better of its two adaptations.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import lmfit
import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

import plumbfit as pf
from benchmarks.harness import Row, print_table, race
from tests.analytic.nonlinear.cases import nist
from tests.conftest import DATA

# All of NIST's with one or two unknowns, then two with three; and those that PyMC samples too.
SETS = (
    *("Misra1a", "Misra1b", "Misra1c", "BoxBOD", "DanWood", "Bennett5", "Eckerle4", "ENSO"),
    *("MGH10", "MGH17", "Rat42", "Roszman1", "Chwirut2", "Thurber"),
)
SAMPLED = ("Misra1a", "Eckerle4", "MGH17", "Rat42", "Chwirut2", "Thurber")
# A curve, its weights, and its unknowns.
SIMULATED = {
    "a decay": ("a * exp(-x / tau) + c", {"a": 3, "c": 1}, {"tau": 2}),
    "a peak": ("a * exp(-0.5 * ((x - m) / s) ** 2) + c", {"a": 2, "c": 1}, {"m": 4, "s": 0.7}),
    "a peak on a decay": (
        "a * exp(-0.5 * ((x - m) / s) ** 2) + b * exp(-x / tau)",
        {"a": 2, "b": 3},
        {"m": 4, "s": 0.7, "tau": 3},
    ),
}


@dataclass(frozen=True)
class Job:
    name: str
    curve: str
    data: pd.DataFrame
    best: dict[str, float]
    start: dict[str, float]
    unknowns: list[str]
    sigma: float

    @property
    def ranges(self) -> dict[str, list[float]]:
        """Two decades, not centred on the answer."""
        return {name: sorted([self.best[name] / 4, self.best[name] * 25]) for name in self.unknowns}

    def __str__(self) -> str:
        count = len(self.unknowns)
        return f"{self.name}, {count} unknown{'s' * (count > 1)}, {len(self.data):,} rows"


def from_nist(name: str) -> Job:
    _, data, facts = nist(DATA, name)
    best, start = (
        dict(zip(facts["parameters"], facts[k], strict=True)) for k in ("certified", "start2")
    )
    return Job(name, facts["model"], data, best, start, facts["nonlinear"], facts["residual_sd"])


def simulated(name: str, n: int) -> Job:
    (curve, weights, unknowns), rng = SIMULATED[name], np.random.default_rng(n)
    x, truth = np.sort(rng.uniform(0, 10, n)), weights | unknowns
    y = eval(curve, {"exp": np.exp, "x": x, **truth}) + rng.normal(0, 0.2, n)
    start = {key: 1.1 * value for key, value in truth.items()}
    return Job(name, curve, pd.DataFrame({"x": x, "y": y}), truth, start, list(unknowns), 0.2)


def ours(job: Job) -> pd.DataFrame:
    return pf.fit(f"y = {job.curve}", job.data, unknown=job.ranges).summary()


def intervals(job: Job) -> object:
    """lmfit's `fit` and `conf_interval`, at its default levels, on a plain function."""
    function = eval(f"lambda x, {', '.join(job.best)}: {job.curve}", vars(np).copy())
    result = lmfit.Model(function).fit(
        job.data["y"].to_numpy(), x=job.data["x"].to_numpy(), **job.start
    )
    return result.conf_interval()


def compiled(job: Job) -> Any:
    with pm.Model() as model:
        names = {
            name: pm.Uniform(name, *job.ranges[name], initval=value)
            if name in job.unknowns
            else pm.Normal(name, 0, 10 * abs(value), initval=value)
            for name, value in job.best.items()
        }
        mean = eval(job.curve, {"exp": pt.exp, "x": pt.constant(job.data["x"].to_numpy()), **names})
        sigma = pm.HalfNormal("sigma", job.data["y"].std(), initval=job.sigma)
        pm.Normal("y", mean, sigma, observed=job.data["y"].to_numpy())
    return nutpie.compile_pymc_model(model, jitter_rvs=set())


def nuts(model: Any, adaptation: str) -> object:
    return nutpie.sample(model, chains=4, seed=0, adaptation=adaptation, progress_bar=False)


def rows() -> Iterator[Row]:
    sizes = (simulated(name, n) for n in (500, 100_000) for name in SIMULATED)
    for job in (*map(from_nist, SETS), *sizes):
        yield Row(
            str(job), "lmfit", *race(partial(ours, job), partial(intervals, job), seconds=1), 2
        )
    for job in (*map(from_nist, SAMPLED), *(simulated(name, 500) for name in SIMULATED)):
        model = compiled(job)
        sampling = (partial(nuts, model, adaptation) for adaptation in ("diag", "low_rank"))
        own, building, *both = race(
            partial(ours, job), partial(compiled, job), *sampling, seconds=0
        )
        target = 20 if len(job.unknowns) < 3 else 5
        yield Row(str(job), "PyMC + nutpie, warm compile cache", own, building + min(both), target)


if __name__ == "__main__":
    print_table(rows())
