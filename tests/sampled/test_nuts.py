"""The sampled families on real data, with NUTS: right answers, and planted faults that fail."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import plumbfit as pf
from plumbfit.models import SamplingWarning
from plumbfit.sampled.marginals import monte_carlo_error
from tests.sampled.helpers import table

HOGG_PRIOR = pf.Normal(0, sd=[500, 5])


@pytest.fixture(scope="module")
def hogg(shared_data):
    return pd.read_csv(shared_data / "hogg" / "table1.csv", index_col="id")


@pytest.fixture(scope="module")
def fits(shared_data, hogg):
    read = lambda name: pd.read_csv(shared_data / "real" / f"{name}.csv")  # noqa: E731
    noise = np.random.default_rng(0).standard_normal((442, 40))
    diabetes = read("diabetes").join(pd.DataFrame(noise).add_prefix("noise"))
    columns = " + ".join(diabetes.columns.drop("progression"))
    return {
        "hogg": pf.fit("y ~ x", hogg, sigma="sigma_y", nu=4, prior=HOGG_PRIOR),
        "stackloss": pf.fit("STACKLOSS ~ AIRFLOW + WATERTEMP + ACIDCONC", read("stackloss"), nu=4),
        "mcycle": pf.fit("accel ~ bs(times, df=12)", read("mcycle"), log_sigma="bs(times, df=5)"),
        "diabetes": pf.fit(f"progression ~ {columns}", diabetes, prior="ard"),
    }


@pytest.mark.parametrize("name", ["hogg", "stackloss", "mcycle", "diabetes"])
def test_default_draws_are_healthy_and_pass(fits, name):
    draws = fits[name].own_draws
    assert draws.attrs["divergences"] == 0
    assert draws.attrs["r_hat"] <= 1.01
    assert fits[name].verify(draws).status == "pass"


def test_two_weight_student_fit_matches_direct_integration(fits, hogg):
    fit, (x, y, err) = fits["hogg"], hogg[["x", "y", "sigma_y"]].to_numpy().T
    middle, slope = np.meshgrid(np.linspace(300, 520, 300), np.linspace(-1.5, 4, 300))
    w = np.column_stack([(middle - 170 * slope).ravel(), slope.ravel()])
    z = (y - w[:, :1] - w[:, 1:] * x) / err
    log_p = stats.t.logpdf(z, 4).sum(1) + stats.norm.logpdf(w, 0, [500, 5]).sum(1)
    mass = np.exp(log_p - log_p.max())
    mass /= mass.sum()

    summary, mean = fit.summary(), mass @ w
    assert (np.abs(summary["mean"] - mean) < 4 * summary["mcse"]).all()
    offsets = fit.own_draws["posterior"]["w"].to_numpy().reshape(-1, 2).T - mean[:, None]
    error = monte_carlo_error(offsets[:, None] * offsets)
    assert (np.abs(fit.cov - np.cov(w.T, aweights=mass, ddof=0)) < 4 * error).all()

    band, curves = fit.predict({"x": [300.0]}, sigma=20.0), [1, 300] @ (offsets + mean[:, None])
    for edge, p in (("lower", 0.025), ("upper", 0.975)):
        below = mass @ stats.t.cdf(band[edge].item(), 4, w @ [1, 300], 20)
        error = monte_carlo_error(stats.t.cdf(band[edge].item(), 4, curves, 20))
        assert abs(below - p) < 4 * error


def test_the_known_outliers_rank_first(fits):
    assert set(fits["hogg"].outliers().index[:4]) >= {2, 3, 4}
    assert set(fits["stackloss"].outliers().index[:4] + 1) == {1, 3, 4, 21}


def test_bands_follow_the_motorcycle_noise(fits):
    fit = fits["mcycle"]
    quiet, loud = fit.predict({"times": [8.0, 30.0]})["noise_sd"]
    assert loud > 8 * quiet
    band, y = fit.predict(), fit.problem.rows.y
    inside = int(((band["lower"] < y) & (y < band["upper"])).sum())
    assert stats.binomtest(inside, len(y), 0.95, alternative="less").pvalue > 0.01


def test_relevance_sets_the_real_predictors_above_the_noise(fits):
    relevance = fits["diabetes"].relevance()
    assert set(relevance.index[:3]) == {"bmi", "s5", "bp"}
    assert relevance.filter(like="noise", axis=0)["effect"].abs().max() < 0.1


def test_a_wrong_nu_fails(fits):
    fit = fits["stackloss"]
    model = fit.model("textbook")
    assert fit.verify(fit.sample(seed=1, model=model)).status == "pass"
    pm.set_data({"nu": 8.0}, model)
    draws = fit.sample(seed=1, model=model)
    assert draws.attrs["r_hat"] <= 1.01
    assert fit.verify(draws).status == "fail"


@pytest.mark.parametrize("name", ["stackloss", "mcycle", "diabetes"])
def test_a_dropped_jacobian_fails(fits, name):
    model = fits[name].model("fast")
    model.potentials.remove(model["jacobian"])
    draws = fits[name].sample(seed=1, model=model)
    assert fits[name].verify(draws).status == "fail"


def test_predictions_keep_their_digits_where_the_named_weights_do_not():
    data = table(30)
    near, far = (
        pf.fit("y ~ powers(x, 7)", data | {"x": data["x"] + offset}, nu=4).predict()
        for offset in (0, 2000)
    )
    assert (np.abs(near["mean"] - far["mean"]) < 4.5 * np.hypot(near["mcse"], far["mcse"])).all()


@pytest.mark.parametrize(
    ("r_hats", "outcome"),
    [([1.0], None), ([1.2, 1.0], None), ([1.2, 1.02], "warn"), ([2, 2], "no")],
)
def test_poor_draws_are_retried_then_flagged(fits, monkeypatch, r_hats, outcome):
    good, left = fits["hogg"].own_draws, list(r_hats)

    def sample(*_, **__):
        draws = good.copy()
        draws.attrs = good.attrs | {"r_hat": left.pop(0)}
        return draws

    monkeypatch.setattr(pf.Fit, "sample", sample)
    fit = pf.Fit(fits["hogg"].problem)
    if outcome == "no":
        with pytest.raises(pf.InputError, match=r"R-hat 2\.000"):
            fit.summary()
    elif outcome == "warn":
        with pytest.warns(SamplingWarning, match=r"R-hat 1\.020"):
            fit.summary()
    else:
        assert fit.own_draws.attrs["r_hat"] == 1.0
    assert not left


def test_rows_of_an_array_keep_their_numbers_when_one_is_left_out():
    x = np.arange(20.0)
    y = x + 0.1 * np.random.default_rng(0).normal(size=20)
    y[2], y[10] = np.nan, 40.0
    fit = pf.fit(np.column_stack([np.ones(20), x]), y, nu=4)
    assert fit.outliers().index[0] == 10
    assert fit.noise_draws().mean(("chain", "draw")).idxmax() == 10
