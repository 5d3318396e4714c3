"""Cross-validation at 200,000 × 30, fit included, beside scikit-learn's ten refits."""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import cross_val_score

import plumbfit as pf
from benchmarks.harness import Row, print_table, race

PEER = "`cross_val_score(BayesianRidge(), cv=10)`"
# BayesianRidge learns both precisions, as the second model does.
MODELS = {"default model": {}, "α and β unknown": {"prior": "shrink"}}


def rows(n: int = 200_000, d: int = 30) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((n, d))
    y = x @ rng.standard_normal(d) + rng.standard_normal(n)
    phi = np.column_stack([np.ones(n), x])
    jobs = {}
    for name, options in MODELS.items():
        size = f"{n:,} × {d}, {name}"
        jobs[f"fit and 10-fold, {size}", 5] = lambda o=options: pf.fit(phi, y, **o).kfold(10)
        jobs[f"fit and leave-one-out, {size}", 1] = lambda o=options: pf.fit(phi, y, **o).loo()
    theirs, *ours = race(lambda: cross_val_score(BayesianRidge(), x, y, cv=10), *jobs.values())
    for (job, target), seconds in zip(jobs, ours, strict=True):
        yield Row(job, PEER, seconds, theirs, target)


if __name__ == "__main__":
    print_table(rows())
