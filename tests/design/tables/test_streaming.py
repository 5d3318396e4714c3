import io
import os
import tracemalloc
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plumbfit as pf
from plumbfit.design import reduction
from plumbfit.design.inputs import observe
from plumbfit.design.tables import streaming
from plumbfit.io import limits
from plumbfit.io.formats import bulk, decoding, parquet, text

FORMULAS = [
    "y ~ powers(x, 4) + g",
    "y ~ rbf(x, 5) + scale(z):g + fourier(t, 30)",
    "center(y) ~ sigmoids(standardize(x), 3) + C(k, contr.sum) + t",
    "y ~ bs(x, knots=[3, 6]) + cr(z, knots=[1.5]):center(log(z)) + C(x > 9)",
]


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(parquet, "PART_CELLS", 300)
    monkeypatch.setattr(decoding, "BLOCK_SIZE", 6000)
    monkeypatch.setattr(text, "TAIL_LINES", 30)
    monkeypatch.setattr(streaming, "_HEAD_ROWS", 5)
    monkeypatch.setattr(bulk, "LEAST_LINES", 5)
    with dask.config.set(scheduler="synchronous"):
        yield


def table(rng, n=240):
    """Sorted by x, the first level and the earliest dates come last."""
    x = rng.uniform(0, 10, n)
    data = pd.DataFrame({"x": x, "z": rng.uniform(1, 2, n), "k": rng.integers(3, size=n)})
    data["g"] = np.where(x > 8, "a", rng.choice(["b", "c"], n))
    data["t"] = pd.Timestamp("2020-01-01") - pd.to_timedelta((x * 9 + data.k).round(), "D")
    data["err"] = rng.uniform(0.5, 2, n)
    data["y"] = np.sin(x) + data.z + data.err * rng.normal(size=n)
    data.loc[(x < 1) | (rng.random(n) < 0.05), "y"] = np.nan
    return data


def cut(data, rng, parts=5):
    ends = np.r_[0, np.sort(rng.integers(len(data), size=parts - 1)), len(data)]
    return [data.iloc[a:b] for a, b in pairwise(ends)]


def assert_same(fit, whole):
    assert (fit.n, fit.left_out, fit.terms) == (whole.n, whole.left_out, whole.terms)
    ours, theirs = fit.summary(), whole.summary()
    assert_allclose((ours - theirs).div(theirs["sd"], axis=0), 0, atol=1e-6)
    assert fit.log_evidence == pytest.approx(whole.log_evidence, abs=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_any_split_and_order_streamed_or_through_dask_equals_one_fit(seed, tmp_path):
    rng, formula = np.random.default_rng(seed), FORMULAS[seed % 4]
    options = [{}, {"sigma": "err"}, {"alpha": 0.1, "sigma": "err", "errors": "relative"}][seed % 3]
    data = table(rng)
    whole = pf.fit(formula, data, **options)
    data = data.sort_values("x") if seed < 4 else data.sample(frac=1, random_state=seed)
    data.to_csv(tmp_path / "rows.csv", index=False)
    data.to_parquet(tmp_path / "rows.parquet")
    parts = dd.from_delayed([*map(dask.delayed, [data[:0], *cut(data, rng)])], meta=data[:0])
    for source in (tmp_path / "rows.csv", tmp_path / "rows.parquet", parts):
        assert_same(pf.fit(formula, source, stream=True, **options), whole)


@pytest.mark.parametrize("seed", range(4))
def test_any_split_and_order_of_updates_equals_one_fit(seed, tmp_path):
    rng, formula = np.random.default_rng(seed), "y ~ powers(x, 3) + C(k) + fourier(t, 30)"
    options = {"alpha": pf.Gamma(2, 1), "sigma": pf.HalfNormal(3), "date_origin": "2020-01-01"}
    data = table(rng).dropna()
    data = data.sort_values("x") if seed % 2 else data
    first, second, third = (
        data.iloc[rows] for rows in np.split(np.arange(len(data)), [30, rng.integers(40, 150)])
    )
    third.to_parquet(tmp_path / "rows.parquet")
    fit = pf.fit(formula, first, **options).update(tmp_path / "rows.parquet", stream=True)
    assert_same(fit.update(dd.from_pandas(second, 3)), pf.fit(formula, data, **options))


@pytest.mark.parametrize("seed", range(3))
def test_a_dask_array_equals_one_fit(seed):
    rng = np.random.default_rng(seed)
    # The first column is constant within the first block alone.
    phi = np.c_[np.arange(200) // 70 + 1, np.ones(200), rng.normal(size=(200, 2))]
    y, err = rng.normal(size=200), [None, rng.uniform(1, 2, 200), 0.5][seed]
    y[:3] = phi[77, 2] = np.nan
    blocks = da.from_array(phi, chunks=((3, 50, 0, 147), 3))
    fit = pf.fit(blocks, da.from_array(y, chunks=33), sigma=err)
    assert fit.problem.basis.intercept == 1
    assert_same(fit, pf.fit(phi, y, sigma=err))
    frame = dd.from_pandas(pd.DataFrame(phi).assign(y=y).rename(columns=str), 3)
    assert_allclose(pf.fit(frame[list("0123")], frame.y, sigma=err).mean, fit.mean)


def test_the_sample_is_spread_over_all_the_rows(monkeypatch):
    monkeypatch.setattr(reduction, "SAMPLE_ROWS", 400)
    data = pd.DataFrame({"x": np.arange(10_000.0), "y": np.arange(10_000.0) % 7})
    observed = observe("y ~ x", dd.from_pandas(data, 1).repartition(divisions=[0, 300, 400, 9999]))
    rows = observed.rows
    assert (len(rows), observed.summary.n) == (400, 10_000)
    assert_array_equal(
        [rows.phi[:, 1], rows.frame.x, rows.y], [rows.labels] * 2 + [rows.labels % 7]
    )
    assert abs(rows.frame.x.mean() - 5000) < 4 * data.x.std() / 400**0.5
    assert "all 10,000 rows, and keeps a random sample of 400" in observed.notes[-1]


def test_a_family_that_needs_the_rows_gets_them_all(monkeypatch, tmp_path):
    monkeypatch.setattr(reduction, "SAMPLE_ROWS", 10)
    monkeypatch.setattr(limits, "CELL_BYTES", 10)
    data, path = table(np.random.default_rng(0)), tmp_path / "rows.parquet"
    data.to_parquet(path)
    for source in (path, dd.from_pandas(data, 3)):
        assert not pf.fit("y ~ x", source).problem.has_all_rows
        for options in ({"sigma": "err", "errors": "scatter"}, {"nu": 4}, {"log_sigma": "x"}):
            assert pf.fit("y ~ x", source, **options).problem.has_all_rows
    with pytest.raises(pf.InputError, match=r"stream=True .* nu="):
        pf.fit("y ~ x", path, nu=4, stream=True)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("bs(x, knots=[x.mean()])", "needs all the rows"),
        ("I(k - k.mean())", "depends on other rows"),
    ],
)
def test_what_would_depend_on_the_split_is_refused_by_name(right, message):
    data = table(np.random.default_rng(0)).sort_values("k")
    parts = dd.from_delayed([dask.delayed(part) for _, part in data.groupby("k")], meta=data[:0])
    with pytest.raises(pf.InputError, match=message):
        pf.fit(f"y ~ {right}", parts)


@pytest.mark.parametrize(
    "right",
    [
        "bs(x, df=5) + g",
        "poly(x, 3) + poly(log(z), 9)",
        "cr(x, df=12, constraints='center')",
        "scale(x, ddof=0) + scale(z, center=False)",
        "bs(scale(x, ddof=0), df=6):g",
    ],
)
def test_what_learns_from_every_value_streams_to_the_same_fit(right, monkeypatch, tmp_path):
    monkeypatch.setattr(reduction, "SAMPLE_ROWS", 50)
    monkeypatch.setattr(limits, "CELL_BYTES", 10)
    data = table(np.random.default_rng(0)).sort_values("x")
    data.to_csv(tmp_path / "rows.csv", index=False)
    whole = pf.fit(f"y ~ {right}", data)
    for source in (tmp_path / "rows.csv", dd.from_pandas(data, 4, sort=False)):
        fit = pf.fit(f"y ~ {right}", source)
        assert not fit.problem.has_all_rows
        assert_same(fit, whole)


@pytest.mark.parametrize("errors", ["absolute", "relative", "scatter"])
def test_a_loaded_fit_with_error_bars_updates_from_any_source(errors, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "CELL_BYTES", 10)
    data = table(np.random.default_rng(0)).dropna()
    options = {"sigma": "err", "errors": errors, "alpha": 0.1}
    options |= {} if errors == "absolute" else {"beta": pf.Gamma(2, 1)}
    pf.fit("y ~ powers(x, 2)", data[:40], **options).save(tmp_path / "fit.nc")
    data[40:90].to_csv(tmp_path / "more.csv")
    fit = pf.load(tmp_path / "fit.nc").update(tmp_path / "more.csv")
    fit, whole = (
        fit.update(dd.from_pandas(data[90:], 3)),
        pf.fit("y ~ powers(x, 2)", data, **options),
    )
    assert_same(fit, whole)
    assert_allclose(fit.predict(data[:5])["upper"], whole.predict(data[:5])["upper"], rtol=1e-6)


def test_a_late_bad_cell_is_placed(tmp_path):
    (path := tmp_path / "rows.csv").write_text("x,y\n" + "1,2\n" * 5000 + "one,2\n")
    with pytest.raises(pf.InputError, match="'one' in line 5002"):
        pf.fit("y ~ x", path, stream=True)


def test_memory_does_not_grow_with_the_rows(monkeypatch, tmp_path):
    monkeypatch.setattr(parquet, "PART_CELLS", 30_000)
    peaks = []
    for n in (40_000, 400_000):
        data = pd.DataFrame(np.random.default_rng(0).random((n, 2)), columns=["x", "y"])
        data.to_parquet(tmp_path / "rows.parquet")
        tracemalloc.start()
        observe("y ~ powers(x, 5)", tmp_path / "rows.parquet", reading={"stream": True})
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_progress_goes_to_a_terminals_stderr(monkeypatch, capsys, line):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    pf.fit("y ~ x", line, stream=True)
    assert "Fitting" in terminal.getvalue()
    assert capsys.readouterr().out == ""


def test_a_cluster_that_loses_a_worker_gives_the_same_answer(tmp_path):
    from distributed import Client, LocalCluster

    data, ended = table(np.random.default_rng(0), 1200), tmp_path / "ended"

    def load(k):
        """Ends the worker that first reads one of the parts for the fit, after the survey."""
        survey_done = any(tmp_path.glob(f"read-{k}-*"))
        (tmp_path / f"read-{k}-{os.getpid()}").touch()
        if k == 6 and survey_done and not ended.exists():
            ended.write_text(str(os.getpid()))
            os._exit(1)
        return data.iloc[100 * k : 100 * (k + 1)]

    parts = dd.from_delayed([dask.delayed(load)(k) for k in range(12)], meta=data[:0])
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        dask.config.set(scheduler=None),
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **settings) as cluster,
        Client(cluster),
    ):
        fit = pf.fit("y ~ powers(x, 3) + g", parts, sigma="err")
    readers = {path.name.rpartition("-")[2] for path in tmp_path.glob("read-*")}
    assert readers > {ended.read_text()}
    assert_same(fit, pf.fit("y ~ powers(x, 3) + g", data, sigma="err"))
