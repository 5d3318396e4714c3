"""Figures and reports of curves with unknowns."""

import numpy as np
import pytest

import plumbfit as pf
from plumbfit.reports import provenance
from plumbfit.reports.predictors import Predictors
from plumbfit.reports.slices import Slice
from plumbfit.reports.windows import Windows


@pytest.fixture(scope="module")
def aliased():
    """Rows that are nearly evenly spaced, so that several periods fit."""
    rng = np.random.default_rng(0)
    t = np.arange(30) + 0.012 * rng.normal(size=30)
    data = {"t": t, "y": np.sin(2 * np.pi * t / 3.3) + 0.4 * rng.normal(size=30)}
    return pf.fit("y ~ fourier(t, P, 1)", data, unknown={"P": pf.LogUniform(0.7, 20)}, sigma=0.4)


def test_a_peak_narrower_than_any_even_spacing_is_drawn():
    x = np.r_[np.linspace(0, 1000, 30), np.linspace(400.05, 400.15, 30)]
    y = 5 * np.exp(-(((x - 400.1) / 0.01) ** 2)) + 0.1 * np.random.default_rng(0).normal(size=60)
    fit = pf.fit("y = a * exp(-((x - m) / 0.01)**2)", {"x": x, "y": y}, unknown={"m": (400, 400.2)})
    at, mean = max(fit.plot().axes[0].lines, key=lambda line: line.zorder).get_data()
    np.testing.assert_allclose(mean, fit.predict({"x": at})["mean"], atol=1e-6)
    assert mean.max() > 4.5


def test_bands_are_right_between_the_points_at_which_they_are_exact(aliased):
    along = Slice.along(Predictors(aliased), "t")
    assert len(along.x) * aliased.posterior.size > 200_000
    found, exact = along.bands(aliased.posterior, 0.95), aliased.predict({"t": along.x[::7]})
    for edge in ("curve_lower", "curve_upper", "lower", "upper"):
        # A 2.5% quantile of 1,000 draws errs by 0.085 sd, and two such errors meet here.
        sd = exact["curve_sd" if "curve" in edge else "sd"]
        assert np.sqrt(np.mean(((found[edge][::7] - exact[edge]) / sd) ** 2)) < 0.12


def test_each_alias_has_a_window_with_its_probability(aliased):
    ax, modes = pf.reports.plot_marginal(aliased, "P").axes[0], aliased.modes().sort_values("P")
    assert len(modes) == 3
    assert [float(x.get_text()) for x in ax.get_xticklabels()] == pytest.approx(
        modes["P"], rel=0.01
    )
    shares = [float(text.get_text().rstrip("%")) / 100 for text in ax.texts]
    assert shares == pytest.approx(modes["probability"], abs=0.015)


def test_one_mode_leaves_the_axis_whole_however_heavy_its_tails():
    rng = np.random.default_rng(0)
    for draws in (rng.normal(size=2000), rng.standard_cauchy(2000), rng.lognormal(0, 3, 2000)):
        assert Windows.around(draws) is None


def test_lines_are_drawn_at_their_own_unknowns(aliased):
    lines = pf.reports.plot_lines(aliased, 10, "prior").axes[0].lines
    turns = [np.count_nonzero(np.diff(np.diff(line.get_ydata()) > 0)) for line in lines]
    assert max(turns) > 2 * min(turns)


def test_the_call_is_python(aliased):
    again = eval(provenance.call(aliased), {"pf": pf, "data": aliased.problem.rows.frame})
    assert again.summary().equals(aliased.summary())


def test_the_report_of_a_step_with_no_weights_draws_everything(tmp_path):
    t = np.arange(40.0)
    data = {"t": t, "y": 2 * (t > 20) + np.random.default_rng(0).normal(size=40)}
    fit = pf.fit("y = 2 * (t > `<c>`)", data, unknown={"<c>": (20.5, 39)})
    page = fit.report(tmp_path / "r.html", fit.draw(200, seed=1, chains=2)).read_text()
    assert "Not drawn" not in page
    assert 'alt="The posterior of &lt;c&gt;"' in page
    for html in (page, fit._repr_html_()):
        assert "The posterior of &lt;c&gt; runs into" in html
        assert "The likeliest places" in html
        assert "<c>" not in html
