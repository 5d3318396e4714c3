"""The cost of reading: dates with month names, clean files, and input past the limits.

Run as `python -m benchmarks.reading`. Times are CPU seconds.
"""

import gzip
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import plumbfit as pf

DATE_STYLES = ("%Y-%m-%d", "%d %b %Y", "%d-%b-%Y", "%B %d, %Y", "%a, %d %b %Y")
TIME_STYLES = ("%Y-%m-%d %H:%M:%S", "%d %b %Y %H:%M:%S", "%b %d, %Y %I:%M %p")
CAP = 1 << 30
# The cap is on the memory that a process writes to; libraries map far more than they use.
CAPPED = (
    f"import resource, sys; resource.setrlimit(resource.RLIMIT_DATA, ({CAP}, {CAP}));"
    "from plumbfit.cli import main; sys.exit(main(['fit', sys.argv[1], sys.stdin.read()]))"
)


def seconds(formula: str, data: object) -> float:
    """The least of three."""
    times = []
    for _ in range(3):
        start = time.process_time()
        pf.fit(formula, data)
        times.append(time.process_time() - start)
    return min(times)


def dates(folder: Path) -> None:
    y = np.random.default_rng(0).normal(size=200_000).round(3)
    for styles, step in ((DATE_STYLES, "D"), (TIME_STYLES, "7h")):
        when, times = pd.date_range("1700-01-01", periods=len(y), freq=step, unit="s"), []
        for style in styles:
            pd.DataFrame({"t": when.strftime(style), "y": y}).to_csv(folder / "t.csv", index=False)
            times.append(seconds("y ~ t", folder / "t.csv"))
            print(
                f"200,000 dates as {style:20} {times[-1]:6.2f} s {times[-1] / times[0]:5.1f} × ISO"
            )


def clean(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for n in (30, 1000, 1_000_000):
        frame = pd.DataFrame(rng.normal(size=(n, 3)).round(5), columns=["x", "y", "z"])
        frame.assign(g=rng.choice(["north", "south"], n)).to_csv(folder / "c.csv", index=False)
        sources = {"file": folder / "c.csv", "frame": frame}
        for name, source in sources.items():
            print(f"A clean {name} of {n:,} rows: {1000 * seconds('y ~ x + z', source):.1f} ms")


def oversize(folder: Path) -> None:
    rows, line = (gzip.compress(cell * (10**7 // len(cell))) for cell in (b"1.5,2.5\n", b"1"))
    (folder / "rows.gz").write_bytes(gzip.compress(b"x,y\n") + rows * 100)
    (folder / "line.gz").write_bytes(gzip.compress(b"x,y\n") + line * 200)
    (folder / "small.csv").write_text("x,y\n1,2\n2,5\n3,7\n")
    rng = np.random.default_rng(0)
    levels = pd.DataFrame({"g": rng.integers(1000, size=600_000), "y": rng.normal(size=600_000)})
    levels.to_csv(folder / "levels.csv", index=False)
    for name, file, formula in (
        ("1 GB of rows in gzip", "rows.gz", "y ~ x"),
        ("a 2 GB line in gzip", "line.gz", "y ~ x"),
        ("20,000 terms", "small.csv", "y ~ " + " + ".join(f"x{k}" for k in range(20_000))),
        ("400 nested sums", "small.csv", "y ~ " + "(x + " * 400 + "x" + ")" * 400),
        ("600,000 rows × 1,000 levels", "levels.csv", "y ~ C(g)"),
    ):
        command = [sys.executable, "-c", CAPPED, str(folder / file)]
        child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        child.stdin.write(formula.encode())
        child.stdin.close()
        _, status, used = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        end = {0: "fitted", 2: "refused"}.get(child.returncode, "FAILED")
        print(f"{name}: {end}, {used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss // 1024} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        # A child starts out with its parent's peak memory, so that part comes first.
        for part in (oversize, dates, clean):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(Path(scratch))
