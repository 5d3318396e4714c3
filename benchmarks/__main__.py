"""Every timing, in one table. `python -m benchmarks exact formulas` runs only those parts."""

import sys
from importlib import import_module

from benchmarks.harness import print_table

PARTS = (
    "exact",
    "formulas",
    "validation",
    "coupled",
    "curves",
    "commands",
    "verdict_timing",
    "nuts",
)

print_table(
    row for part in sys.argv[1:] or PARTS for row in import_module(f"benchmarks.{part}").rows()
)
