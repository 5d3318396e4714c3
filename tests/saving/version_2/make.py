"""How these files were made: `python -m tests.saving.version_2.make`.

They hold what version 2 added, and stand for the files that users have, so one that exists is never
written again. The expected numbers are those of each fit before it was saved.
"""

import json
from pathlib import Path

import plumbfit as pf
from tests.saving import cases

FOLDER = Path(__file__).parent
FITS = {
    "propagated": ("log(y + 9) ~ x", {"sigma": "err * sqrt(1 + x)", "sigma_of": "y"}),
    "scatter": ("y ~ x + g", {"sigma": "err", "errors": "scatter"}),
    "aliased": ("y ~ bs(x, df=4) + I((k > 1) + (k > 2)) + C(k)", {}),
    "bounds": ("y ~ rbf(u, 4, lower_bound=0, upper_bound=20) + day", {"date_unit": "months"}),
}


def numbers(fit):
    """With a prediction and an update, which use all the state that a file holds."""
    bands = fit.predict(cases.new_rows().assign(y=3.0))
    found = {
        "summary": fit.summary().to_numpy(),
        "bands": bands[["mean", "lower", "upper"]].to_dataarray().to_numpy(),
        "updated": fit.update(cases.table(seed=1)).summary().to_numpy(),
    }
    return {name: values.tolist() for name, values in found.items()}


if __name__ == "__main__":
    for name, (formula, options) in FITS.items():
        if not (path := FOLDER / f"{name}.nc").exists():
            (fit := pf.fit(formula, cases.table(), **options)).save(path)
            path.with_suffix(".json").write_text(json.dumps(numbers(fit), indent=1) + "\n")
