"""Anyone's draws against the exact posterior. Nothing here uses PyMC or ArviZ."""

from plumbfit.verdict.judge import judge
from plumbfit.verdict.naming import read_draws
from plumbfit.verdict.verdict import Verdict

__all__ = ["Verdict", "judge", "read_draws"]
