import tomllib
from pathlib import Path

import numpy as np
from statsmodels.datasets import co2

import plumbfit as pf

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def test_every_subpackage_is_listed():
    found = {
        ".".join(folder.relative_to(ROOT).parts)
        for folder, _, names in (ROOT / "plumbfit").walk(follow_symlinks=True)
        if any(name.endswith(".py") for name in names)
    }
    assert found == set(PROJECT["tool"]["setuptools"]["packages"])


def test_the_version_is_the_same_in_both_places():
    assert pf.__version__ == PROJECT["project"]["version"]


def test_co2_is_statsmodels_record():
    ours, theirs = pf.datasets.co2(), co2.load_pandas().data.dropna()
    np.testing.assert_array_equal(ours["co2"], theirs["co2"])
    np.testing.assert_array_equal(ours["date"], theirs.index)
    julian_years = 2000 + (theirs.index.to_julian_date() - 2451544.0) / 365.25
    np.testing.assert_allclose(ours["year"], julian_years, rtol=0, atol=1 / 365)
