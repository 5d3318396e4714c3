import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plumbfit as pf
from plumbfit.design.inputs import observe

DATES = pd.to_datetime(["2020-03-04", "2020-01-13", "2021-02-01"])
DAYS = [51, 0, 385]


def counted(t, **reading):
    return observe("y ~ 0 + t", {"t": t, "y": np.ones(len(t))}, reading=reading).rows.phi[:, 0]


def test_time_as_x(line):
    when = pd.date_range("2001-01-01", periods=6, freq="365D")
    fit = pf.fit("y ~ t", {"t": when, "y": line["y"]}, prior="flat", sigma=1.0)
    slope, intercept = np.polyfit(365 * np.arange(6), line["y"], 1)
    assert_allclose(fit.mean, [intercept, slope])
    assert fit.notes == ("t holds dates, counted in days since 2001-01-01.",)
    for new in (when[[5]], ["2005-12-31"], [20051231], [dt.date(2005, 12, 31)], [1825.0]):
        assert_allclose(fit.predict({"t": new})["mean"], fit.predict()["mean"][5])


@pytest.mark.parametrize(
    "t",
    [
        DATES.as_unit("s"),
        DATES.as_unit("ns"),
        DATES.to_period("D"),
        DATES.date,
        DATES.to_pydatetime(),
        DATES.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        pl.Series(DATES.date.tolist()),
        pd.array(DATES.date, dtype="date32[pyarrow]"),
        pd.Categorical(DATES.strftime("%Y-%m-%d")).astype(str),
        [20200304, 20200113, 20210201],
        ["2020-03-04T01:00+01:00", "2020-01-13T00:00:00Z", "2021-01-31 19:00 -0500"],
        *(
            DATES.strftime(style)
            for style in (
                *("%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y %I:%M %p"),
                *("%d.%m.%Y %H:%M:%S", "%d %b %Y", "%d-%b-%Y", "%B %d, %Y", "%a, %d %b %Y"),
            )
        ),
    ],
)
def test_every_way_to_write_a_date(t):
    assert_array_equal(counted(t), DAYS)


def test_the_unit_and_the_origin_are_options():
    assert_allclose(counted(DATES, date_unit="years"), np.divide(DAYS, 365.25))
    hours = counted(DATES, date_unit="hour", date_origin=dt.datetime(2020, 1, 12, 18))
    assert_array_equal(hours, np.multiply(DAYS, 24) + 6)
    assert_array_equal(counted([20200304, 20200113], date_format="none"), [20200304, 20200113])
    assert_array_equal(counted([202003, 202001], date_format="%Y%m"), [60, 0])


def test_a_change_of_the_clocks_is_not_time_passing():
    local = pd.to_datetime(["2021-03-28 01:00", "2021-03-28 03:00"]).tz_localize("Europe/Berlin")
    assert_array_equal(counted(local, date_unit="hours"), [0, 1])


def test_durations_and_times_of_day():
    for t in (
        pd.to_timedelta([90, 3600], "s"),
        ["0:01:30", "1:00"],
        [dt.time(0, 1, 30), dt.time(1)],
    ):
        assert_array_equal(counted(t, date_unit="seconds"), [90, 3600])


@pytest.mark.parametrize(
    ("t", "message", "reading", "days"),
    [
        (["03/04/2020", "03/05/2020"], "'03/04/2020' in row 0.*dayfirst=", {"dayfirst": True}, 30),
        (["03/04/2020", "03/05/2020"], "dayfirst=False", {"dayfirst": False}, 1),
        (["13/04/20", "14/04/20"], "century.*date_format=", {"date_format": "%d/%m/%y"}, 1),
    ],
)
def test_an_ambiguous_date_names_the_option(t, message, reading, days):
    with pytest.raises(pf.InputError, match=message):
        counted(t)
    assert_array_equal(counted(t, **reading), [0, days])


@pytest.mark.parametrize(
    ("t", "message"),
    [
        (["2020-01-01", "2020-02-30", "2020-03-01"], "'2020-02-30' in row 1"),
        (["2020-01-01", "2020-13-01", "2020-03-01"], "'2020-13-01' in row 1"),
        (["2020-01-01", "03/04/2020", "2020-03-01"], "'03/04/2020' in row 1"),
        (["2020-01-01", "now", "2020-03-01"], "'now' in row 1"),
        (["13/01/2020", "01/14/2020", "15/01/2020"], "'01/14/2020' in row 1"),
        ([20200101, 20200132, 20200301], "'20200132' in row 1"),
        (["2020-01-01T00:00Z", "2020-01-02T00:00"], "row 1, without the time zone"),
        (["2020-01-01 10:00 CET", "2020-06-02 10:00 CEST"], "row 0"),
    ],
)
def test_bad_dates(t, message):
    with pytest.raises(pf.InputError, match=message):
        counted(t)


def test_new_dates_must_count_as_the_first_did():
    fit = pf.fit("y ~ t", {"t": DATES, "y": [1, 2, 4]})
    for new, reading, message in (
        (DATES.tz_localize("UTC"), {}, "time zones"),
        ([2022], {}, "looks like a year"),
        (["soon"], {}, "'soon' in row 0"),
        (DATES, {"date_unit": "years"}, "first fit fixed"),
    ):
        with pytest.raises(pf.InputError, match=message):
            fit.predict({"t": new}, **reading)
    assert np.isnan(fit.predict({"t": [DATES[0], pd.NaT]})["mean"][1])
    assert_array_equal(fit.problem.design.dates["t"].to_dates(DAYS), DATES)


def test_large_numbers_are_not_dates():
    sizes = [20205304, 19870077, 21000101]
    assert_array_equal(counted(sizes), sizes)
    assert observe("y ~ 1", {"y": [20200304, 20200113]}).rows.y[0] == 20200304


def test_the_co2_file_equals_a_clean_copy(shared_data):
    path = shared_data / "real" / "co2_weekly.csv"
    raw = pd.read_csv(path).dropna()
    days = [
        (dt.datetime.strptime(str(d), "%Y%m%d") - dt.datetime(1958, 3, 29)).days for d in raw.date
    ]
    formula = "co2 ~ powers(date, 2) + fourier(date, 365.25, 2)"
    fit = pf.fit(formula, path)
    assert_allclose(fit.summary(), pf.fit(formula, raw.assign(date=days)).summary(), rtol=1e-12)
    assert (fit.n, fit.left_out) == (2225, 59)
