"""Correlated noise and errors in x: the whole posterior's summary, beside each peer's answer."""

from collections.abc import Iterator
from functools import partial

import celerite2
import emcee
import numpy as np
import nutpie
import pandas as pd
import pymc as pm
from scipy.signal import lfilter
from statsmodels.tsa.arima.model import ARIMA

import plumbfit as pf
from benchmarks.harness import Row, print_table, race
from tests.conftest import DATA


def gistemp() -> pd.DataFrame:
    months = pd.read_csv(DATA / "correlated/gistemp_v4_monthly.csv").query("1979 <= year <= 2010")
    return pd.DataFrame({"t": (months["t"] - 1995) / 10, "y": months["anomaly"]}).reset_index()


def series(n: int, white: float) -> pd.DataFrame:
    rng, t = np.random.default_rng(n), np.linspace(-1, 1, n)
    noise = lfilter([1], [1, -0.8], rng.standard_normal(n)) + white * rng.standard_normal(n)
    return pd.DataFrame({"t": t, "y": t + noise})


def correlated(data: pd.DataFrame) -> pd.DataFrame:
    return pf.fit("y ~ t", data, correlated="t").summary()


def arima(data: pd.DataFrame) -> object:
    """A point estimate of the same model on even times, with its standard errors."""
    return ARIMA(data["y"].to_numpy(), data["t"].to_numpy(), order=(1, 0, 1)).fit().bse


def celerite(data: pd.DataFrame) -> np.ndarray:
    """About 500 effective draws, from walkers that start at the answer."""
    t, y = data["t"].to_numpy(), data["y"].to_numpy()
    process = celerite2.GaussianProcess(celerite2.terms.RealTerm(a=1.0, c=1.0))

    def log_density(p: np.ndarray) -> float:
        if np.abs(p[2:]).max() > 12:
            return -np.inf
        process.kernel = celerite2.terms.RealTerm(a=np.exp(p[2]), c=np.exp(-p[3]))
        process.compute(t, diag=np.exp(p[4]), check_sorted=False, quiet=True)
        return process.log_likelihood(y - p[0] - p[1] * t)

    start = [0.4, 0.167, -4.2, -3.0, -5.1] + 0.02 * np.random.default_rng(0).normal(size=(16, 5))
    sampler = emcee.EnsembleSampler(*start.shape, log_density)
    sampler.run_mcmc(start, 2000)
    return sampler.get_chain(discard=200)


def pairs(n: int) -> pd.DataFrame:
    rng = np.random.default_rng(n)
    true, (sx, sy) = rng.standard_normal(n), rng.uniform(0.3, 0.7, (2, n))
    y = 1 + 2 * true + rng.normal(0, np.hypot(sy, 0.7))
    return pd.DataFrame({"x": true + rng.normal(0, sx), "y": y, "sx": sx, "sy": sy})


def errors_in_x(data: pd.DataFrame) -> pd.DataFrame:
    return pf.fit("y ~ x", data, sigma="sy", x_sigma={"x": "sx"}, errors="scatter").summary()


def compiled(data: pd.DataFrame) -> object:
    """The model as people write it, with a variable for each true x."""
    x, y, sx, sy = (data[name].to_numpy() for name in ("x", "y", "sx", "sy"))
    with pm.Model() as model:
        true = pm.Normal("true", pm.Normal("mean", 0, 10), pm.HalfNormal("x_sd", 2), shape=len(x))
        pm.Normal("x", true, sx, observed=x)
        w, sigma = pm.Normal("w", 0, 20, shape=2), pm.HalfNormal("sigma", 10)
        pm.Normal("y", w[0] + w[1] * true, pm.math.sqrt(sy**2 + sigma**2), observed=y)
    return nutpie.compile_pymc_model(model)


def nuts(model: object) -> object:
    return nutpie.sample(model, chains=4, seed=0, progress_bar=False)


def rows() -> Iterator[Row]:
    data, job = gistemp(), "correlated noise, GISTEMP, 384 rows"
    ours, point, draws = race(*(partial(f, data) for f in (correlated, arima, celerite)), least=5)
    yield Row(job, "statsmodels ARIMA(1,0,1), a point estimate", ours, point, 1)
    yield Row(job, "celerite2 + emcee", ours, draws, 20)
    for name, white in (("AR(1) and white noise", 0.7), ("AR(1) alone", 0.0)):
        times = race(*(partial(f, series(100_000, white)) for f in (correlated, arima)))
        yield Row(f"correlated noise, 100,000 rows, {name}", "statsmodels ARIMA(1,0,1)", *times, 2)
    data, job = pairs(200), "errors in x, 200 rows"
    model = compiled(data)
    jobs = partial(errors_in_x, data), lambda: nuts(compiled(data)), partial(nuts, model)
    ours, whole, sampling = race(*jobs)
    yield Row(job, "PyMC + nutpie, warm compile cache", ours, whole, 5)
    yield Row(job, "PyMC + nutpie, sampling alone", ours, sampling)


if __name__ == "__main__":
    print_table(rows())
