"""How often small errors are caught, and whether the stated resolution is what is caught.

Run as `python -m benchmarks.verdict_power`. The draws are 4 × 1,000 independent ones of w alone,
from fits with nearly orthogonal columns: correlated weights give a fault more ways to show.
"""

import numpy as np

from benchmarks.verdict_draws import HYPERPRIORS, KNOWN, distorted, regression, right_draws

RUNS = {1: 100, 4: 100, 30: 40, 300: 20}
COLUMNS = (
    "0.15 sd shift",
    "one sd ± 10%",
    "all sds ± 5%",
    "stated shift",
    "caught",
    "caught at half",
    "stated scale",
    "caught",
    "caught at half",
)


def study(width: int, options: dict, runs: int) -> list[str]:
    """Faults alternate in sign, and move from weight to weight."""
    fit = regression(width, options, rows=200 + 20 * width)
    stated = np.mean([fit.verify(right_draws(fit, runs + k)).resolution for k in range(5)], axis=0)
    shift, scale = stated
    caught = []
    for run in range(runs):
        w, sign, one = right_draws(fit, run)["w"], (-1) ** run, run % width
        faults = [
            (one, 0.15, 0),
            (one, 0, 0.1),
            (slice(None), 0, 0.05),
            *((one, share * shift, 0) for share in (1, 0.5)),
            *((one, 0, share * scale) for share in (1, 0.5)),
        ]
        wrong = (distorted(fit, w, which, sign * by, 1 + sign * s) for which, by, s in faults)
        caught.append([fit.verify(draws).status == "fail" for draws in wrong])
    rates = [f"{rate:.0%}" for rate in np.mean(caught, axis=0)]
    return [*rates[:3], f"{shift:.3f} sd", *rates[3:5], f"{scale:.1%}", *rates[5:]]


if __name__ == "__main__":
    print(f"| D | α, β | runs | {' | '.join(COLUMNS)} |\n|--:|---|--:|{'--:|' * len(COLUMNS)}")
    for width, runs in RUNS.items():
        for label, options in (("known", KNOWN), ("hyperpriors", HYPERPRIORS)):
            cells = " | ".join(study(width, options, runs))
            print(f"| {width} | {label} | {runs} | {cells} |", flush=True)
