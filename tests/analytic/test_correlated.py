"""Noise correlated in time, against dense matrices and against nlme."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline
from scipy.special import expit, logit

import plumbfit as pf
from tests.analytic.dense import Dense, assert_moments

PRIOR = pf.Normal(0, sd=5)
NEW = pd.DataFrame({"t": [-3.0, 4.1, 9.0, 14.0, 5.0], "g": ["a", "b", "a", "b", "new"], "e": 0.3})


def kernel(d, length, share, within=True):
    t = np.asarray(d["t"])
    g = np.asarray(d["g"]) if within else 0 * t
    near = np.exp(-np.abs(t[:, None] - t) / length) * (g[:, None] == g)
    return share * near + (1 - share) * np.eye(len(t))


def table(seed, n=18):
    """Uneven, unsorted and tied times, in two series."""
    rng = np.random.default_rng(seed)
    t = rng.uniform(0, 10, n).round(1)
    t[:3] = 9.0
    d = pd.DataFrame({"t": t, "g": rng.choice(["a", "b"], n), "e": rng.uniform(0.1, 0.5, n)})
    return d.assign(y=1 + 0.3 * t + rng.multivariate_normal(0 * t, kernel(d, 2, 0.8)))


def dense(d, axes, model):
    both = {name: x.to_numpy() for name, x in pd.concat([d, NEW]).items()}
    phi = np.vander(both["t"], 2, increasing=True)
    return Dense(phi, d["y"].to_numpy(), 5, axes, lambda *x: model(both, *x))


def check(fit, grid, tolerance):
    assert fit.log_evidence == pytest.approx(grid.log_evidence, abs=tolerance)
    table, band = fit.summary()[:2], fit.predict(NEW)
    assert_moments(table, grid.moments(*grid.w), tolerance)
    assert_moments(band, grid.moments(*grid.readings), tolerance)
    assert_allclose(grid.cdf(table["lower"].values, *grid.w), 0.025, atol=tolerance / 10)
    assert_allclose(grid.cdf(band["upper"].values, *grid.readings), 0.975, atol=tolerance / 10)
    assert_allclose(band["curve_mean"], np.vander(NEW["t"], 2, True) @ fit.mean.values)
    assert_allclose(fit.loo_terms.log_density, grid.leave_one_out, atol=3 * tolerance)


@pytest.mark.parametrize("seed", range(8))
def test_known_parameters(seed):
    rng, d, within, bars = np.random.default_rng(seed), table(seed), seed % 2, seed % 4 > 1
    length, share, sigma = rng.lognormal(0, 2), rng.uniform(), rng.lognormal()
    options = {"sigma": "e"} if bars else {}
    options |= {"length": length, "share": share, "within": "g" if within else None}
    fit = pf.fit("y ~ t", d, correlated="t", prior=PRIOR, beta=sigma**-2, **options)

    def model(d):
        return sigma**2 * kernel(d, length, share, within) + bars * np.diag(d["e"] ** 2), 0.0

    check(fit, dense(d, [], model), 1e-8)


def test_one_unknown_with_two_ends():
    d, known = table(0), {"beta": 1.0, "share": 0.7, "length": pf.Uniform(0.5, 6)}
    fit = pf.fit("y ~ t", d, correlated="t", within="g", prior=PRIOR, **known)

    def model(d, u):
        return kernel(d, 0.5 + 5.5 * expit(u), 0.7), stats.logistic.logpdf(u)

    grid = dense(d, [np.arange(-30, 30, 0.2)], model)
    check(fit, grid, 1e-6)
    assert_moments(fit.summary()[2:], grid.moments(0.5 + 5.5 * expit(grid.theta)), 1e-6)


@pytest.mark.parametrize("bars", [False, True])
def test_size_length_and_share_unknown(bars):
    d = table(1)
    priors = {"beta": pf.Gamma(3, 3), "length": pf.LogNormal(0.5, 0.8), "share": pf.Beta(3, 2)}
    fit = pf.fit(
        "y ~ t", d, correlated="t", within="g", prior=PRIOR, sigma="e" if bars else None, **priors
    )

    def model(d, log_beta, log_length, u):
        noise = kernel(d, np.exp(log_length), expit(u)) * np.exp(-log_beta)
        return noise + bars * np.diag(d["e"] ** 2), log_prior(log_beta, log_length, u)

    axes = [np.arange(-3.5, 2.2, 0.3), np.arange(-3.5, 5.5, 0.5), np.arange(-4.5, 7.5, 0.6)]
    grid = dense(d, axes, model)
    check(fit, grid, 1e-3)
    beta, length, share = (
        np.exp(grid.theta[:, 0]),
        np.exp(grid.theta[:, 1]),
        expit(grid.theta[:, 2]),
    )
    values = np.column_stack([beta**-0.5, beta, length, share])
    assert_moments(fit.summary()[2:], grid.moments(values), 1e-3)
    # The intervals of parameters that lie across the grid, against its marginals made smooth.
    for k, (name, link) in enumerate([("beta", np.log), ("length", np.log), ("share", logit)]):
        mass = grid.weight.reshape([*map(len, axes)]).sum(tuple({0, 1, 2} - {k}))
        fine = np.linspace(axes[k][0], axes[k][-1], 4001)
        below = cumulative_trapezoid(np.exp(CubicSpline(axes[k], np.log(mass))(fine)), initial=0)
        ends = link(fit.summary().loc[name, ["lower", "upper"]].to_numpy(float))
        assert_allclose(np.interp(ends, fine, below / below[-1]), [0.025, 0.975], atol=1e-4)


def log_prior(log_beta, log_length, u):
    gamma = np.log(27 / 2) + 3 * log_beta - 3 * np.exp(log_beta)
    normal = -0.5 * ((log_length - 0.5) / 0.8) ** 2 - np.log(0.8 * np.sqrt(2 * np.pi))
    return gamma + normal + np.log(12 * expit(u) ** 3 * expit(-u) ** 2)


@pytest.fixture(scope="module")
def records(shared_data):
    folder = shared_data / "correlated"
    gistemp = pd.read_csv(folder / "gistemp_v4_monthly.csv").query("1979 <= year <= 2010")
    gistemp = gistemp.assign(dec=(gistemp.t - 1995) / 10, step=np.arange(len(gistemp)))
    ovary = pd.read_csv(folder / "ovary.csv")
    return json.loads((folder / "reference.json").read_text()), {
        "lake_huron": ("level ~ I(year - 1920)", folder / "lake_huron.csv", {}),
        "ovary": (
            "follicles ~ sin(2 * pi * Time) + cos(2 * pi * Time)",
            ovary.assign(step=ovary.groupby("Mare").cumcount()),
            {"within": "Mare"},
        ),
        "gistemp": ("anomaly ~ dec", gistemp, {}),
    }


@pytest.mark.parametrize(
    ("record", "model", "time"),
    [
        ("lake_huron", "ar1_reml", "year"),
        ("ovary", "ar1", "step"),
        ("ovary", "car1", "Time"),
        ("ovary", "ou_white", "Time"),
        ("gistemp", "ar1_reml", "step"),
        ("gistemp", "ou_white_reml", "dec"),
    ],
)
def test_weights_and_errors_match_nlme(records, record, model, time):
    theirs, (formula, data, options) = records[0][record][model], records[1][record]
    corr = theirs["corr"]
    length = corr["range"] if "range" in corr else -1 / np.log(corr["Phi"])
    known = {
        "length": length,
        "share": 1 - corr.get("nugget", 0),
        "sigma": theirs["sigma_marginal"],
    }
    table = pf.fit(formula, data, correlated=time, prior="flat", **known, **options).summary()
    assert_allclose(table["mean"], list(theirs["coef"].values()), rtol=1e-6)
    assert_allclose(table["sd"], list(theirs["se"].values()), rtol=1e-6)


@pytest.mark.parametrize(
    ("record", "model", "time", "share"),
    [("lake_huron", "ar1_ml", "year", 1), ("gistemp", "ou_white_ml", "dec", None)],
)
def test_maximum_likelihood_matches_nlme(records, record, model, time, share):
    theirs, (formula, data, _) = records[0][record][model], records[1][record]
    ml, corr = pf.fit(formula, data, correlated=time, share=share).ml, theirs["corr"]
    assert ml.log_likelihood == pytest.approx(theirs["logLik"], abs=1e-5)
    assert_allclose([*ml.w, ml.sigma], [*theirs["coef"].values(), theirs["sigma_marginal"]], 1e-4)
    length = corr["range"] if "range" in corr else -1 / np.log(corr["Phi"])
    assert ml.parameters["length"] == pytest.approx(length, rel=1e-3)


def test_the_default_trend_of_gistemp(records):
    formula, data, _ = records[1]["gistemp"]
    trend = pf.fit(formula, data, correlated="dec").summary().loc["dec"]
    assert trend["mean"] == pytest.approx(0.167, abs=0.001)
    assert 0.0224 < trend["sd"] < 0.028


@pytest.mark.parametrize("bars", [False, True])
def test_defaults_are_free_of_units_and_of_order(bars):
    d, options = table(2, 40), {"within": "g", "sigma": "e" if bars else None}
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(100 * d["t"], "D")
    other = d.assign(when=dates, y=1e9 * d["y"], e=1e9 * d["e"]).sample(frac=1, random_state=0)
    plain = pf.fit("y ~ t", d, correlated="t", **options).summary()
    moved = pf.fit("y ~ t", other, correlated="when", date_unit="days", **options).summary()
    scaled = moved.div([1e9, 1e9, 1e9, 1e-18, 100, 1], axis=0).drop("beta")
    assert (
        np.abs((scaled - plain.drop("beta")).div(plain["sd"].drop("beta"), axis=0)).max().max()
        < 2e-3
    )


def test_folds_are_blocks_in_time_and_match_refits():
    d = table(3)
    options = {
        "correlated": "t",
        "within": "g",
        "prior": PRIOR,
        "length": 2,
        "share": 0.8,
        "beta": 1,
    }
    result = pf.fit("y ~ t", d, **options).kfold(3)
    assert (np.diff(result.fold.values[np.argsort(d["t"].values, kind="stable")]) >= 0).all()
    held = result.fold.values == 1
    score = pf.fit("y ~ t", d[~held], **options).score(d[held])
    assert score.elpd == pytest.approx(result.elpd_i.values[held].sum())


def test_many_points_get_the_bands_of_a_few():
    fit = pf.fit("y ~ t", table(4, 60), correlated="t")
    t = np.linspace(-2, 14, 1500)
    many, few = fit.predict({"t": t}), fit.predict({"t": t[::25]})
    for name, values in few.items():
        unit = few["curve_sd" if "curve" in name else "sd"].values
        assert np.abs((many[name].values[::25] - values.values) / unit).max() < 1e-3


def test_a_long_random_walk_settles():
    rng = np.random.default_rng(0)
    y = rng.standard_normal(10_000).cumsum() + 0.5 * rng.standard_normal(10_000)
    fit = pf.fit("y ~ 1", {"t": np.arange(1e4), "y": y}, correlated="t")
    draws = fit.draw(500, seed=0)["posterior"]
    variance = draws["sigma"] ** 2
    step, white = 2 * variance * draws["share"] / draws["length"], variance * (1 - draws["share"])
    assert abs(step.mean() - 1) < 4 * step.std()
    assert abs(white.mean() - 0.25) < 4 * white.std()
