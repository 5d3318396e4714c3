"""How these files were made: `python -m tests.saving.version_3.make`.

They hold what version 3 added, and stand for the files that users have, so one that exists is never
written again. The expected numbers are those of each fit before it was saved.
"""

import json
from pathlib import Path

import numpy as np

import plumbfit as pf
from tests.saving import cases

FOLDER = Path(__file__).parent
FITS = {
    "correlated": ("y ~ x", {"correlated": "day", "within": "g", "share": pf.Beta(2, 2)}),
    "cov": ("y ~ x", {"cov": 0.02 + 0.1 * np.eye(40), "errors": "scatter", "prior": "shrink"}),
    "x_sigma": ("y ~ x + g", {"sigma": "err", "x_sigma": {"x": 0.1}, "x_rho": 0.2}),
    "normal": ("y ~ bs(x, df=4)", {"prior": pf.Normal({"Intercept": 1}, sd=[np.inf, 2, 2, 2, 2])}),
}


def numbers(fit):
    bands = fit.predict(cases.new_rows(), sigma=0.2)[["mean", "lower", "upper"]].to_dataarray()
    return {"summary": fit.summary().to_numpy().tolist(), "bands": bands.to_numpy().tolist()}


if __name__ == "__main__":
    for name, (formula, options) in FITS.items():
        if not (path := FOLDER / f"{name}.nc").exists():
            (fit := pf.fit(formula, cases.table(), **options)).save(path)
            path.with_suffix(".json").write_text(json.dumps(numbers(fit), indent=1) + "\n")
