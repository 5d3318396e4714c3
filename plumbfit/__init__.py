"""Bayesian curve fitting and linear regression where every PyMC model has an exact twin.

Names load on first use, so that `import plumbfit` and `plumbfit --help` are instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plumbfit.choice.comparing import average, compare, sweep, validation_curve
    from plumbfit.choice.splitting import split
    from plumbfit.errors import InputError
    from plumbfit.fitting import Fit, fit, load
    from plumbfit.spec import (
        Exponential,
        Gamma,
        HalfCauchy,
        HalfFlat,
        HalfNormal,
        HalfStudentT,
        Jeffreys,
        LogNormal,
        Normal,
    )
    from plumbfit.verdict import Verdict

__version__ = "0.2.0"
__all__ = [
    "Exponential",
    "Fit",
    "Gamma",
    "HalfCauchy",
    "HalfFlat",
    "HalfNormal",
    "HalfStudentT",
    "InputError",
    "Jeffreys",
    "LogNormal",
    "Normal",
    "Verdict",
    "average",
    "compare",
    "fit",
    "load",
    "split",
    "sweep",
    "validation_curve",
]

_SUBMODULES = ("analytic", "datasets", "models", "reports", "sklearn", "testing")
_HOMES = {
    **dict.fromkeys(__all__, "spec"),
    **dict.fromkeys(("average", "compare", "sweep", "validation_curve"), "choice.comparing"),
    **dict.fromkeys(("Fit", "fit", "load"), "fitting"),
    "split": "choice.splitting",
    "InputError": "errors",
    "Verdict": "verdict",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"plumbfit.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'plumbfit' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"plumbfit.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
