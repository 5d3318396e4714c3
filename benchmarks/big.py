"""Peak memory and time of a fit to a Parquet file of up to 50 million rows × 10 columns.

    python -m benchmarks.big [ROWS]

Each size is fitted in a process of its own. The largest file takes 4 GB of the temporary folder.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

WEIGHTS = np.linspace(-1.0, 1.0, 9)
GROUP_ROWS = 1_000_000


def write(path: Path, length: int) -> None:
    """Nine predictors and a response, in row groups of the usual size."""
    rng, names = np.random.default_rng(length), [*(f"x{j}" for j in range(9)), "y"]
    schema = pa.schema(dict.fromkeys(names, pa.float64()))
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for start in range(0, length, GROUP_ROWS):
            x = rng.random((9, min(GROUP_ROWS, length - start)))
            y = 2.0 + WEIGHTS @ x + rng.standard_normal(x.shape[1])
            writer.write_table(pa.table([*x, y], schema=schema))


def measure(path: Path) -> tuple[int, float, float, int, float]:
    """Fit the file with no options, and say what that took."""
    from plumbfit import fit

    wall, cpu = time.perf_counter(), time.process_time()
    result = fit("y ~ .", path)
    table = result.summary().iloc[:10]
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    error = np.abs((table["mean"] - np.r_[2.0, WEIGHTS]) / table["sd"]).max()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    return result.n, wall, cpu, peak, error


def main(largest: int = 50_000_000) -> None:
    print("| rows | seconds | CPU seconds | CPU ns a row | peak memory | worst weight, in sds |")
    print("|--:|--:|--:|--:|--:|--:|")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh,
    ):
        path = Path(folder, "rows.parquet")
        for length in (largest // 10, largest // 4, largest):
            fresh.submit(write, path, length).result()
            n, wall, cpu, peak, error = fresh.submit(measure, path).result()
            print(
                f"| {n:,} | {wall:.1f} | {cpu:.1f} | {cpu / n * 1e9:.0f} | {peak / 1e6:.0f} MB "
                f"| {error:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
