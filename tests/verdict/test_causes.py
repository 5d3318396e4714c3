import numpy as np
import pandas as pd
import pytest
import xarray as xr

import plumbfit as pf
from benchmarks.verdict_draws import right_draws, verify_all

ERR = np.array([0.2, 0.2, 0.4, 0.4, 0.8, 0.8])
KNOWN = {"alpha": 2.0, "beta": 11.1}


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ({"sigma": ERR}, {"sigma": ERR**2}, "a variance was given as an sd"),
        ({"sigma": 0.3}, {"sigma": 0.3**0.5}, "an sd was given as a variance"),
        ({"sigma": ERR}, {"sigma": 1.0}, "error bars were ignored"),
        ({"sigma": ERR}, {}, "error bars were ignored"),
        (KNOWN, {"alpha": 11.1, "beta": 2.0}, "α and β were swapped"),
        (KNOWN, {"prior": "flat", "beta": 11.1}, "prior was dropped"),
        (KNOWN, {"alpha": 2.0, "beta": 22.2}, "counted twice"),
        (KNOWN, {"alpha": 4.0, "beta": 11.1}, "the prior is on the wrong scale"),
        ({"beta": pf.Gamma(2, 1)}, {"beta": pf.Gamma(1, 1)}, "Jacobian"),
        ({"sigma": 0.3}, {"sigma": 0.39}, "% too large: the noise is on the wrong scale"),
    ],
)
def test_the_mistake_is_named(line, right, wrong, cause):
    fit, other = (pf.fit("y ~ x", line, **options) for options in (right, wrong))
    verdict = fit.verify(other.draw(seed=0))
    assert verdict.status == "fail"
    assert cause in verdict.cause


def test_missing_correlations_are_named(line):
    fit = pf.fit("y ~ x", line, sigma="err")
    w = np.random.default_rng(0).normal(fit.mean, np.sqrt(np.diag(fit.cov)), (4, 1000, 2))
    verdict = fit.verify(w)
    assert verdict.findings[0].startswith("Intercept and x: correlation")
    assert "correlations are missing" in verdict.cause
    assert "mean-field" not in verdict.cause


def test_a_mean_field_approximation_is_named(line):
    """The best factorised Gaussian has the right means, and the diagonal of the precision."""
    fit = pf.fit("y ~ x", line, sigma="err")
    sd = np.diag(np.linalg.inv(fit.cov)) ** -0.5
    w = np.random.default_rng(0).normal(fit.mean, sd, (4, 1000, 2))
    assert "mean-field" in fit.verify(w).cause


def test_a_variance_called_sigma_is_named(line):
    fit = pf.fit("y ~ x", line)
    draws = right_draws(fit, 0)
    verdict = fit.verify({"w": draws["w"], "sigma": draws["sigma"] ** 2})
    assert "it is a variance" in verdict.cause


def rows(slope=2.0, n=40):
    rng = np.random.default_rng(3)
    x, z = rng.uniform(10, 20, n), rng.normal(5, 2, n)
    y = 1 + slope * x + 0.5 * z + rng.normal(size=n)
    return pd.DataFrame({"x": x, "z": z, "y": y, "err": rng.uniform(0.7, 1.5, n)})


CHANGES = {
    "centred": lambda x: x - x.mean(),
    "standardised": lambda x: (x - x.mean()) / x.std(ddof=0),
    "standardised, by pandas": lambda x: (x - x.mean()) / x.std(),
}
OPTIONS = [{}, {"sigma": "err"}, {"sigma": 1.0, "prior": pf.Normal(0, sd=5)}, {"prior": "shrink"}]


def weights_of(fit):
    """Without their labels, which two formulas would spell differently."""
    return fit.draw(1000, seed=0, chains=4).posterior["w"].to_numpy()


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("slope", [2.0, 0.0])
def test_centring_in_either_model_alone_is_named(change, options, slope):
    data, what = rows(slope), change.partition(",")[0]
    changed = data.assign(x=CHANGES[change](data["x"]))
    raw, centred = (pf.fit("y ~ x", table, **options) for table in (data, changed))
    assert raw.verify(weights_of(centred)).cause.startswith(f"'x' was {what} in the sampler's")
    if "sd=" not in repr(options.get("prior")):  # So firm a prior hides where x was.
        assert centred.verify(weights_of(raw)).cause.startswith(f"'x' was {what} in the fit,")


@pytest.mark.parametrize(
    ("formula", "names", "said"),
    [
        ("y ~ x + z", ["x", "z"], "'x', 'z' were"),
        ("y ~ x + z", ["z"], "'z' was"),
        ("y ~ powers(x, 3)", ["x"], "'x' was"),
        ("y ~ x * z + I(x**2)", ["x", "z"], "'x', 'z' were"),
    ],
)
@pytest.mark.parametrize("what", ["centred", "standardised"])
def test_centring_is_seen_through_powers_and_products(formula, names, said, what):
    data = rows()
    other = pf.fit(formula, data.assign(**CHANGES[what](data[names])))
    assert pf.fit(formula, data).verify(weights_of(other)).cause.startswith(f"{said} {what} in")


def test_centring_by_the_formula_or_of_a_design_matrix_is_named():
    data = rows()
    raw, centred = pf.fit("y ~ x", data), pf.fit("y ~ center(x)", data)
    assert "centred in the fit" in centred.verify(weights_of(raw)).cause
    matrix = pf.fit(np.column_stack([np.ones(40), data["x"]]), data["y"])
    assert "centred in the sampler's" in matrix.verify(weights_of(centred)).cause


def test_a_prior_on_the_centred_intercept_is_named():
    """As Bambi and brms set it by default, while they report the intercept at x = 0."""
    data, options = rows(), {"sigma": 1.0, "prior": pf.Normal(0, sd=5)}
    w = weights_of(pf.fit("y ~ center(x)", data, **options))
    w[..., 0] -= data["x"].mean() * w[..., 1]
    cause = pf.fit("y ~ x", data, **options).verify(w).cause
    assert "the prior was put on the weights after 'x' was centred" in cause


def test_a_hyperprior_is_blamed_on_the_jacobian_only_if_it_differs_by_that(line):
    fit = pf.fit("y ~ x", line, beta=pf.Gamma(2, 1))
    cause = fit.verify(pf.fit("y ~ x", line, beta=pf.Gamma(2, 3)).draw(seed=0)).cause
    assert cause.startswith("a hyperprior differs.")


def test_a_sigma_that_was_held_fixed_is_named(line):
    verdict = pf.fit("y ~ x", line).verify(pf.fit("y ~ x", line, sigma=0.5).draw(seed=0))
    assert "held at about 0.5" in verdict.cause


def shuffled(x):
    return np.random.default_rng(1).permuted(x, axis=1)


# Each has the look of a known mistake in one respect, and is not that mistake.
LOOK_ALIKES = {
    "one mean": lambda w, mean, sd: w + [3, 0, 0] * sd,
    "uncorrelated and far off": lambda w, mean, sd: shuffled(w) + 2 * sd,
    "uncorrelated and far too wide": lambda w, mean, sd: mean + 3 * shuffled(w - mean),
    "wide and shifted": lambda w, mean, sd: mean + 1.5 * (w - mean) + sd,
    "wide in one weight": lambda w, mean, sd: mean + [1, 1, 1.5] * (w - mean),
    "half the variance, uncorrelated": lambda w, mean, sd: mean + 0.707 * shuffled(w - mean),
    "half the variance, in two clumps": lambda w, mean, sd: (
        mean + 0.707 * (w - mean) * np.sqrt(3 / radii(w - mean))
    ),
    "terms swapped": lambda w, mean, sd: w[..., ::-1],
}


def radii(centred):
    precision = np.linalg.inv(np.cov(centred.reshape(-1, 3).T))
    return np.sum(centred @ precision * centred, axis=2, keepdims=True)


@pytest.mark.parametrize("fault", LOOK_ALIKES)
@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ center(x) + z"])
def test_no_cause_is_made_up(fault, formula):
    fit = pf.fit(formula, rows(), sigma="err")
    w = LOOK_ALIKES[fault](weights_of(fit), fit.mean.values, np.sqrt(np.diag(fit.cov)))
    verdict = fit.verify(w)
    assert (verdict.status, verdict.cause) == ("fail", None)


@pytest.mark.parametrize("errors", [{}, {"sigma": "err", "errors": "scatter"}], ids=str)
def test_sigma_is_not_blamed_when_the_weights_are_wrong_too(errors):
    fit = pf.fit("y ~ x", rows(), **errors)
    draws = right_draws(fit, 0)
    w = draws["w"] + 0.5 * np.linalg.cholesky(fit.cov.values)[:, 0]
    for sigma in (draws["sigma"] ** 2, 1.1 * draws["sigma"]):
        verdict = verify_all(fit, {"w": w, "sigma": sigma, "beta": sigma**-2})
        assert (verdict.status, verdict.cause) == ("fail", None)


@pytest.mark.parametrize(("shift", "count"), [(0, 1000), (1, 1000), (0, 50)])
def test_divergences_are_in_the_headline_whatever_the_status(line, shift, count):
    fit = pf.fit("y ~ x", line, sigma="err")
    draws = fit.draw(count, seed=0, chains=4)
    draws["posterior"]["w"] = draws["posterior"]["w"] + shift
    assert "divergent" not in str(fit.verify(draws))
    diverging = np.arange(4 * count).reshape(4, count) % 10 < 3
    draws["sample_stats"] = xr.Dataset({"diverging": (("chain", "draw"), diverging)})
    verdict = fit.verify(draws)
    assert f"draws, {12 * count // 10:,} of them divergent, " in str(verdict).splitlines()[0]
    assert verdict.to_dict()["divergences"] == 12 * count // 10
