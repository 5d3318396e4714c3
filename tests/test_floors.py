"""Wrong answers that releases just below the floors in pyproject.toml gave, with no error."""

import numpy as np
import pandas as pd
import pytest

import plumbfit as pf
from plumbfit.verdict import read_draws


@pytest.mark.parametrize("dtype", ["str", object, "category"])
@pytest.mark.parametrize("labels", [["a", "b", "c"], ["c", "a", "b"]], ids="".join)
def test_a_column_of_labels_gives_the_differences_of_the_group_means(labels, dtype):
    """formulaic 1.2.0 fitted another model."""
    y = np.array([1.0, 1.2, 3.0, 3.4, 7.0, 7.6])
    data = pd.DataFrame({"g": pd.Series(np.repeat(labels, 2), dtype=dtype), "y": y})
    fit = pf.fit("y ~ g", data, prior="flat", sigma=0.1)
    means = dict(zip(labels, y.reshape(3, 2).mean(axis=1), strict=True))
    assert fit.terms == ("Intercept", "g[T.b]", "g[T.c]")
    expected = [means["a"], means["b"] - means["a"], means["c"] - means["a"]]
    np.testing.assert_allclose(fit.mean, expected)


@pytest.mark.parametrize("style", [".8e", ".27f"], ids=["with an exponent", "in full"])
def test_tiny_numbers_in_cmdstan_files_keep_their_digits(style, tmp_path):
    """pandas 3.0.0 counted leading zeros among the 17 digits that it read."""
    data = {"x": [0.0, 1, 2, 3], "y": 1e-19 * np.array([1.1, 2.9, 5.2, 6.8])}
    fit = pf.fit("y ~ x", data, sigma=2e-20)
    w, paths = fit.draw(500, seed=0, chains=2).posterior["w"].to_numpy(), []
    for k, chain in enumerate(w):
        paths.append(tmp_path / f"chain-{k}.csv")
        rows = "".join(f"0,{a:{style}},{b:{style}}\n" for a, b in chain)
        paths[-1].write_text(f"lp__,w.1,w.2\n{rows}")
    np.testing.assert_allclose(read_draws(fit.problem, paths)["w"], w, rtol=1e-8, atol=1e-27)
    assert fit.verify(paths).status == "pass"
