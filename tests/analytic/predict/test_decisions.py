import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import plumbfit as pf

NEW = {"x": [2.5, 9.0]}


def classical(formula, data):
    return pf.fit(formula, data, prior="flat", sigma=pf.Jeffreys())


def student(data, x, readings=1):
    """The classical predictive distribution of the mean of some readings, from a straight line."""
    n, seen = len(data["x"]), np.asarray(data["x"], float)
    w, (rss,), *_ = np.polyfit(seen, data["y"], 1, full=True)
    spread = 1 / readings + 1 / n + (x - seen.mean()) ** 2 / (n * seen.var())
    return stats.t(n - 2, np.polyval(w, x), np.sqrt(rss / (n - 2) * spread))


def test_quantiles_and_exceedance(line):
    fit, t = classical("y ~ x", line), student(line, np.array(NEW["x"]))
    assert_allclose(fit.quantile(0.9, NEW), t.ppf(0.9), rtol=1e-8)
    assert_allclose(fit.quantile([0.01, 0.5], NEW).sel(quantile=0.01), t.ppf(0.01), rtol=1e-7)
    assert_allclose(fit.exceedance([6.2, 18], NEW), t.sf([6.2, 18]), atol=1e-8)
    curve = student(line, np.array(NEW["x"]), np.inf)
    assert_allclose(fit.exceedance(6.1, NEW, of="curve"), curve.sf(6.1), atol=1e-8)


@pytest.mark.parametrize(
    ("loss", "function", "level"),
    [
        ("squared", lambda y, d: (y - d) ** 2, 0.5),
        ("absolute", lambda y, d: np.abs(y - d), 0.5),
        ((9, 1), lambda y, d: np.where(y > d, 9 * (y - d), d - y), 0.9),
    ],
)
def test_named_losses_and_the_same_as_functions(line, loss, function, level):
    fit, t = classical("y ~ x", line), student(line, 9.0)
    best = t.ppf(level)
    halves = ((-np.inf, best), (best, np.inf))
    cost = sum(integrate.quad(lambda y: function(y, best) * t.pdf(y), *h)[0] for h in halves)
    named, own = (fit.decide(NEW, loss=given).isel(obs=1) for given in (loss, function))
    assert_allclose([named.prediction, named.expected_loss], [best, cost], rtol=1e-6)
    assert own.prediction == pytest.approx(best, abs=0.003 * t.std())
    assert own.expected_loss == pytest.approx(cost, rel=1e-3)


def test_a_loss_whose_best_prediction_lies_beyond_every_outcome(line):
    fit = pf.fit("y ~ x", line, sigma=0.5)
    mean, sd = (fit.predict(NEW)[name].values for name in ("mean", "sd"))
    linex = fit.decide(NEW, loss=lambda y, d: np.exp(y - d) - (y - d) - 1)
    assert_allclose(linex.prediction, mean + sd**2 / 2, atol=1e-4)
    assert_allclose(linex.expected_loss, sd**2 / 2, atol=1e-4)
    assert_allclose(fit.decide(NEW, loss=lambda y, d: (d - 3 * y) ** 2).prediction, 3 * mean, 1e-5)


def test_an_expected_loss_that_diverges():
    cauchy = classical("y ~ x", {"x": [0, 1, 2], "y": [0, 1, 3]})
    for loss in ("squared", "absolute", lambda y, d: np.abs(y - d)):
        assert np.isposinf(cauchy.decide(NEW, loss=loss).expected_loss).all()


def test_a_point_that_lacks_a_value_gets_nan(line):
    fit, new = pf.fit("y ~ x", line), pd.DataFrame({"x": [1.0, np.nan]}, index=["a", "b"])
    answers = [fit.quantile(0.1, new), fit.exceedance(3, new), fit.curves(new, 1)[0]]
    answers += [
        fit.decide(new, loss=f).expected_loss for f in ("absolute", lambda y, d: abs(y - d))
    ]
    for answer in answers:
        assert answer.isnull().to_series().to_dict() == {"a": False, "b": True}


def test_curves_are_drawn_jointly(line):
    fit = pf.fit("y ~ powers(x, 2)", line, sigma="err")
    curves, phi = fit.curves(NEW, 4000, seed=1), np.vander(NEW["x"], 3, True)
    root = np.linalg.cholesky(phi @ fit.cov.values @ phi.T)
    white = np.linalg.solve(root, (curves.values - phi @ fit.mean.values).T)
    assert np.abs(white.mean(axis=1)).max() < 4 / np.sqrt(4000)
    assert np.abs(np.cov(white) - np.eye(2)).max() < 4 * np.sqrt(2 / 4000)
    assert curves.equals(fit.curves(NEW, 4000, seed=1))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.quantile(0.5, NEW), "sigma="),
        (lambda fit: fit.quantile(95, NEW, 1.0), "between 0 and 1"),
        (lambda fit: fit.quantile(0.5, NEW, of="line"), "of="),
        (lambda fit: fit.exceedance([1, 2, 3], NEW, 1.0), "threshold"),
        (lambda fit: fit.decide(NEW, 1.0, loss="hinge"), "loss="),
        (lambda fit: fit.decide(NEW, 1.0, loss=(1, 0)), "positive"),
        (lambda fit: fit.decide(NEW, 1.0, loss=lambda y, d: 1 if y > d else 0), "np.where"),
        (lambda fit: fit.decide(NEW, 1.0, loss=lambda y, d: y - d), "no minimum"),
        (lambda fit: fit.invert(5), "sigma="),
        (lambda fit: fit.invert([], sigma=1), "readings"),
        (lambda fit: fit.invert(5, (3, 1), sigma=1), "between="),
        (lambda fit: fit.invert(5, sigma=1, at={"z": 1}), "'z'"),
    ],
)
def test_bad_questions(line, ask, message):
    with pytest.raises(pf.InputError, match=message):
        ask(pf.fit("y ~ x", line, sigma="err"))


@pytest.mark.parametrize("between", [(-100, 200), (-1e4, 1e4)])
@pytest.mark.parametrize("options", [{"prior": "flat", "sigma": pf.Jeffreys()}, {}])
def test_massarts_three_results(shared_data, options, between):
    fit = pf.fit("y ~ x", shared_data / "real/massart97ex1.csv", **options)
    answers = json.loads((shared_data / "real/calibration_answers.json").read_text())
    for case in answers["massart97ex1"]:
        found, half = fit.invert(case["y"], between), float(case["chemcal_half_width"])
        assert found.status == "unique"
        assert found.mode == pytest.approx(float(case["chemcal_x"]), abs=0.05 * half)
        assert found.mean == pytest.approx(float(case["chemcal_x"]), abs=0.05 * half)
        assert (found.upper - found.lower) / 2 == pytest.approx(half, rel=0.05)


def test_the_inverse_density_is_the_normalised_likelihood(line):
    found = classical("y ~ x", line).invert([7.0, 7.4], (-1e6, 1e6))
    x = 3.1 + np.sinh(np.linspace(-14.5, 14.5, 400_001))
    density = student(line, x, 2).pdf(7.2)
    mass, ends = integrate.cumulative_trapezoid(density, x, initial=0), [found.lower, found.upper]
    assert np.diff(np.interp(ends, x, mass / mass[-1])) == pytest.approx(0.95, abs=1e-4)
    assert np.divide(*np.interp(ends, x, density)) == pytest.approx(1, abs=1e-3)
    assert found.mode == pytest.approx(x[density.argmax()], abs=1e-3)
    assert found.density.integrate("x") == pytest.approx(1)
    assert json.loads(json.dumps(found.to_dict()))["solutions"][0]["probability"] == pytest.approx(
        1
    )


def test_readings_count_by_their_error_bars(line):
    fit = pf.fit("y ~ x", line, sigma="err")
    two = fit.invert([6.0, 7.0], sigma=[0.3, 0.6])
    one = fit.invert(6.2, sigma=(0.3**-2 + 0.6**-2) ** -0.5)
    assert (two.mean, two.sd) == pytest.approx((one.mean, one.sd))


@pytest.mark.parametrize("noise", [0.05, 1e-7])
def test_two_solutions_none_and_no_bound(noise):
    x = np.linspace(-3, 3, 30)
    y = x**2 + noise * np.random.default_rng(0).standard_normal(30)
    fit = pf.fit("y ~ powers(x, 2)", {"x": x, "y": y}, sigma=noise)
    both = fit.invert(4.0, (-50, 70))
    assert both.status == "several"
    assert_allclose([s.mode for s in both.solutions], [-2, 2], atol=noise)
    assert_allclose([s.probability for s in both.solutions], 0.5, atol=0.01)
    assert "2 separate solutions" in str(both)
    assert fit.invert(4.0, (0, 3)).status == "unique"
    assert fit.invert(-1.0).status == "unreachable"
    level = pf.fit("y ~ x", {"x": x, "y": y}).invert(3.0, (-20, 20))
    assert level.status == "unbounded"
    assert "no lower or upper bound" in str(fit.invert(4.0, (1.999, 2.001), sigma=1.0))


def test_other_columns_are_held_at_given_values(line):
    data = pd.concat(
        [
            pd.DataFrame(line).assign(batch=b, y=lambda d, k=k: d.y + k)
            for b, k in (("a", 0), ("b", 2))
        ]
    )
    fit = pf.fit("y ~ x + batch", data)
    a, b = (fit.invert(7.0, at={"batch": name}).mode for name in "ab")
    assert a - b == pytest.approx(2 / float(fit.mean.sel(term="x")), rel=1e-3)
    with pytest.raises(pf.InputError, match="at="):
        fit.invert(7.0)


def test_a_loss_that_jumps(line):
    t = student(line, 9.0)
    found = classical("y ~ x", line).decide(NEW, loss=lambda y, d: np.abs(y - d) > 0.3).isel(obs=1)
    least, achieved = (1 - t.cdf(d + 0.3) + t.cdf(d - 0.3) for d in (t.mean(), found.prediction))
    assert_allclose([achieved, found.expected_loss], least, atol=1e-3)


def test_a_date_is_solved_for_in_the_fits_own_count(line):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.array(line["x"]) * 100, "D")
    dated = pf.fit("y ~ t", {"t": days, "y": line["y"]}).invert(7.0, ("2020-01-01", "2021-05-15"))
    assert dated.mean == pytest.approx(100 * pf.fit("y ~ x", line).invert(7.0).mean)
    assert "days since 2020-01-01" in str(dated)


def test_the_default_range_does_not_cut_off_the_answer():
    rows = {"x": np.arange(0.0, 60, 10), "y": [4, 21.2, 44.6, 61.8, 78, 105.2]}
    fit, x = classical("y ~ x", rows), np.linspace(-500, 500, 2_000_001)
    for reading in (15.0, 104.0, 300.0):
        found, density = fit.invert(reading), student(rows, x).pdf(reading)
        order = np.argsort(-density)
        inside = x[order[np.cumsum(density[order]) < 0.95 * density.sum()]]
        assert found.status == "unique"
        half = np.ptp(inside) / 2
        assert_allclose([found.lower, found.upper], [inside.min(), inside.max()], atol=0.003 * half)
    found = pf.fit("y ~ x", rows).invert(15)
    assert (found.lower, found.upper) == pytest.approx((0.96, 10.95), abs=0.01)


def test_a_saved_fit_inverts_without_a_range(line, tmp_path):
    fit = pf.fit("y ~ x", line)
    fit.save(tmp_path / "fit.nc")
    ours, theirs = pf.load(tmp_path / "fit.nc").invert(30.0), fit.invert(30.0)
    assert (ours.lower, ours.upper) == pytest.approx((theirs.lower, theirs.upper), rel=1e-4)


def test_the_default_range_keeps_to_where_the_basis_holds():
    x = np.linspace(1, 10, 12)
    rows = {"x": x, "y": np.log(x) + np.random.default_rng(0).normal(0, 0.01, 12)}
    small = pf.fit("y ~ log(x)", rows).invert(-2.0)
    assert small.lower < np.exp(-2) < small.upper < 0.15
    edge = pf.fit("y ~ bs(x, df=5)", rows).invert(np.log(10))
    assert (edge.status, edge.between) == ("unbounded", pytest.approx((1, 10)))
    near = pf.fit("y ~ powers(x, 2)", rows).invert(1.5)
    assert (near.status, near.mode) == ("unique", pytest.approx(np.exp(1.5), abs=0.3))
    wave = pf.fit("y ~ fourier(x, 3)", {"x": x, "y": rows["y"] / 100 + np.sin(2 * np.pi * x / 3)})
    assert wave.invert(5.0).status == "unreachable"
    with pytest.raises(pf.InputError, match="too many times"):
        wave.invert(0.5, (-1e7, 1e7))


@pytest.mark.parametrize("options", [{}, {"nu": 4}, {"sigma": 200.0}])
def test_readings_of_different_samples_are_refused(shared_data, options):
    rows = pd.read_csv(shared_data / "real/din32645.csv")
    fit, (slope, intercept) = pf.fit("y ~ x", rows, **options), np.polyfit(rows.x, rows.y, 1)
    with pytest.raises(pf.InputError, match="cannot be replicates"):
        fit.invert([3500, 5000, 6800])
    for readings in (3500, 5000, 6800, 8000, [4800, 5000, 5200]):
        expected = (np.mean(readings) - intercept) / slope
        assert fit.invert(readings).mode == pytest.approx(expected, abs=0.01)
    assert fit.invert([3500, 5000, 6800], sigma=1500).status == "unique"


def test_replicates_are_judged_by_the_f_test(line):
    """Just inside and just outside p = 0.001, for three readings and 4 degrees of freedom."""
    rss = np.polyfit(line["x"], line["y"], 1, full=True)[1].item()
    fit, gap = classical("y ~ x", line), np.sqrt(rss / 4 * stats.f.isf(1e-3, 2, 4))
    assert fit.invert(7 + 0.99 * gap * np.array([-1, 0, 1])).status == "unique"
    with pytest.raises(pf.InputError, match="cannot be replicates"):
        fit.invert(7 + 1.01 * gap * np.array([-1, 0, 1]))


def test_propagated_error_bars_of_readings_must_be_confirmed(line):
    fit = pf.fit("log(y) ~ x", line, sigma="err", sigma_of="y")
    with pytest.raises(pf.InputError, match=r"sigma_of='log\(y\)'"):
        fit.invert(1.5, sigma=0.1)
    expected = float((1.5 - fit.mean[0]) / fit.mean[1])
    assert fit.invert(1.5, sigma=0.1, sigma_of="log(y)").mode == pytest.approx(expected, abs=0.05)


def test_samples_are_not_pooled_on_a_calibration_of_few_rows():
    fit = pf.fit("y ~ x", {"x": [0, 10, 20, 30.0], "y": [4, 21.2, 44.6, 61.8]})
    with pytest.raises(pf.InputError, match="cannot be replicates"):
        fit.invert([5, 35, 60])


def test_an_update_widens_the_range_of_a_saved_fit(tmp_path):
    x = np.arange(11.0)
    data = pd.DataFrame({"x": x, "y": x * (10 - x) + np.random.default_rng(0).normal(0, 0.1, 11)})
    pf.fit("y ~ powers(x, 2)", data[:5]).save(tmp_path / "fit.nc")
    found = pf.load(tmp_path / "fit.nc").update(data[5:]).invert(16.0)
    assert [solution.mode for solution in found.solutions] == pytest.approx([2, 8], abs=0.05)
