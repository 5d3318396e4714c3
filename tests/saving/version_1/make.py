"""How these files were made: `python -m tests.saving.version_1.make`.

They stand for the files that users have, so one that exists is never written again. The expected
numbers are those of each fit before it was saved.
"""

import json
from pathlib import Path

import numpy as np

import plumbfit as pf
from tests.saving import cases

FOLDER = Path(__file__).parent
NAMES = (*cases.EXACT, *cases.SAMPLED, "arrays")


def numbers(fit):
    arrays = fit.problem.design.formula is None
    new = np.array([[1, 4.5, 8], [1, 7.25, 2.5]]) if arrays else cases.new_rows()
    found = fit.predict(new, sigma=0.3 if arrays else None)
    return {
        "terms": list(fit.terms),
        "mean": fit.mean.values.tolist(),
        "sd": fit.summary()["sd"].tolist()[: len(fit.terms)],
        "predicted": {name: found[name].values.tolist() for name in ("mean", "lower", "upper")},
    }


def make(name):
    if name == "arrays":
        data = cases.table()
        phi = np.column_stack([np.ones(len(data)), data["x"], data["z"]])
        return pf.fit(phi, data["y"], alpha=0.5, sigma=data["err"].to_numpy())
    fit = cases.fitted(name)
    return fit if fit.exact else fit.with_draws(fit.sample(100, 2, seed=1))


if __name__ == "__main__":
    for name in NAMES:
        if not (path := FOLDER / f"{name}.nc").exists():
            (fit := make(name)).save(path)
            path.with_suffix(".json").write_text(json.dumps(numbers(fit), indent=1) + "\n")
