import pickle

import numpy as np
import pytest
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

import plumbfit as pf
from plumbfit.sklearn import BayesianRegressor


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 4))
    return X, 3 + X @ [1.0, -2, 0, 0.5] + rng.normal(size=60)


@parametrize_with_checks([BayesianRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("prior", ["auto", "shrink"])
@pytest.mark.parametrize("factor", [1e6, 1e-6])
def test_predictions_scale_with_y(data, prior, factor):
    X, y = data
    plain, scaled = (
        BayesianRegressor(prior=prior).fit(X, k * y).predict(X, return_std=True)
        for k in (1, factor)
    )
    np.testing.assert_allclose(scaled, factor * np.array(plain), rtol=1e-8)


def test_it_keeps_its_score_where_bayesian_ridge_collapses(data):
    X, y = data[0], data[1] * 1e6
    assert BayesianRidge().fit(X, y).score(X, y) < 0.01
    assert BayesianRegressor().fit(X, y).score(X, y) > 0.75


def test_known_precisions_give_the_textbook_answer(data):
    X, y = data
    cov = np.linalg.inv(2 * np.eye(4) + 3 * X.T @ X)
    model = BayesianRegressor(alpha=2, beta=3, fit_intercept=False).fit(X, y)
    mean, sd = model.predict(X[:5], return_std=True)
    np.testing.assert_allclose(mean, X[:5] @ cov @ X.T @ y * 3)
    np.testing.assert_allclose(sd**2, 1 / 3 + np.diag(X[:5] @ cov @ X[:5].T))


def test_a_grid_search_over_a_pipeline_finds_the_degree():
    rng = np.random.default_rng(1)
    x = rng.uniform(-2, 2, size=(60, 1))
    y = x[:, 0] ** 3 - x[:, 0] + rng.normal(0, 0.2, 60)
    pipeline = make_pipeline(PolynomialFeatures(include_bias=False), BayesianRegressor())
    grid = {"polynomialfeatures__degree": [1, 3], "bayesianregressor__alpha": [1e4, pf.Gamma(2, 1)]}
    best = GridSearchCV(pipeline, grid, cv=3).fit(x, y).best_params_
    assert best == {"polynomialfeatures__degree": 3, "bayesianregressor__alpha": pf.Gamma(2, 1)}


def test_error_bars(line):
    X = np.array(line["x"])[:, None]
    model = BayesianRegressor(prior="flat").fit(X, line["y"], error_bars=line["err"])
    assert (model.intercept_, *model.coef_) == pytest.approx((1.04407, 1.95887), abs=1e-5)
    with pytest.raises(pf.InputError, match="error_bars="):
        model.predict(X, return_std=True)
    sd = model.predict([[0.0]], return_std=True, error_bars=[0.5])[1]
    assert sd[0] == pytest.approx(np.hypot(0.5, 0.16530), abs=1e-5)


def test_a_used_estimator_pickles_without_its_rows(data):
    X, y = data
    model = BayesianRegressor(prior="shrink").fit(X, y)
    expected = model.predict(X, return_std=True)
    stored = pickle.dumps(model)
    assert y[7].tobytes() not in stored
    np.testing.assert_array_equal(pickle.loads(stored).predict(X, return_std=True), expected)


def test_a_mask_is_never_ignored():
    x, y = np.arange(1.0, 7)[:, None], np.array([3.1, 4.9, -999, 8.8, 11.1, 12.9])
    masked, fitted = np.ma.masked_equal(y, -999), BayesianRegressor().fit(x, np.arange(6.0))
    for call in (
        lambda: BayesianRegressor().fit(x, masked),
        lambda: BayesianRegressor().fit(masked[:, None], x.ravel()),
        lambda: fitted.predict(masked[:, None]),
        lambda: fitted.score(x, masked),
    ):
        with pytest.raises(ValueError, match="masked values"):
            call()
    slope = np.polyfit(x[y > 0, 0], y[y > 0], 1)[0]
    rows = list(np.ma.array(np.hstack([x**0, x]), mask=np.outer(y < 0, [0, 1])))
    assert pf.fit(rows, y).mean[1] == pytest.approx(slope, abs=1e-4)
    assert pf.fit(np.hstack([x**0, x]), masked).mean[1] == pytest.approx(slope, abs=1e-4)
