"""The data sets and models on which NUTS is timed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from plumbfit.arrays import Array

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

type Family = Literal["gaussian", "relative", "scatter", "student", "log_sigma", "ard"]


@dataclass(frozen=True)
class Job:
    """A design matrix with its responses. `gaussian` has Gamma(2, 1) hyperpriors on α and β."""

    family: Family
    phi: Array
    y: Array
    err: Array | None = None
    x: Array | None = None


@dataclass(frozen=True)
class Case:
    """One row of the table. `job` takes a seed; `target` is the ratio that we aim for."""

    title: str
    job: Callable[[int], Job]
    target: float | None = 2
    cold: bool = False
    second: bool = False
    all_peers: bool = True


def simulated(n: int, d: int, correlation: float = 0.0) -> Callable[[int], Job]:
    def job(seed: int) -> Job:
        rng = np.random.default_rng(seed)
        shared = np.sqrt(correlation) * rng.normal(size=(n, 1))
        phi = shared + np.sqrt(1 - correlation) * rng.normal(size=(n, d))
        return Job("gaussian", phi, phi @ rng.normal(size=d) + rng.normal(size=n))

    return job


def quintic(seed: int) -> Job:
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 200)
    return Job("gaussian", np.vander(x, 6, increasing=True), np.sin(x) + 0.3 * rng.normal(size=200))


def diamonds(_: int) -> Job:
    data = pd.read_csv(DATA / "posteriordb" / "diamonds-diamonds" / "data.csv")
    return Job("gaussian", _with_ones(data.drop(columns="Y")), data["Y"].to_numpy())


def supernovae(family: Family) -> Callable[[int], Job]:
    def job(_: int) -> Job:
        data = pd.read_csv(DATA / "real" / "union21.csv")
        phi = _with_ones(np.c_[np.log10(data["z"]), data["z"]])
        return Job(family, phi, data["mu"].to_numpy(), data["mu_err"].to_numpy())

    return job


def hogg(family: Family) -> Callable[[int], Job]:
    def job(_: int) -> Job:
        data = pd.read_csv(DATA / "hogg" / "table1.csv").astype(float)
        return Job(family, _with_ones(data["x"]), data["y"].to_numpy(), data["sigma_y"].to_numpy())

    return job


def stack_loss(_: int) -> Job:
    data = pd.read_csv(DATA / "real" / "stackloss.csv").astype(float)
    return Job("student", _with_ones(data.iloc[:, 1:]), data["STACKLOSS"].to_numpy())


def motorcycle(_: int) -> Job:
    from formulaic import model_matrix

    data = pd.read_csv(DATA / "real" / "mcycle.csv")
    phi = model_matrix("bs(times, df=12)", data).to_numpy()
    return Job("log_sigma", phi, data["accel"].to_numpy(), x=data["times"].to_numpy())


def diabetes_and_noise(seed: int) -> Job:
    data = pd.read_csv(DATA / "real" / "diabetes.csv").astype(float)
    noise = np.random.default_rng(seed).normal(size=(len(data), 40))
    return Job("ard", _with_ones(np.c_[data.iloc[:, :-1], noise]), data["progression"].to_numpy())


def _with_ones(columns: pd.DataFrame | pd.Series | Array) -> Array:
    return np.asarray(np.c_[np.ones(len(columns)), columns], dtype=np.float64)


CASES = {
    "small": Case("20 × 3", simulated(20, 3)),
    "quintic": Case("raw quintic, 200 rows", quintic),
    "diamonds": Case("diamonds, 5,000 × 25", diamonds),
    "tall": Case("50,000 × 20, correlated", simulated(50_000, 20, 0.9), 5),
    "million": Case("1,000,000 × 20, correlated", simulated(1_000_000, 20, 0.9), 100),
    "wide": Case("100 × 300", simulated(100, 300), 100),
    "second": Case("50,000 × 20, second data set", simulated(50_000, 20, 0.9), 15, second=True),
    "cold": Case("20 × 3, cold compile cache", simulated(20, 3), None, cold=True),
    "union-relative": Case("Union2.1, relative errors", supernovae("relative"), all_peers=False),
    "union-scatter": Case("Union2.1, scatter", supernovae("scatter"), all_peers=False),
    "hogg-scatter": Case("Hogg's points, scatter", hogg("scatter"), all_peers=False),
    "hogg-student": Case("Hogg's points, ν = 4", hogg("student"), all_peers=False),
    "stack-loss": Case("stack loss, ν = 4", stack_loss, all_peers=False),
    "motorcycle": Case("motorcycle, log_sigma", motorcycle, all_peers=False),
    "ard": Case("diabetes and 40 noise columns, ard", diabetes_and_noise, all_peers=False),
}
