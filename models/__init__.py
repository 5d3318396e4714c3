"""A collection of plain PyMC models, and the two forms in which a fit is built from it.

README.md is the table of the collection. `textbook` calls its functions with a fit's own numbers,
and `fast` has the same density in coordinates that suit NUTS.
"""

from typing import Literal

import pymc as pm

from plumbfit.errors import InputError, SamplingWarning
from plumbfit.models import ard, error_bars, log_sigma, student  # noqa: F401  They register.
from plumbfit.models.effects import register
from plumbfit.models.fast import correlated as _correlated  # noqa: F401
from plumbfit.models.fast import covariance as _covariance  # noqa: F401
from plumbfit.models.fast import errors_in_x as _errors_in_x  # noqa: F401
from plumbfit.models.fast.curve_pilot import pilot_of
from plumbfit.models.fast.form import fast as fast_form  # `fast` is the folder.
from plumbfit.models.fast.graphs import using_pytensor
from plumbfit.models.textbook.form import textbook
from plumbfit.models.textbook.start import start_at, starting_point
from plumbfit.spec import Problem

__all__ = ["Form", "SamplingWarning", "build", "register", "source"]

type Form = Literal["fast", "textbook"]


@using_pytensor()
def build(problem: Problem, form: Form = "textbook") -> pm.Model:
    """The PyMC model of a problem, in either form."""
    if check_form(form) == "fast":
        return fast_form(pilot_of(problem))
    model = textbook(problem).model
    start_at(model, starting_point(model, pilot_of(problem)))
    return model


@using_pytensor()
def source(problem: Problem) -> str:
    """A script that builds the textbook form, as `model`, without plumbfit."""
    script = textbook(problem)
    return script.text(starting_point(script.model, pilot_of(problem)))


def check_form(form: Form) -> Form:
    if form not in ("fast", "textbook"):
        raise InputError(f"form= must be 'fast' or 'textbook', not {form!r}.")
    return form
