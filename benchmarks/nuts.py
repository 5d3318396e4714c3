"""Smallest bulk ESS per second of 4 × 1,000 NUTS draws, beside the best peer.

    python -m benchmarks.nuts [CASE ...] [--limit SECONDS] [--seed N]

Each contender runs in a fresh process with one BLAS thread, after an untimed run has filled the
compile cache on disk. The clock covers fitting, building, compiling, tuning and sampling. It leaves
out imports and the per-row groups. Every contender's own figures go to stderr.

A peer is stopped at the time limit, or sooner once it can no longer catch another peer. It is then
credited with 4,000 effective draws, or as many as plumbfit had if that is more, and reported as a
bound. Where the target is too high to show within the limit, the limit rises, up to four minutes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.harness import Row, print_table
from benchmarks.nuts_cases import CASES
from benchmarks.nuts_contenders import CHAINS, CONTENDERS, DRAWS
from plumbfit.parallel import cores

LIMIT, LONGEST = 20.0, 240.0


def run(arguments: Sequence[str], limit: float = LONGEST, cold: bool = False) -> dict[str, float]:
    """The figures of one process: none, if its clock ran past the limit."""
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as log:
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "OPENBLAS_NUM_THREADS": "1"}
        if cold:
            environment |= {"PYTENSOR_FLAGS": f"base_compiledir={empty}", "NUMBA_CACHE_DIR": empty}
        with subprocess.Popen(
            [sys.executable, "-m", "benchmarks.nuts_contenders", *arguments],
            cwd=Path(__file__).parents[1],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as process:
            clock, figures = threading.Timer(limit, process.kill), {}
            for line in process.stdout or ():
                if line == "started\n":
                    clock.start()
                elif line == "stopped\n":
                    clock.cancel()
                elif line.startswith("{"):
                    figures = json.loads(line)
            clock.cancel()
        if process.returncode > 0:
            log.seek(0)
            raise RuntimeError(f"{arguments[0]} failed on {arguments[1]}:\n{log.read()}")
    return figures


def measure(contender: str, name: str, seed: int, limit: float) -> dict[str, float]:
    figures = run([contender, name, str(seed)], limit, CASES[name].cold)
    shown = ", ".join(f"{key} {value:.4g}" for key, value in figures.items())
    print(f"{name}, {contender}: {shown or f'stopped at {limit:.3g} s'}", file=sys.stderr)
    return figures


def peers_of(name: str) -> list[str]:
    """Bambi and NumPyro run the Gaussian cases, and hand-written PyMC runs them all."""
    return [x for x in CONTENDERS if "PyMC" in x or (x != "plumbfit" and CASES[name].all_peers)]


def row(name: str, limit: float, seed: int) -> Row:
    case, ours = CASES[name], measure("plumbfit", name, seed, LONGEST)
    rate, credit = ours["ess"] / ours["seconds"], max(DRAWS * CHAINS, ours["ess"])
    limit = max(limit, min(1.05 * (case.target or 3) * credit / rate, LONGEST))
    results = []
    for peer in peers_of(name):
        if theirs := measure(peer, name, seed, limit):
            results.append((theirs["ess"] / theirs["seconds"], False, peer))
            limit = min(limit, 1.5 * credit / results[-1][0])
        else:
            results.append((credit / limit, True, peer))
    best, bound, peer = max(results)
    return Row(f"NUTS, {case.title}", peer, rate, best, case.target, "ESS", bound)


def rows(names: Sequence[str] = tuple(CASES), limit: float = LIMIT, seed: int = 1) -> Iterator[Row]:
    warm = [name for name in names if not (CASES[name].cold or CASES[name].second)]
    # JAX keeps nothing on disk.
    jobs = [(x, name) for name in warm for x in ("plumbfit", *peers_of(name)) if x != "NumPyro"]
    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(run, jobs))
    for name in names:
        yield row(name, limit, seed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--limit", type=float, default=LIMIT, help="seconds for each peer")
    parser.add_argument("--seed", type=int, default=1, help="for the data and the samplers")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown cases: {', '.join(unknown)}")
    print_table(rows(options.cases or tuple(CASES), options.limit, options.seed))
