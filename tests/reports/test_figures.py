import io
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from scipy import stats

import plumbfit as pf
from plumbfit import reports
from plumbfit.reports.agreement import band_errors
from plumbfit.reports.parameters import prior_curve
from tests.reports.conftest import LEVELS, PREDICTOR, RESPONSE


@pytest.fixture(scope="module")
def arguments(fit, draws, wave):
    table = pf.compare(["y ~ x", "y ~ powers(x, 3)"], wave)
    return {
        **dict.fromkeys(("band_error", "covariance", "hyperparameters"), (fit, draws)),
        **dict.fromkeys(("ess", "rank", "trace"), (fit, draws, "x")),
        **dict.fromkeys(("comparison", "evidence"), (table,)),
        "checks": (fit.verify(draws, seed=1),),
        "curve": (fit, "x", draws),
        "energy": (draws,),
        "marginal": (fit, "sigma", draws),
        "pair": (fit, "x", "x^2", draws),
        "prior": (fit, "alpha"),
        "validation": (pf.validation_curve("y ~ powers(x, 5)", wave, [1e-6, 1e-3, 1]),),
    }


def edges_of(band):
    """x, and the lower and upper edges of a filled band."""
    heights = pd.DataFrame(band.get_paths()[0].vertices).groupby(0)[1]
    return heights.min().index.to_numpy(), heights.min().to_numpy(), heights.max().to_numpy()


def share_inside(figure, points):
    lines = [c for c in figure.axes[0].collections if isinstance(c, ContourSet) and not c.filled]
    return [path.contains_points(points).mean() for path in lines[0].get_paths()]


@pytest.mark.parametrize(
    "name", [n for n in reports.__all__ if n.startswith("plot_") and n != "plot_effects"]
)
def test_each_figure_draws_on_given_axes_and_leaves_no_trace(name, fit, arguments):
    settings, held = matplotlib.rcParams.copy(), pyplot.get_fignums()
    figure = Figure()
    mine, other = figure.subplots(1, 2)
    given = arguments.get(name.removeprefix("plot_"), (fit,))
    assert getattr(reports, name)(*given, ax=mine) is figure
    assert mine.has_data()
    assert not other.has_data()
    assert (matplotlib.rcParams.copy(), pyplot.get_fignums()) == (settings, held)


def test_a_new_figure_shows_in_a_notebook_and_stays_out_of_pyplot(fit):
    held = pyplot.get_fignums()
    assert fit.plot()._repr_png_()[0].startswith(b"\x89PNG")
    assert pyplot.get_fignums() == held


def test_the_bands_drawn_are_the_predicted_ones(wave):
    fit = pf.fit("y ~ powers(x, 3)", wave)
    curve, reading = fit.plot(over=(-1, 2), prob=0.8).axes[0].collections
    for band, prefix in ((curve, "curve_"), (reading, "")):
        x, lower, upper = edges_of(band)
        expected = fit.predict({"x": x}, prob=0.8)
        assert (x[0], x[-1]) == (-1, 2)
        assert lower == pytest.approx(expected[f"{prefix}lower"].to_numpy())
        assert upper == pytest.approx(expected[f"{prefix}upper"].to_numpy())


def test_a_fast_season_is_resolved():
    fit = pf.fit("co2 ~ year + fourier(year, 1, 2)", pf.datasets.co2())
    x = fit.plot().axes[0].lines[-1].get_xdata()
    assert np.diff(x).max() < 1 / 40


def test_partial_effects_move_the_rows_and_rank_the_predictors():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(80, 3)) * [1000, 1, 1], columns=list("abc"))
    data["y"] = 0.0001 * data["a"] + 5 * data["b"] + data["c"] + 1e-4 * rng.normal(size=80)
    axes = pf.fit("y ~ a + b + c", data).plot().axes
    assert [ax.get_xlabel() for ax in axes] == ["b", "c", "a"]
    x, y = axes[1].lines[0].get_data()
    assert y == pytest.approx(x + data[["a", "b"]].median() @ [0.0001, 5], abs=0.01)


def test_dates_are_drawn_as_dates(wave):
    when = pd.date_range("2020-01-01", periods=30)
    fit = pf.fit("y ~ when", {"when": when, "y": wave["y"]})
    rows, mean = fit.plot(over=("2019-06-01", "2020-06-01")).axes[0].lines
    assert (rows.get_xdata() == when).all()
    assert mean.get_xdata()[0] == np.datetime64("2019-06-01")


def test_arrays_and_fits_without_rows(fit, wave):
    arrays = pf.fit(np.vander(wave["x"], 4), wave["y"])
    assert arrays.plot().axes[0].get_xlabel() == "fitted y"
    assert arrays.plot(wave["x"]).axes[0].lines[0].get_ydata() == pytest.approx(
        arrays.predict()["mean"]
    )
    bare = replace(fit, problem=replace(fit.problem, rows=None))
    assert [t.get_text() for t in bare.plot().axes[0].get_yticklabels()] == list(fit.terms)
    assert bare.plot(over=(0, 1)).axes[0].lines[0].get_ydata() == pytest.approx(
        fit.plot().axes[0].lines[1].get_ydata()
    )


def test_names_appear_as_typed(awkward):
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        awkward.plot().savefig(svg, format="svg")
    for name in (RESPONSE, PREDICTOR, *LEVELS):
        assert (
            name.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;") in svg.getvalue()
        )


@pytest.mark.parametrize("group", ["posterior", "prior"])
def test_contours_hold_what_they_claim(line, group):
    fit = pf.fit("y ~ I(x + 30)", line, alpha=pf.Gamma(3, 3000))
    points = fit.draw(20_000, seed=1, group=group)[group]["w"].to_numpy()[0]
    shares = share_inside(reports.plot_pair(fit, group=group), points)
    assert shares == pytest.approx([0.99, 0.9, 0.5], abs=4 * 0.5 / 20_000**0.5)


def test_the_surface_of_alpha_and_beta_holds_what_it_claims(fit):
    draws = fit.draw(20_000, seed=1)["posterior"]
    points = np.column_stack([draws["alpha"][0], draws["beta"][0]])
    shares = share_inside(reports.plot_hyperparameters(fit), points)
    assert shares == pytest.approx([0.99, 0.9, 0.5], abs=4 * 0.5 / 20_000**0.5)


def test_the_prior_drawn_is_the_prior(fit):
    # With α ~ Gamma(2, 100), each weight is Student-t.
    prior, x = prior_curve(fit.problem.prior, fit.problem.basis.to_named[[2]]), np.arange(0.0, 20)
    expected = stats.t(4, scale=50**0.5).pdf(x)
    assert np.exp(prior.logpdf(x[:, None]).ravel()) == pytest.approx(expected, rel=0.03)


def test_band_errors_are_in_standard_errors(wave):
    fit, p = pf.fit("y ~ x", wave, sigma=0.5), [0.025, 0.5, 0.975]
    at = fit.points({"x": [0.0]})
    w = fit.draw(200_000, seed=1)["posterior"]["w"].to_numpy().reshape(100, 2, 1000, 2)
    z = np.array([band_errors(fit, {"w": run}, at, p) for run in w])
    assert z.std(axis=0) == pytest.approx(1, abs=4 / 200**0.5)
    shifted = w[0] + [0.3 * float(fit.cov[0, 0]) ** 0.5, 0]
    assert band_errors(fit, {"w": shifted}, at, p)[1, 0] > 5


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda fit: fit.plot("X"), "not a predictor"),
        (lambda fit: fit.plot(over=(2, 1)), "over="),
        (lambda fit: fit.plot(prob=95), "prob="),
        (lambda fit: fit.plot([1, 2]), "30 rows"),
        (lambda fit: reports.plot_marginal(fit, "sgma"), "Did you mean 'sigma'"),
        (lambda fit: reports.plot_pair(fit, "x", "sigma"), "not a weight"),
        (lambda fit: reports.plot_trace(fit, None, "x"), "needs draws"),
        (lambda fit: reports.plot_comparison(fit.summary()), "plumbfit.compare"),
    ],
)
def test_bad_input_is_named(fit, draw, message):
    with pytest.raises(pf.InputError, match=message):
        draw(fit)
