"""Error bars as an expression, and under a transformed response."""

import numpy as np
import pandas as pd
import pytest

import plumbfit as pf


@pytest.fixture
def decay():
    counts = np.array([1012.0, 590, 381, 215, 140, 79, 52, 28, 20, 11])
    return pd.DataFrame({"t": np.arange(10.0), "N": counts, "e": np.sqrt(counts)})


def assert_weighted_line(fit, x, y, err):
    slope, cov = np.polyfit(x, y, 1, w=1 / err, cov="unscaled")
    assert fit.mean.values[::-1] == pytest.approx(slope, rel=1e-7)
    assert fit.cov.values[::-1, ::-1] == pytest.approx(cov, rel=1e-6)


@pytest.mark.parametrize("sigma", ["e", "sqrt(N)", np.ones(10)])
@pytest.mark.parametrize("left", ["log(N)", "I(N / 1000)", "I(log(N) - t)", "scale(N)", "I(N + N)"])
def test_whose_error_bars_they_are_must_be_said(decay, left, sigma):
    with pytest.raises(pf.InputError, match="sigma_of='N' to have them propagated"):
        pf.fit(f"{left} ~ t", decay, sigma=sigma)


@pytest.mark.parametrize("left", ["N", "I(N - 3 * t)", "I(N - background)", "center(N)"])
def test_unless_the_response_only_shifts_the_column(decay, left):
    fit = pf.fit(f"{left} ~ t", decay.assign(background=2.0), sigma="e")
    assert fit.problem.rows.err == pytest.approx(decay.e)


@pytest.mark.parametrize(
    "options",
    [
        {"sigma": "e", "sigma_of": "N"},
        {"sigma": "sqrt(N)", "sigma_of": "N"},
        {"sigma": "e / N", "sigma_of": "log(N)"},
        {"sigma": "1 / np.sqrt(`N`)", "sigma_of": "np.log( N )"},
    ],
)
def test_a_decay_rate(decay, options):
    slope = pf.fit("log(N) ~ t", decay, **options).summary().loc["t"]
    assert (slope["mean"], slope["sd"]) == pytest.approx((-0.501, 0.011), abs=5e-4)
    flat = pf.fit("log(N) ~ t", decay, prior="flat", **options)
    assert_weighted_line(flat, decay.t, np.log(decay.N), decay.e / decay.N)


@pytest.mark.parametrize(
    ("left", "slope"),
    [
        ("log10(N)", lambda n: 1 / (n * np.log(10))),
        ("I(1 / N)", lambda n: n**-2.0),
        ("sqrt(abs(N))", lambda n: 0.5 / np.sqrt(n)),
        ("scale(N)", lambda n: np.full(len(n), 1 / n.std(ddof=1))),
    ],
)
@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize("size", [1e-9, 1, 1e3])
def test_propagation_is_the_derivative_at_any_scale(decay, left, slope, unit, size):
    rows = decay.assign(N=decay.N * unit, e=decay.e * unit * size)
    fit = pf.fit(f"{left} ~ t", rows, sigma="e", sigma_of="N")
    assert fit.problem.rows.err == pytest.approx(rows.e * slope(rows.N), rel=1e-5, abs=0)


def test_one_number_is_propagated_row_by_row(decay):
    fit = pf.fit("log(N) ~ t", decay, sigma=2.0, sigma_of="N", prior="flat")
    assert_weighted_line(fit, decay.t, np.log(decay.N), 2 / decay.N)


def test_later_rows_and_a_saved_fit_follow_suit(decay, tmp_path):
    options = {"sigma": "sqrt(N)", "sigma_of": "N"}
    pf.fit("log(N) ~ t", decay[:6], **options).save(tmp_path / "fit.nc")
    fit, whole = pf.load(tmp_path / "fit.nc"), pf.fit("log(N) ~ t", decay, **options)
    np.testing.assert_allclose(fit.update(decay[6:]).summary(), whole.summary(), rtol=1e-7)
    assert fit.predict(decay).noise_sd.values == pytest.approx(decay.N**-0.5)
    assert np.isnan(fit.predict({"t": [1.0]}).noise_sd).all()
    with pytest.raises(pf.InputError, match=r"sigma_of='log\(N\)'"):
        fit.predict({"t": [1.0]}, sigma=20.0)
    assert fit.predict({"t": [1.0]}, sigma=0.1, sigma_of="log(N)").noise_sd.item() == 0.1
    assert "propagated from N to log(N)" in " ".join(str(fit).split())


def test_streamed_rows_get_the_same_error_bars(decay, tmp_path):
    decay.to_csv(tmp_path / "decay.csv", index=False)
    options = {"sigma": "2 * e", "sigma_of": "N"}
    streamed = pf.fit("log(N) ~ t", tmp_path / "decay.csv", stream=True, prior="flat", **options)
    assert_weighted_line(streamed, decay.t, np.log(decay.N), 2 * decay.e / decay.N)


def test_an_expression_of_the_predictor_gives_new_readings_theirs(decay):
    fit = pf.fit("N ~ t", decay, sigma="sqrt(t + 1)")
    assert fit.predict({"t": [3.0, np.nan]}).noise_sd.values == pytest.approx(
        [2, np.nan], nan_ok=True
    )


@pytest.mark.parametrize("name", ["e / N", "std-err", "err (mV)", "log(e)"])
def test_a_column_of_that_name_comes_first(decay, name):
    fit = pf.fit("N ~ t", decay.assign(**{name: 7.0}), sigma=name)
    assert (fit.problem.rows.err == 7).all()


def test_a_row_that_lacks_a_value_of_the_expression_is_left_out(decay):
    assert pf.fit("N ~ t", decay.assign(e=decay.e.mask(decay.t == 3)), sigma="2 * e").left_out == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": "sqrt(t - 3)"}, r"sqrt\(t - 3\)' is nan in row 0"),
        ({"sigma": "sqrt(t)"}, "is 0 in row 0"),
        ({"sigma": "e / M"}, "no column 'M'"),
        ({"sigma": "root(e)"}, "no function root"),
        ({"sigma": "e / e.mean()"}, "depends on other rows"),
        ({"sigma": "2 + scale(e)"}, "depends on other rows"),
        ({"sigma": "e", "sigma_of": "t"}, "must be the response or one of its columns"),
        ({"sigma_of": "N"}, "needs those"),
    ],
)
def test_mistakes_are_named(decay, options, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit("N ~ t", decay, **options)


def test_an_expression_with_a_function_of_ones_own_is_not_saved(decay, tmp_path):
    def mine(e):
        return 2 * e

    with pytest.raises(pf.InputError, match="cannot be saved"):
        pf.fit("N ~ t", decay, sigma="mine(e)").save(tmp_path / "fit.nc")
