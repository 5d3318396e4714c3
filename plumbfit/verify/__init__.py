"""Anyone's draws against the exact posterior. Nothing here uses PyMC or ArviZ."""

from plumbfit.verify.judge import judge
from plumbfit.verify.naming import read_draws
from plumbfit.verify.verdict import Verdict

__all__ = ["Verdict", "judge", "read_draws"]
