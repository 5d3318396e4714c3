"""How often right draws fail: `python -m benchmarks.verdict_alarms [exact] [nuts]`."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count

import plumbfit as pf
from benchmarks.verdict_draws import (
    HYPERPRIORS,
    KINDS,
    KNOWN,
    awkward,
    regression,
    right_draws,
    verify_all,
)

# Runs of each kind of draws, with and without hyperpriors, by the number of weights.
RUNS = {1: 70, 2: 70, 4: 70, 10: 70, 30: 25, 100: 15, 300: 10}
AWKWARD_RUNS, NUTS_RUNS = 10, 40
# A level at which false alarms are common enough to count.
LOOSE = 0.05

type Study = Iterator[tuple[str, Iterable[pf.Verdict]]]


def exact_study() -> Study:
    seeds = count()

    def runs(fit: pf.Fit, dependence: tuple[float, float], times: int) -> Iterator[pf.Verdict]:
        for _ in range(times):
            yield verify_all(fit, right_draws(fit, next(seeds), *dependence))

    for label, options in (("known α, β", KNOWN), ("hyperpriors", HYPERPRIORS)):
        fits = {width: regression(width, options, shared=1.0) for width in RUNS}
        for kind, how in KINDS.items():
            verdicts = (v for width, fit in fits.items() for v in runs(fit, how, RUNS[width]))
            yield f"{kind}, {label}, D = 1 to 300", verdicts
    hard = awkward().values()
    for kind, how in KINDS.items():
        verdicts = (v for fit in hard for v in runs(fit, how, AWKWARD_RUNS))
        yield f"{kind}, {len(hard)} awkward posteriors", verdicts
    slow = regression(4, HYPERPRIORS)
    yield "barely mixing (lag-one correlation 0.98)", runs(slow, (0.98, 0.0), 200)


def nuts_study() -> Study:
    hard = awkward()
    fits = {
        "D = 2, known α, β": regression(2, KNOWN, shared=1.0),
        "D = 10, default model": regression(10, {}, shared=1.0),
        "D = 10, hyperpriors": regression(10, HYPERPRIORS, shared=1.0),
        "D = 30, hyperpriors, 20 rows": regression(30, HYPERPRIORS, rows=20),
        "quartic in years": hard["quartic in years"],
        "heavy tails": hard["heavy-tailed"],
    }
    for label, fit in fits.items():
        yield f"NUTS, {label}", (fit.verify(seed=seed) for seed in range(NUTS_RUNS))


def report(study: Study) -> None:
    print(f"| draws | runs | pass | inconclusive | fail | fail at level {LOOSE} |")
    print("|---|--:|--:|--:|--:|--:|")
    total: Counter[str] = Counter()
    for label, verdicts in study:
        tally: Counter[str] = Counter()
        for verdict in verdicts:
            tally.update(["runs", verdict.status])
            tally["loose"] += replace(verdict, level=LOOSE).status == "fail"
            if verdict.status == "fail":
                print(f"{label}: {verdict.findings[0]}", file=sys.stderr)
        total += tally
        _print_row(label, tally)
    _print_row("**all**", total)


def _print_row(label: str, tally: Counter[str]) -> None:
    counts = " | ".join(f"{tally[key]:,}" for key in ("runs", "pass", "inconclusive", "fail"))
    print(f"| {label} | {counts} | {tally['loose'] / tally['runs']:.1%} |", flush=True)


if __name__ == "__main__":
    studies = {"exact": exact_study, "nuts": nuts_study}
    for name in sys.argv[1:] or studies:
        report(studies[name]())
