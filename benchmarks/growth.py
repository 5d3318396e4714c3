"""How time and memory grow with ten times the rows, the points or the weights."""

import time
import tracemalloc

import plumbfit as pf
from benchmarks.exact import VAGUE, simulated


def measure(job):
    """Seconds, then the peak of the megabytes allocated, in separate runs."""
    start = time.perf_counter()
    job()
    seconds = time.perf_counter() - start
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds:.2f} s | {peak / 1e6:,.0f} MB"


def fit_and_summary(n, d):
    x, y = simulated(n, d)
    cost = measure(lambda: pf.fit(x, y, alpha=VAGUE, beta=VAGUE).summary())
    return f"| fit and summary, {n:,} × {d:,} | {x.nbytes / 1e6:,.0f} MB | {cost} |"


def bands(points):
    fit, new = pf.fit(*simulated(200, 4)), simulated(points, 4)[0]
    cost = measure(lambda: fit.predict(new))
    return f"| bands at {points:,} points | {new.nbytes / 1e6:,.0f} MB | {cost} |"


if __name__ == "__main__":
    fit_and_summary(100, 5), bands(1000)
    print("| job | input | time | extra memory |\n|---|--:|--:|--:|")
    shapes = [(10**6, 50), (10**7, 50), (10**5, 500), (10**6, 500), (100, 500), (100, 5000)]
    for shape in shapes:
        print(fit_and_summary(*shape), flush=True)
    for count in (10**6, 10**7):
        print(bands(count), flush=True)
