import base64
import html
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import plumbfit as pf
from plumbfit.reports import comparison_report
from plumbfit.reports.provenance import data_hash
from tests.reports.conftest import LEVELS, PREDICTOR, RESPONSE


def words(path):
    """The text of a page, without its markup."""
    body = path.read_text(encoding="utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def words_in_figures(path):
    images = re.findall(r'base64,([^"]*)"', path.read_text(encoding="utf-8"))
    return " ".join(
        t for i in images for t in ElementTree.fromstring(base64.b64decode(i)).itertext()
    )


def test_the_report_on_co2_passes_the_sampler_and_warns_of_the_model(tmp_path):
    fit = pf.fit("co2 ~ powers(year, 2) + fourier(year, 1, 2)", pf.datasets.co2())
    path = fit.report(tmp_path / "co2.html", fit.draw(1000, seed=1, chains=4), seed=7)
    top, rest = words(path).split("The curve ", 1)
    assert "Pass" in top
    assert "not that the model is true" in top
    assert "The residuals are autocorrelated" in top
    for part in ("Did it converge?", "not known divergences", "Seed 7", "pf.fit('co2 ~ powers"):
        assert part in rest
    assert "Not drawn" not in rest
    assert path.stat().st_size < 3e6


def test_names_appear_as_typed_in_the_page_and_its_figures(awkward_report):
    assert "<script" not in awkward_report.read_text(encoding="utf-8")
    page, figures = words(awkward_report), words_in_figures(awkward_report)
    names = (RESPONSE, PREDICTOR, *LEVELS)
    assert [name for name in names if name not in figures] == []
    # The first level in order is the baseline, which has no term to be listed under.
    assert [name for name in names if name not in page] == [min(LEVELS)]


def test_wrong_draws_from_another_sampler_in_a_file(fit, draws, tmp_path):
    theirs = draws.copy()
    theirs["posterior"] = (1.2 * draws["posterior"]["w"]).to_dataset(name="coefficients")
    theirs.to_netcdf(tmp_path / "theirs.nc")
    path = fit.report(tmp_path / "r.html", tmp_path / "theirs.nc", names={"w": "coefficients"})
    text = words(path)
    for part in ("Is the sampler right? Fail", "checks that failed", "3 ! divergences", "Energy"):
        assert part in text
    assert tmp_path.name not in text


def test_without_draws_the_report_is_exact_only_and_holds_no_path(wave, tmp_path):
    pd.DataFrame(wave).to_csv(tmp_path / "wave.csv", index=False)
    text = words(pf.fit("y ~ x", tmp_path / "wave.csv").report(tmp_path / "r.html"))
    assert "No sampler was used" in text
    assert "Did it converge?" not in text
    assert "wave.csv" in text
    assert tmp_path.name not in text


@pytest.mark.parametrize(("rows", "phrase"), [(None, "not drawn"), (slice(20), "a sample of 20")])
def test_a_fit_without_all_its_rows(fit, tmp_path, rows, phrase):
    held = None if rows is None else fit.problem.rows[rows]
    text = words(replace(fit, problem=replace(fit.problem, rows=held)).report(tmp_path / "r.html"))
    assert phrase in text
    assert "triangular factor" in text


def test_a_sampled_family_reports_on_its_own_draws(wave, tmp_path):
    y = wave["x"] + 0.1 * np.random.default_rng(0).normal(size=30) + 5 * (np.arange(30) == 11)
    fit = pf.fit("y ~ x", wave | {"y": y}, nu=4)
    text = words(fit.report(tmp_path / "r.html"))
    for part in ("sampled by NUTS", "mcse", "residual z weight 11 ", "Did it converge?", "seed=0"):
        assert part in text
    assert "Not drawn" not in text
    assert fit.diagnose().warnings == ()


@pytest.mark.parametrize("shape", [(300_000, 2), (100, 300)])
def test_the_size_does_not_grow_with_rows_or_weights(tmp_path, shape):
    rng = np.random.default_rng(0)
    phi = rng.normal(size=shape)
    fit = pf.fit(phi, phi[:, 0] + rng.normal(size=len(phi)), sigma=1.0)
    assert fit.report(tmp_path / "r.html", fit.draw(250, seed=1, chains=2)).stat().st_size < 2e6


def test_a_comparison(wave, tmp_path):
    fits = {name: pf.fit(f"y ~ powers(x, {m})", wave) for name, m in (("<line>", 1), ("cubic", 3))}
    text = words(comparison_report(tmp_path / "r.html", pf.compare(fits), fits))
    assert "Which predicts best? cubic It is clearly ahead" in text
    assert re.search("best first cubic .* no warnings <line> .* The curve misses a trend", text)


def test_the_hash_follows_the_data_and_not_the_model(wave):
    def digest(data, formula="y ~ x"):
        return data_hash(pf.fit(formula, data).problem)

    assert digest(wave) == digest(wave, "y ~ powers(x, 2)")
    assert digest(wave) != digest(wave | {"y": np.nextafter(wave["y"], 9)})


def test_a_failure_leaves_the_old_file(fit, tmp_path):
    path = tmp_path / "r.html"
    path.write_text("old")
    with pytest.raises(pf.InputError):
        fit.report(path, {"w": np.zeros((4, 100, 9))})
    assert path.read_text() == "old"
    with pytest.raises(pf.InputError, match="Cannot write"):
        fit.report(tmp_path / "absent" / "r.html")


def test_a_report_is_written_in_tiny_units(line, tmp_path):
    fit = pf.fit("y ~ x", line | {"y": [1e-100 * y for y in line["y"]]})
    path = fit.report(tmp_path / "report.html", fit.draw(250, seed=0, chains=4))
    assert "agree with the posterior in all" in path.read_text(encoding="utf-8")
