"""A fit that is dropped gives its memory back at once, without the cycle collector."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest

import plumbfit as pf


@pytest.mark.parametrize(
    "options",
    [{}, {"prior": "shrink"}, {"sigma": "s", "errors": "scatter"}, {"correlated": "t"}],
    ids=["default", "shrink", "scatter", "correlated"],
)
def test_a_dropped_fit_frees_its_rows(options):
    t = np.arange(60.0)
    data = pd.DataFrame({"t": t, "y": t + np.random.default_rng(0).normal(size=60), "s": 0.5})
    gc.disable()
    try:
        fit = pf.fit("y ~ t", data, **options)
        fit.summary()
        fit.loo()
        rows = weakref.ref(fit.posterior.problem.rows)
        del fit
        assert rows() is None
    finally:
        gc.enable()
