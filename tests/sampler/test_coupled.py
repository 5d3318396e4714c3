"""`fit.sample` where the rows' noise is dependent. Cases share graphs where they can."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from pytensor.graph import FunctionGraph
from scipy import stats

import plumbfit as pf
from plumbfit.models import covariance, errors_in_x
from plumbfit.models.fast import correlated
from plumbfit.models.fast.curve_pilot import pilot_of
from plumbfit.models.fast.kalman import Kalman
from plumbfit.models.textbook import form
from plumbfit.sampler import pointwise, sampling
from plumbfit.sampler.digest import graph_digest
from tests.models.cases import COV, coupled_fit, coupled_table
from tests.models.test_coupled import dense

pytestmark = pytest.mark.filterwarnings("error::plumbfit.models.SamplingWarning")


def status(fit, **options):
    return fit.verify(fit.sample(seed=1, **options), seed=1).status


@pytest.fixture(scope="module")
def fits(shared_data):
    huron = pd.read_csv(shared_data / "correlated" / "lake_huron.csv")
    pantheon = pd.read_csv(shared_data / "correlated" / "pantheon.csv")
    cov = np.loadtxt(shared_data / "correlated" / "pantheon_cov_total.csv", delimiter=",")
    hogg = pd.read_csv(shared_data / "errors_in_x" / "hogg2010.csv")
    errors = {"sigma": "sy", "x_sigma": {"x": "sx"}, "x_rho": "rho", "errors": "scatter"}
    return {
        "correlated": pf.fit("level ~ year", huron[:40], correlated="year"),
        "covariance": pf.fit("mb ~ log(z)", pantheon, cov=cov, errors="scatter"),
        "errors_in_x": pf.fit("y ~ x", hogg, **errors),
    }


@pytest.mark.parametrize("form", ["fast", "textbook"])
@pytest.mark.parametrize("name", ["correlated", "covariance", "errors_in_x"])
def test_both_forms_pass_verification(fits, name, form):
    assert status(fits[name], form=form) == "pass"


def test_the_public_route(fits, monkeypatch):
    monkeypatch.setitem(sampling.TESTED, "nutpie", "0.0")
    assert status(fits["correlated"]) == "pass"


@pytest.mark.parametrize("n", [30, 1000])
@pytest.mark.parametrize("walk", [0.0, 1.0], ids=["white", "persistent"])
def test_plateaus_and_ridges_give_no_divergences(n, walk):
    steps, white = np.random.default_rng(0).normal(size=(2, n))
    data = {"t": np.arange(n), "y": walk * np.cumsum(steps) + 0.3 * white}
    fit = pf.fit("y ~ t", data, correlated="t")
    draws = fit.sample(2000, seed=1, pointwise=False)
    assert draws.attrs["ess_bulk"] > 2000
    assert fit.verify(draws, seed=1).status == "pass"


def test_a_second_mode_of_the_length_beyond_a_valley_is_sampled():
    y = np.random.default_rng(1).normal(size=(2, 1000))[1]
    fit = pf.fit("y ~ t", {"t": np.arange(1000), "y": y}, correlated="t")
    draws = fit.sample(seed=1, pointwise=False, warn=False)
    assert draws.attrs["divergences"] < 4
    assert fit.verify(draws, seed=1).status == "pass"


def test_times_in_the_wrong_unit_fail(fits, monkeypatch):
    order, gaps = correlated.in_time_order(fits["correlated"].problem.rows)
    monkeypatch.setattr(correlated, "in_time_order", lambda rows: (order, gaps / 2))
    assert status(fits["correlated"], warn=False) == "fail"


def test_a_covariance_cut_to_its_diagonal_fails(fits, monkeypatch):
    def diagonal(C, **rest):
        return covariance.covariance(C=np.diag(np.diag(C)), **rest)

    monkeypatch.setattr(form, "covariance", diagonal)
    assert status(fits["covariance"], form="textbook", warn=False) == "fail"


def test_errors_in_x_that_are_ignored_fail(monkeypatch):
    def exact_x(x_err, **rest):
        return errors_in_x.errors_in_x(x_err=0 * x_err, **rest)

    data = coupled_table().assign(sx=0.6)
    fit = pf.fit("y ~ x", data, sigma="err", x_sigma={"x": "sx"}, x_rho="rho", errors="scatter")
    monkeypatch.setattr(form, "errors_in_x", exact_x)
    assert status(fit, form="textbook", warn=False) == "fail"


@pytest.mark.parametrize(
    "name", ["correlated", "series with error bars", "cov, relative", "cov, scatter", "x and y"]
)
def test_each_row_is_scored_given_the_rest_and_new_rows_are_correlated(name):
    problem, count = coupled_fit(name).problem, 20_000
    v, n = pilot_of(problem).weights[0], len(problem.rows)
    at = {"alpha": 1.0, "beta": 3.0, "length": 4.0, "share": 0.8, "x_sd": 0.7}
    at = {key: x for key, x in at.items() if key in problem.hyperparameters}
    at |= {"v": v, "w": problem.basis.named(v), "x_mean": np.array([0.3, -0.2, 0.1])}
    draws = {key: np.broadcast_to(x, (1, count, *np.shape(x))) for key, x in at.items()}
    groups = pointwise.groups(pilot_of(problem), draws, seed=1)

    readings, mean, cov = dense(problem, at)
    precision = np.linalg.inv(cov)
    solved, sd = precision @ (readings - mean), np.diag(precision) ** -0.5
    expected = stats.norm.logpdf(solved * sd**2, 0, sd)[:n]
    np.testing.assert_allclose(groups["log_likelihood"]["y"][0, -1], expected, atol=1e-9)
    given_x = mean[:n] - np.linalg.solve(
        precision[:n, :n], precision[:n, n:] @ (readings - mean)[n:]
    )
    white = (groups["posterior_predictive"]["y"][0].values - given_x) @ np.linalg.cholesky(
        precision[:n, :n]
    )
    assert np.abs(white.mean(axis=0)).max() < 4.5 / np.sqrt(count)
    assert np.abs(np.cov(white.T) - np.eye(n)).max() < 4.5 * np.sqrt(2 / count)


def test_arviz_leaves_one_out_as_refitting_does():
    noise = np.random.default_rng(0).multivariate_normal(np.zeros(30), COV, method="cholesky")
    data = coupled_table().assign(y=lambda d: 1 + d["x"] + noise)
    draws = pf.fit("y ~ x", data, cov=COV, alpha=0.1).sample(seed=1)
    phi = np.c_[np.ones(30), data["x"]]
    precision = np.linalg.inv(COV + phi @ phi.T / 0.1)
    sd = np.diag(precision) ** -0.5
    exact = stats.norm.logpdf(precision @ data["y"] * sd**2, 0, sd)
    np.testing.assert_allclose(az.loo(draws, pointwise=True).elpd_i, exact, atol=0.1)


def test_compiled_code_is_kept_until_the_filter_changes(monkeypatch):
    def digest(n):
        fit = pf.fit("y ~ x", coupled_table(n), correlated="t")
        return graph_digest(FunctionGraph(outputs=[fit.model("fast").logp()]))

    first = digest(30)
    assert digest(50) == first is not None
    monkeypatch.setattr(Kalman, "source_digest", "edited")
    assert digest(30) != first
