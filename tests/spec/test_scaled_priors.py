"""The default priors: what they are, and that no row, batch or unit narrows them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plumbfit as pf
from plumbfit.spec import Unknown
from tests.analytic.reference import BruteForce, on_sd
from tests.spec.helpers import noise_prior, prior_of

NOISES = {
    "constant": {},
    "absolute": {"sigma": "err"},
    "relative": {"sigma": "err", "errors": "relative"},
    "scatter": {"sigma": "err", "errors": "scatter"},
    "log_sigma": {"log_sigma": "x"},
}
PRIORS = ("auto", "weak", "shrink", "ard")


@pytest.fixture
def rows():
    y = [0.6, 0.3, 2.9, 2.4, 4.1, 5.8, 5.1, 7.7, 7.4, 9.6]
    x = np.arange(10.0)
    return pd.DataFrame({"x": x, "y": y, "err": np.where(x == 4, 0.001, 0.1)})


def prior_sd_of_curve(fit):
    """At each row, with α at 1 where it is unknown."""
    return np.linalg.norm(fit.problem.rows.phi @ np.linalg.inv(fit.problem.prior.stacked), axis=1)


def test_one_precise_row_leaves_the_scatter_right(rows):
    table = pf.fit("y ~ x", rows, **NOISES["scatter"]).summary()
    found = table.loc["sigma", ["mean", "lower", "upper"]].values
    assert found == pytest.approx([0.91, 0.53, 1.64], abs=0.01)
    phi, s = np.vander(rows.x, 2, increasing=True), np.sqrt(rows.y.var(ddof=0) + 0.009)
    grid = BruteForce(
        phi,
        rows.y.values,
        np.zeros(1),
        np.linspace(-8, 8, 801),
        lambda a, b: a + on_sd(pf.HalfNormal(5 * s))(b),
        lambda _: 1e-10 * np.eye(2),
        lambda beta: rows.err.values**2 + 1 / beta,
    )
    assert table.loc["sigma", "mean"] == pytest.approx(grid.hyperparameter("sigma")[0], rel=1e-3)
    assert table.loc["x", "sd"] == pytest.approx(np.sqrt(grid.cov[1, 1]), rel=1e-3)


@pytest.mark.parametrize("nu", [None, 4])
@pytest.mark.parametrize("noise", ["absolute", "relative", "scatter"])
@pytest.mark.parametrize("prior", PRIORS)
def test_one_precise_row_narrows_no_prior(rows, prior, noise, nu):
    even, one = (
        pf.fit("y ~ x", rows.assign(err=err), prior=prior, nu=nu, **NOISES[noise])
        for err in (0.1, rows.err.where(rows.x != 4, 1e-7))
    )
    assert prior_sd_of_curve(one) == pytest.approx(prior_sd_of_curve(even), rel=1e-3)
    if noise != "absolute":
        ours, theirs = (vars(noise_prior(fit).hyperprior) for fit in (one, even))
        assert ours == pytest.approx(theirs, rel=0.02)


@pytest.mark.parametrize("nu", [None, 4])
@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("prior", PRIORS)
def test_each_default_is_as_stated_in_any_units(rows, prior, noise, nu):
    for factor, stretch, shift in [(1, 1, 0), (1e7, 1e-5, 0), (1e-9, 1e6, 1e3)]:
        x, y, err = (rows.x + shift) * stretch, (rows.y + shift) * factor, rows.err * factor
        fit = pf.fit("y ~ x", {"x": x, "y": y, "err": err}, prior=prior, nu=nu, **NOISES[noise])
        ours, beta = fit.problem.prior, noise_prior(fit)
        s = np.sqrt(y.var(ddof=0) + np.mean(err**2) * (noise in ("absolute", "scatter")))
        z = (x - x.mean()) / x.std(ddof=0)
        slope = 10 if prior in ("auto", "weak") else 1
        assert prior_sd_of_curve(fit) == pytest.approx(s * np.hypot(10, slope * z), rel=1e-7, abs=0)
        assert fit.problem.rows.phi @ ours.mean == pytest.approx(
            np.full(10, y.mean()), rel=1e-12, abs=0
        )
        alpha = {
            "shrink": Unknown(pf.LogNormal(0, 4)),
            "ard": Unknown(pf.Gamma(0.5, 0.5 * 0.05**2)),
        }
        assert prior_of(fit, "alpha") == alpha.get(prior, 1.0)
        expected = {
            "constant": pf.LogNormal(np.log(s), 10),
            "relative": pf.LogNormal(np.log(s / np.sqrt(np.mean(err**2))), 10),
            "scatter": pf.HalfNormal(5 * s),
        }.get(noise)
        if expected:
            assert (type(beta.hyperprior), beta.on) == (type(expected), "sd")
            assert vars(beta.hyperprior) == pytest.approx(vars(expected), rel=1e-9, abs=0)
        if noise == "log_sigma":
            psi, gamma = fit.problem.rows.psi, prior_of(fit, "gamma")
            assert psi @ gamma.mean == pytest.approx(np.full(10, np.log(s)))
            sd = np.linalg.norm(psi @ np.linalg.inv(gamma.root), axis=1)
            assert sd == pytest.approx(np.hypot(10, 3 * z))


@pytest.mark.parametrize("noise", ["constant", "absolute", "relative", "scatter"])
@pytest.mark.parametrize("prior", ["auto", "shrink"])
def test_an_exact_posterior_follows_its_units(rows, prior, noise):
    moved = rows.assign(x=1e-5 * rows.x + 3, y=1e7 * rows.y, err=1e7 * rows.err)
    plain, other = (
        pf.fit("y ~ x", r, prior=prior, **NOISES[noise]).predict(r) for r in (rows, moved)
    )
    for name in ("mean", "lower", "curve_upper"):
        assert other[name].values / 1e7 == pytest.approx(plain[name].values, rel=1e-6)


@pytest.mark.parametrize("first", [1, 2, 10])
@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("prior", ["auto", "shrink", "ard"])
def test_a_first_batch_narrows_no_prior(prior, noise, first):
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(0, 0.01, 10), rng.uniform(490, 510, 200)]
    data = pd.DataFrame({"x": x, "err": np.where(x < 1, 0.01, 1.0)})
    data["y"] = 0.99 * x + data.err * rng.normal(size=len(x))
    first, options = max(first, 2 * (noise == "log_sigma")), NOISES[noise] | {"prior": prior}
    updated = pf.fit("y ~ x", data[:first], **options).update(data[first:])
    whole = pf.fit("y ~ x", data, **options)
    assert prior_sd_of_curve(updated) == pytest.approx(prior_sd_of_curve(whole))
    if whole.exact:
        np.testing.assert_allclose(updated.summary()[:3], whole.summary()[:3], rtol=1e-5)
        assert updated.predict({"x": [500.0]})["mean"].item() == pytest.approx(495, abs=0.3)
    elif noise == "log_sigma":
        first, second = (fit.problem.parameters["gamma"].prior for fit in (updated, whole))
        assert first.mean == pytest.approx(second.mean)


@pytest.mark.parametrize(
    "options", [{"sigma": "err"}, {"sigma": 0.1}, {"beta": pf.Gamma(1e4, 100)}]
)
def test_as_many_rows_as_weights_with_known_noise(options):
    data = {"g": ["a", "b"], "y": [1.0, 1.4], "err": [0.1, 0.1]}
    found = pf.fit("y ~ g", data, **options).summary().loc["g[T.b]"]
    assert (found["mean"], found["sd"]) == pytest.approx((0.4, 0.1 * np.sqrt(2)), abs=5e-4)


def aliased(name):
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(12), 10)
    data = pd.DataFrame({"g": g, "treat": 1.0 * (g >= 6), "a": g % 3, "b": g // 4})
    data["y"] = 10 * data.treat + 0.1 * g + rng.normal(size=120)
    if name == "nested":
        return "y ~ treat + C(g)", data, "treat", ["g"]
    return "y ~ C(a) * C(b)", data[(data.a != 2) | (data.b != 2)], "C(a)[T.2]:C(b)[T.2]", ["a", "b"]


@pytest.mark.parametrize("name", ["nested", "empty cell"])
def test_aliased_terms_get_no_confident_number(name):
    formula, data, term, cells = aliased(name)
    fit, groups = pf.fit(formula, data), data.groupby(cells).y
    means, free = groups.transform("mean"), len(data) - groups.ngroups
    se = np.sqrt(((data.y - means) ** 2).sum() / free / groups.transform("size"))
    band = fit.predict()
    assert (abs(band["mean"] - means.values) < 0.01 * se.values).all()
    half = (band.curve_upper - band.curve_lower).values / 2
    assert half == pytest.approx(stats.t.ppf(0.975, free) * se, rel=0.01)
    assert fit.summary().loc[term, "sd"] > 30 * data.y.std()
    assert repr(term) in fit.problem.prior.reason
    assert "'Intercept'" not in fit.problem.prior.reason


@pytest.mark.parametrize("prior", ["auto", "flat", "shrink"])
@pytest.mark.parametrize(("start", "step"), [(1.7e18, 1024), (1.7e15, 1), (1.7e9, 2**-10)])
def test_a_predictor_far_from_zero(start, step, prior):
    k = np.arange(50.0)
    y = 0.4 * k + np.random.default_rng(0).normal(0, 0.1, 50)
    fit = pf.fit("y ~ t", {"t": start + step * k, "y": y}, prior=prior)
    line, cov = np.polyfit(k, y, 1, cov=True)
    found = fit.summary().loc["t"] * step
    assert found["mean"] == pytest.approx(line[0], abs=0.02 * found["sd"])
    assert found["sd"] == pytest.approx(np.sqrt(cov[0, 0] * 48 / 46), rel=0.01)
    assert fit.predict({"t": [start]})["mean"].item() == pytest.approx(line[1], abs=1e-3)


@pytest.mark.parametrize("options", [{}, {"alpha": 1e-12}, {"prior": "shrink"}])
def test_what_rounding_hides_is_refused(options):
    k = np.arange(50.0)
    data = {"t": 1.7e18 + 1024 * k, "x": 1e9 + k, "year": 2000 + k / 5, "g": k % 2, "y": k**2}
    data["z"] = np.sin(k)
    years = " + ".join(f"I(year**{power})" for power in range(1, 8))
    for model in (
        "y ~ 0 + C(g) + C(g):t",
        "y ~ x + I(x**2)",
        "y ~ z*t",
        "y ~ z + I(z * t)",
        f"y ~ {years}",
    ):
        with pytest.raises(pf.InputError, match="too far from zero"):
            pf.fit(model, data, **options)
    with pytest.raises(pf.InputError, match="too far from zero"):
        pf.fit(np.column_stack([np.ones(50), data["t"]]), k, **options)


def test_error_bars_beyond_double_precision_are_refused(rows):
    with pytest.raises(pf.InputError, match="error bars differ too much"):
        pf.fit("y ~ x", rows.assign(err=rows.err.where(rows.x != 4, 1e-18)), sigma="err")


@pytest.mark.parametrize("count", [3, 4])
def test_one_or_two_residuals_give_the_classical_interval_of_a_large_scatter(count):
    x = np.arange(count * 1.0)
    y = 1e5 * x + np.random.default_rng(0).normal(size=count)
    fit = pf.fit("y ~ x", {"x": x, "y": y, "err": np.full(count, 1e-3)}, **NOISES["scatter"])
    assert vars(noise_prior(fit).hyperprior) == pytest.approx({"nu": 0.01, "scale": 0.01})
    rss = np.polyfit(x, y, 1, full=True)[1]
    classical = np.sqrt(rss / stats.chi2.ppf([0.975, 0.025], count - 2))
    assert fit.summary().loc["sigma", ["lower", "upper"]].values == pytest.approx(
        classical, rel=0.05
    )


@pytest.mark.parametrize(("signal", "shift"), [(1e7, 0), (1e7, 1e5), (1e3, 9e5)])
def test_scatter_under_a_large_signal_settles_on_a_small_grid(rows, signal, shift):
    plain = pf.fit("y ~ x", rows, prior="flat", beta=pf.Gamma(2, 1), **NOISES["scatter"])
    moved = rows.assign(y=rows.y + signal * (3 + rows.x), x=rows.x + shift)
    fit = pf.fit("y ~ x", moved, prior="flat", beta=pf.Gamma(2, 1), **NOISES["scatter"])
    assert len(fit.posterior.grid.x[0]) < 2000
    assert fit.summary().loc["sigma"].values == pytest.approx(
        plain.summary().loc["sigma"], rel=1e-3
    )


def test_shrinking_a_weak_slope_is_the_same_far_from_zero():
    k = np.arange(50.0)
    y = 0.02 * k + np.random.default_rng(0).normal(0, 0.1, 50)
    far, near = (pf.fit("y ~ t", {"t": t + 1024 * k, "y": y}, prior="shrink") for t in (1.7e18, 0))
    assert far.summary().loc["t"].values == pytest.approx(near.summary().loc["t"], rel=1e-6)


def test_aliased_levels_with_no_more_rows_than_weights():
    g = np.arange(12)
    means = {"g": g, "treat": 1.0 * (g > 5), "y": 10.0 * (g > 5) + np.sin(g)}
    assert pf.fit("y ~ treat + C(g)", means, sigma=0.3).summary().loc["treat", "sd"] > 100
    with pytest.raises(pf.InputError, match="aliased"):
        pf.fit("y ~ treat + C(g)", means)
    cells = {"a": list("ppq"), "b": list("uvu"), "y": [1, 1.4, 2]}
    table = pf.fit("y ~ a*b", cells, sigma=0.1).summary()
    assert table["mean"].values[:3] == pytest.approx([1, 1, 0.4], abs=1e-3)
    assert table["sd"].values[3] > 10


def test_overlapping_bumps_are_shrunk():
    x = np.linspace(0, 1, 30)
    y = np.sin(6 * x) + np.random.default_rng(0).normal(0, 0.1, 30)
    default, shrunk = (
        pf.fit("y ~ rbf(x, 25, width=0.3)", {"x": x, "y": y}, prior=p) for p in ("auto", "shrink")
    )
    assert default.summary().equals(shrunk.summary())


@pytest.mark.parametrize("count", [2, 3, 4, 5, 6, 10])
def test_the_scatter_of_a_few_labs_is_covered(count):
    """With negligible error bars the intervals scale with the rows' sd, so coverage is exact."""
    y = np.random.default_rng(0).normal(size=count)
    y = (y - y.mean()) / y.std(ddof=1)
    table = pf.fit("y ~ 1", {"y": y}, sigma=np.full(count, 1e-4), errors="scatter").summary()
    (low, high), free = table.loc["sigma", ["lower", "upper"]], count - 1
    assert np.ptp(stats.chi2.cdf(free / np.array([low, high]) ** 2, free)) > 0.93
    assert 1 - 2 * stats.t.sf(table.loc["Intercept", "upper"] * count**0.5, free) > 0.93


def test_a_vague_row_leaves_the_scatter_of_the_others():
    y, err = np.array([1.0, -1, 0]), np.array([0.01, 0.01, 1000])
    both = (pf.fit("y ~ 1", {"y": y[:n]}, sigma=err[:n], errors="scatter") for n in (2, 3))
    without, with_it = (fit.summary().loc["sigma", "lower"] for fit in both)
    assert with_it == pytest.approx(without, rel=0.05)
