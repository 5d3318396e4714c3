import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.linear_model import BayesianRidge, Ridge

import plumbfit as pf


@pytest.fixture
def arrays():
    rng = np.random.default_rng(0)
    phi = rng.standard_normal((40, 5)) * [1, 3, 0.2, 1, 10]
    err = rng.uniform(0.3, 1.5, 40)
    return phi, phi @ [1, -0.5, 2, 0, 0.1] + err * rng.standard_normal(40), err


@pytest.mark.parametrize("errors", [None, "absolute", "relative"])
def test_ml_matches_statsmodels(arrays, errors):
    phi, y, err = arrays
    ml = pf.fit(phi, y, alpha=3.0, **({"sigma": err, "errors": errors} if errors else {})).ml
    theirs = sm.WLS(y, phi, err**-2 if errors else 1.0).fit()
    assert_allclose(ml.w, theirs.params, rtol=1e-11)
    assert 1 / ml.beta == pytest.approx(theirs.ssr / 40, rel=1e-12)
    assert ml.log_likelihood == pytest.approx(theirs.llf, rel=1e-12)
    assert ml.sum_of_squares == ml.regularised == pytest.approx(theirs.ssr / 2)
    assert ml.unique
    score = ml.score(phi, y, sigma=err if errors else None)
    assert (score.elpd, score.rms) == pytest.approx((theirs.llf, ml.rms))


@pytest.mark.parametrize("degree", [0, 1, 3, 9])
def test_prml_table_1_1(shared_data, degree):
    printed = json.loads((shared_data / "prml/table_1_1.json").read_text())["table_1_1"]
    data = pd.read_csv(shared_data / "prml/curvefitting.csv").assign(x=np.arange(10) / 9)
    ml = pf.fit(f"t ~ powers(x, {degree})", data).ml
    # At M = 9 the data's six decimals determine the weights only this well.
    assert_allclose(
        ml.w, np.array(printed[f"M={degree}"], float), atol=0.13 if degree == 9 else 0.005
    )
    assert (ml.rms < 1e-12) == (degree == 9)


def test_ml_that_is_not_unique_says_so(line):
    fit = pf.fit("y ~ powers(x, 7)", line)
    with pytest.warns(UserWarning, match="not unique.*6 of 8"):
        ml = fit.ml
    assert not ml.unique
    assert "not unique" in str(ml)
    assert_allclose(ml.w, np.linalg.pinv(np.vander(line["x"], 8, True)) @ line["y"], atol=1e-7)
    assert json.loads(json.dumps(ml.to_dict(), allow_nan=False))["beta"] is None


@pytest.mark.parametrize("scatter", [2.0, 0.0])
def test_ml_with_scatter_matches_a_general_optimiser(arrays, scatter):
    phi, y, err = arrays
    y, err = y + scatter * np.random.default_rng(1).standard_normal(40), 1.3 * err
    ml = pf.fit(phi, y, sigma=err, errors="scatter").ml
    best = optimize.minimize(
        lambda t: -stats.norm.logpdf(y, phi @ t[:5], np.hypot(err, t[5])).sum(), np.ones(6)
    )
    assert_allclose([*ml.w, ml.sigma], [*best.x[:5], abs(best.x[5])], atol=1e-5)
    assert ml.log_likelihood == pytest.approx(-best.fun, abs=1e-8)


@pytest.mark.parametrize("options", [{"alpha": 3.0, "beta": 0.5}, {"alpha": pf.Gamma(2, 1)}])
def test_map_is_ridge_regression(arrays, options):
    phi, y, _ = arrays
    estimate = pf.fit(phi, y, **options).map
    w = Ridge(estimate.penalty, fit_intercept=False).fit(phi, y).coef_
    assert_allclose(estimate.w, w, rtol=1e-10)
    error = np.sum((y - phi @ w) ** 2) / 2
    assert estimate.regularised == pytest.approx(error + estimate.penalty / 2 * w @ w)
    predicted = estimate.predict(phi[:3], prob=0.9)
    assert_allclose(predicted.upper, stats.norm.ppf(0.95, phi[:3] @ w, estimate.sigma))


def test_map_takes_unknown_precisions_at_their_mode(arrays):
    phi, y, _ = arrays
    estimate = pf.fit(phi, y, alpha=pf.Gamma(2, 1), beta=pf.Gamma(3, 2)).map
    theirs = BayesianRidge(
        lambda_1=2, lambda_2=1, alpha_1=3, alpha_2=2, fit_intercept=False, tol=1e-14
    ).fit(phi, y)
    assert (estimate.alpha, estimate.beta) == pytest.approx((theirs.lambda_, theirs.alpha_), 1e-6)


@pytest.mark.parametrize("options", [{"alpha": 1e-3, "beta": 50.0}, {"alpha": pf.Gamma(9, 1)}])
def test_empirical_bayes_matches_bayesian_ridge(arrays, options):
    phi, y, _ = arrays
    ours = pf.fit(phi, y, **options).empirical_bayes
    none = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0.0)
    theirs = BayesianRidge(**none, fit_intercept=False, tol=1e-14, compute_score=True).fit(phi, y)
    assert (ours.alpha, ours.beta) == pytest.approx((theirs.lambda_, theirs.alpha_), 1e-6)
    assert_allclose(ours.w, theirs.coef_, rtol=1e-6)
    assert ours.log_evidence == pytest.approx(theirs.scores_[-1], abs=1e-9)
    assert ours.effective == pytest.approx(theirs.lambda_ * theirs.coef_ @ theirs.coef_, 1e-6)
    assert_allclose(ours.predict(phi[:4]).sd, theirs.predict(phi[:4], return_std=True)[1], 1e-6)


@pytest.mark.parametrize("errors", ["absolute", "relative", "scatter"])
def test_empirical_bayes_is_the_top_of_the_evidence(arrays, errors):
    phi, y, err = arrays
    phi = np.column_stack([np.ones(40), phi])
    options = {"prior": "shrink", "sigma": err / 2, "errors": errors}
    found = pf.fit(phi, y, **options).empirical_bayes

    def evidence(alpha, beta):
        problem = found._fit.problem
        prior, variance = problem.prior, (err / 2) ** 2
        variance = variance + 1 / beta if errors == "scatter" else variance / beta
        v0 = np.linalg.inv(
            alpha * prior.root.T @ prior.root + np.outer(prior.intercept, prior.intercept)
        )
        return stats.multivariate_normal.logpdf(
            y, phi @ prior.mean, phi @ v0 @ phi.T + np.diag(variance)
        )

    assert found.log_evidence == pytest.approx(evidence(found.alpha, found.beta), abs=1e-8)
    for step in (0.999, 1.001):
        assert evidence(found.alpha * step, found.beta) < found.log_evidence
        assert errors == "absolute" or evidence(found.alpha, found.beta * step) < found.log_evidence


def test_empirical_bayes_at_its_limits(arrays):
    phi, y, _ = arrays
    noise = y - phi @ np.linalg.lstsq(phi, y)[0]
    nothing = pf.fit(phi, noise, alpha=1.0).empirical_bayes
    assert nothing.alpha == np.inf
    assert (nothing.effective, 1 / nothing.beta) == pytest.approx((0, np.mean(noise**2)), 1e-6)
    assert "infinite" in str(nothing)
    flat = pf.fit(phi, y, prior="flat").empirical_bayes
    assert 1 / flat.beta == pytest.approx(noise @ noise / 35, 1e-6)
    assert flat.log_evidence is None
    wide = pf.fit(np.diag([1.0, 10.0, 0.0])[:2], [0.1, 30.0], alpha=1.0).empirical_bayes
    assert wide.beta == np.inf
    assert wide.alpha == pytest.approx(2 / 9.01, 1e-6)


@pytest.mark.parametrize("name", ["ml", "map", "empirical_bayes"])
def test_student_noise_has_no_closed_form(line, name):
    with pytest.raises(pf.InputError, match="nu="):
        getattr(pf.fit("y ~ x", line, nu=4), name)


def test_least_squares_through_every_point_gives_new_rows_no_density():
    fit = pf.fit("y ~ x", {"x": [0.0, 1.0], "y": [1.0, 3.0]})
    score = fit.ml.score({"x": [2.0, 3.0], "y": [6.0, 6.0]})
    assert (score.elpd, score.coverage, score.rms) == (-np.inf, 0.0, pytest.approx(1.0))
