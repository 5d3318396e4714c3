import json

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import plumbfit as pf
from plumbfit.saving import netcdf
from tests.saving import cases


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


def reloaded(fit, path):
    fit.save(path)
    return pf.load(path)


@pytest.mark.parametrize("name", cases.EXACT)
def test_a_reloaded_fit_gives_the_same_numbers(name, path):
    fit = cases.fitted(name)
    again = reloaded(reloaded(fit, path), path)
    np.testing.assert_allclose(again.summary(), fit.summary(), rtol=1e-12)
    new = cases.new_rows()
    xr.testing.assert_allclose(again.predict(new), fit.predict(new), rtol=1e-12)
    assert (again.terms, again.n, again.call) == (fit.terms, fit.n, fit.call)
    assert (again.problem.rows is not None) == (name == "scatter")


def test_arrays_with_more_weights_than_rows(path):
    phi = np.array([[1.0, 0, 2, 1], [0, 1, 1, 3]])
    again = reloaded(pf.fit(phi, [1, 2], alpha=1, beta=1), path)
    np.testing.assert_allclose(again.cov, np.linalg.inv(np.eye(4) + phi.T @ phi))


@pytest.mark.filterwarnings("ignore:These draws may be biased")
def test_a_sampled_fit_keeps_its_draws(path, monkeypatch):
    fit = cases.fitted("ard")
    fit = fit.with_draws(fit.sample(100, 2, seed=1, tune=100))
    monkeypatch.setattr(pf.Fit, "sample", lambda *_, **__: pytest.fail("sampled again"))
    again = reloaded(fit, path)
    np.testing.assert_allclose(again.summary(), fit.summary(), rtol=1e-12)
    np.testing.assert_allclose(again.with_rows(cases.table()).summary(), fit.summary(), rtol=1e-12)
    assert again.problem.rows is None
    stats = (one.own_draws["sample_stats"]["diverging"] for one in (again, fit))
    np.testing.assert_array_equal(*stats, strict=True)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(5, 45),
        pd.Index([f"star {i}" for i in range(40)], name="star"),
        pd.date_range("2020-01-01", periods=40, tz="UTC", name="when"),
        pd.MultiIndex.from_product([["a", "b"], range(20)], names=["run", "shot"]),
    ],
)
def test_saved_rows_keep_their_labels(index, path):
    fit = cases.fitted("scatter", cases.table().set_axis(index))
    frames = (one.problem.rows.frame for one in (reloaded(fit, path), fit))
    pd.testing.assert_frame_equal(*frames, check_freq=False)


def test_what_needs_rows_asks_for_them(path):
    fit = cases.fitted("powers")
    again = reloaded(fit, path)
    with pytest.raises(pf.InputError, match="with_rows"):
        again.loo()
    assert again.with_rows(cases.table()).loo().elpd == pytest.approx(fit.loo().elpd)


def test_the_file_holds_no_rows_and_no_paths(tmp_path, path):
    data = cases.table()[["x", "y", "err"]][:5]
    data.to_csv(source := tmp_path / "confidential.csv", index=False)
    pf.fit("y ~ x", source, sigma=data["err"].to_numpy()).save(path)
    held = path.read_bytes()
    assert b"confidential" not in held
    assert tmp_path.name.encode() not in held
    for value in data[2:].to_numpy().ravel():
        assert value.tobytes() not in held
        assert str(value)[:8].encode() not in held


def test_other_programs_can_open_it(path):
    cases.fitted("scatter").save(path)
    opened = xr.load_dataset(path)
    assert opened.attrs["format_version"] == 4
    assert json.loads(opened.attrs["header"])["summary"]["n"] == 40
    np.testing.assert_array_equal(opened["rows_y"], cases.table()["y"])


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_an_interrupted_save_leaves_the_old_file(failure, path, monkeypatch):
    cases.fitted("powers").save(path)
    before = path.read_bytes()

    def fail(*_, **__):
        raise failure

    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises((KeyboardInterrupt, pf.InputError)):
        cases.fitted("levels").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_truncated_files(path):
    cases.fitted("powers").save(path)
    whole = path.read_bytes()
    for length in np.linspace(8, len(whole) - 1, 12, dtype=int):
        path.write_bytes(whole[:length])
        with pytest.raises(pf.InputError, match="truncated"):
            pf.load(path)


def test_one_changed_bit_is_noticed(path):
    fit = cases.fitted("powers")
    fit.save(path)
    whole = path.read_bytes()
    for target in (fit.problem.summary.r[1, 1].tobytes(), b"40,"):
        damaged = bytearray(whole)
        damaged[whole.index(target)] ^= 1
        path.write_bytes(damaged)
        with pytest.raises(pf.InputError, match="damaged"):
            pf.load(path)


def test_foreign_files(path):
    with pytest.raises(pf.InputError, match="no such file"):
        pf.load(path)
    for text in ("", "x,y\n1,2\n"):
        path.write_text(text)
        with pytest.raises(pf.InputError, match="not a saved plumbfit fit"):
            pf.load(path)
    cases.fitted("powers").draw(10).to_netcdf(path)
    with pytest.raises(pf.InputError, match="NetCDF file, but not a saved plumbfit fit"):
        pf.load(path)


def test_a_newer_format(path):
    cases.fitted("powers").save(path)
    with h5py.File(path, "a") as file:
        file.attrs["format_version"] = 5
    with pytest.raises(pf.InputError, match=r"version 5.*Upgrade"):
        pf.load(path)


def test_a_file_may_not_point_elsewhere_or_promise_more_than_it_holds(tmp_path, path):
    cases.fitted("powers").save(other := tmp_path / "other.nc")
    for add in (
        lambda file: file.__setitem__("extra", h5py.ExternalLink(other, "summary_r")),
        lambda file: file.create_dataset("extra", (8,), "u1", external=[(other, 0, 8)]),
        lambda file: file.create_dataset("extra", (10**12,), "f8"),
    ):
        path.write_bytes(other.read_bytes())
        with h5py.File(path, "a") as file:
            add(file)
        with pytest.raises(pf.InputError, match="'extra'"):
            pf.load(path)


@pytest.mark.parametrize(
    "edit",
    [
        lambda header: header["model"].pop("prior"),
        lambda header: header["summary"].update(n=2),
        lambda header: header["model"]["noise"]["fields"].update(kind="scatter"),
        lambda header: header["model"]["noise"]["fields"]["beta"].update({"class": "Options"}),
        lambda header: header["design"]["basis"]["terms"].pop(),
        lambda header: header["design"]["basis"]["polynomials"][0].update(degree=10**9),
    ],
)
def test_a_header_that_breaks_the_format(edit, path):
    cases.fitted("powers").save(path)
    rewrite(path, edit)
    with pytest.raises(pf.InputError, match="does not follow the format"):
        pf.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"state": {}}, "lacks the state of powers"), ({"formula": "bs(x, degree=10**9)"}, "limit")],
)
def test_calls_that_cannot_be_trusted_at_new_points(change, message, path):
    cases.fitted("powers").save(path)
    rewrite(path, lambda header: header["design"]["basis"]["columns"].update(change))
    with pytest.raises(pf.InputError, match=message):
        pf.load(path)


def rewrite(path, edit):
    """Change the header, and make the checksum agree."""
    header, variables = netcdf.read(path)
    edit(header)
    for name, (_, values) in variables.items():
        variables.put(name, values, *(f"{name}_{k}" for k in range(values.ndim)))
    netcdf.write(path, header, variables)
