"""A write that the operating system stops part of the way, as on a full disk."""

import subprocess
import sys

import pytest

# In a process of its own, as the limit would stop pytest's writes too, and the fault is a crash.
SCRIPT = """
import gc, resource, sys
from pathlib import Path
import plumbfit as pf
from plumbfit.cli import main

def save():
    pf.fit("y ~ x", "rows.csv", sigma="err", errors="scatter").save("out/kept.nc")

def save_draws():
    if status := main(["verify", "rows.csv", "y ~ x", "--save-draws", "out/kept.nc"]):
        raise pf.InputError(f"status {status}")

write = globals()[sys.argv[1]]
write()
whole = Path("out/kept.nc").read_bytes()
for limit in (0, 100, 3000, len(whole) // 2, len(whole) - 1):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        write()
    except pf.InputError as error:
        print("refused:", error, file=sys.stderr)
    gc.collect()
    assert Path("out/kept.nc").read_bytes() == whole
"""


@pytest.mark.parametrize("write", ["save", "save_draws"])
def test_it_is_an_ordinary_error_that_leaves_only_the_old_file(write, tmp_path):
    rows = "".join(f"{k},{2 * k + k * k % 7 / 10},0.1\n" for k in range(300))
    (tmp_path / "rows.csv").write_text(f"x,y,err\n{rows}")
    (folder := tmp_path / "out").mkdir()
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, write], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("refused:") == 5
    assert done.stderr.count("Cannot write out/kept.nc: File too large.") == 5
    assert "Traceback" not in done.stderr
    assert [path.name for path in folder.iterdir()] == ["kept.nc"]
