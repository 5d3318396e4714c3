"""From a fit and someone's draws to a verdict."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from plumbfit.analytic import ExactPosterior
from plumbfit.arrays import Array, check_count
from plumbfit.errors import InputError
from plumbfit.parallel import single_threaded_blas
from plumbfit.sampled.chains import Mixing
from plumbfit.sampled.modes import Missed, missed_mode
from plumbfit.sampled.state import State
from plumbfit.spec import Problem
from plumbfit.verdict.causes import likely_cause
from plumbfit.verdict.checks import Checked, Checks
from plumbfit.verdict.exact import exact_checks
from plumbfit.verdict.likelihood import likelihood_check
from plumbfit.verdict.naming import READING
from plumbfit.verdict.verdict import Verdict

if TYPE_CHECKING:
    import xarray as xr

# Keeps the noise that some checks simulate apart from draws that were made with the same seed.
_STREAM = 0x706C756D62


def check_level(level: object) -> float:
    """`level`, if it is a probability of a false alarm that the checks are calibrated for."""
    if not isinstance(level, Real) or not 1e-9 <= float(level) <= 0.5:
        raise InputError(f"level= must be a probability from 1e-9 to 0.5, not {level!r}.")
    return float(level)


def judge(
    problem: Problem,
    posterior: ExactPosterior | None,
    draws: "xr.Dataset",
    level: float = 0.001,
    seed: int | None = None,
) -> Verdict:
    """The verdict on draws from `read_draws`.

    Args:
        posterior: None for a family with no closed form, whose conditionals are checked instead.
        level: The most that right draws fail, over all checks together.
        seed: For the noise that some checks simulate. The same draws always get the same verdict.
    """
    level = check_level(level)
    rng = np.random.default_rng([_STREAM, check_count("seed", seed or 0, least=0)])
    values = {str(name): variable.values for name, variable in draws.data_vars.items()}
    with single_threaded_blas():
        if posterior is None:
            from plumbfit.verdict.conditional import conditional_checks

            checked = conditional_checks(problem, values, rng)
        else:
            checked = exact_checks(posterior, values, rng)
        checks, notes = list(checked.checks), [*draws.attrs[READING].splitlines(), *checked.notes]
        if problem.has_all_rows:
            checks.append(likelihood_check(problem, values["w"]))
        elif problem.rows is not None:
            notes.append("The fit holds only some rows, so its summary was not checked.")
        checked, missed = replace(checked, checks=checks, notes=notes), _missed(problem, values)
        if missed and posterior is None:
            checked = _with_missed(checked, missed)
        shape = draws.sizes["chain"], draws.sizes["draw"]
        verdict = Verdict(checked, level, *shape, divergences=draws.attrs.get("divergences", 0))
        if verdict.status == "fail" and missed:
            return replace(verdict, cause=f"{missed.words}.")
        if verdict.status == "fail" and posterior is not None:
            return replace(verdict, cause=likely_cause(posterior, values, verdict, rng))
    return verdict


def _missed(problem: Problem, draws: Mapping[str, Array]) -> Missed | None:
    if not problem.curve_keys or problem.hyperparameters.keys() - draws.keys():
        return None
    return missed_mode(problem, State.of(problem, draws))


def _with_missed(checked: Checked, missed: Missed) -> Checked:
    """The conditionals hold within any one mode, so another that is as dense fails the draws.

    If it is less dense, its share is too rough to fail them, but it keeps them from passing.
    """
    if not missed.gain > 0:
        return replace(checked, obstacles=[*checked.obstacles, f"It may be that {missed.words}."])
    gain, none = np.array([missed.gain]), np.full(1, np.nan)
    kind, mixed = "height", Mixing(none, none, none, none)
    check = Checks("modes", kind, ("another mode",), 0 * gain, gain, gain, 10 + gain, mixed)
    return replace(checked, checks=[*checked.checks, check])
