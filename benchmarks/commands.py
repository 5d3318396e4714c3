"""Whole processes, from the first import to the last line printed."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes

from benchmarks.harness import Row, print_table, race

HELP_LIMIT = 0.3

STATSMODELS = """
import sys, pandas, statsmodels.formula.api as smf
print(smf.ols(sys.argv[2], pandas.read_csv(sys.argv[1])).fit().summary())
"""
BAMBI = """
import sys, bambi, pandas
model = bambi.Model(sys.argv[2], pandas.read_csv(sys.argv[1]))
model.fit(draws=1000, chains=4, random_seed=1, inference_method="nutpie", progressbar=False, {})
"""
BAMBI_SETTINGS = {"nutpie": "", "nutpie, low-rank": "nuts={'adaptation': 'low_rank'}"}


def process(*arguments: str) -> Callable[[], object]:
    """Every process may keep its bytecode, and has one BLAS thread, which suits the peers best."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, *arguments]
    return lambda: subprocess.run(command, env=environment, capture_output=True, check=True)


def help_row() -> Row:
    (ours,) = race(process("-m", "plumbfit", "--help"))
    return Row("`plumbfit --help`", "the limit that we set", ours, HELP_LIMIT, 1)


def fit_row(folder: Path) -> Row:
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 100))
    pd.DataFrame({"x": x, "z": z, "y": 1 + x - z + rng.normal(size=100)}).to_csv(
        path := folder / "small.csv", index=False
    )
    job = (str(path), "y ~ x + z")
    times = race(process("-m", "plumbfit", "fit", *job), process("-c", STATSMODELS, *job), least=7)
    return Row("`plumbfit fit`, 100 rows, whole process", "a statsmodels script", *times, 1)


def verify_row(folder: Path) -> Row:
    data = load_diabetes(as_frame=True, scaled=False).frame
    data.to_csv(path := folder / "diabetes.csv", index=False)
    job = (str(path), f"target ~ {' + '.join(data.columns.drop('target'))}")
    peers = (process("-c", BAMBI.format(setting), *job) for setting in BAMBI_SETTINGS.values())
    ours, *theirs = race(process("-m", "plumbfit", "verify", *job, "--seed", "1"), *peers)
    best, name = min(zip(theirs, BAMBI_SETTINGS, strict=True))
    peer = f"a Bambi script that only samples ({name})"
    return Row("`plumbfit verify`, diabetes, whole process", peer, ours, best, 2)


def rows() -> Iterator[Row]:
    yield help_row()
    with tempfile.TemporaryDirectory() as folder:
        yield fit_row(Path(folder))
        yield verify_row(Path(folder))


if __name__ == "__main__":
    print_table(rows())
