"""One side of a formula: its factors, what their names mean, and what they have learnt."""

import ast
import inspect
import math
from collections import ChainMap
from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Real
from types import ModuleType
from typing import Any, Self

import numpy as np
from formulaic.parser.types import Factor

from plumbfit.design.formula import expression
from plumbfit.design.formula.categories import Level
from plumbfit.design.formula.expression import BUILT_IN, MATHS, PROVIDED, Role
from plumbfit.design.formula.parsing import parsed
from plumbfit.errors import InputError, suggestion

# What to write for the functions of R, Bambi and pocket calculators.
_ELSEWHERE = {
    **dict.fromkeys(("factor", "c"), " Write C(g) for labels, and [1, 2] for a list."),
    "T": " Write C(g, Treatment('level')).",
    "S": " Write C(g, Sum).",
    "ln": " The natural logarithm is log().",
    "ns": " A natural spline is cr(x, df=5).",
    "offset": " Subtract it from the response: I(y - z) ~ x.",
}


@dataclass(frozen=True, eq=False)
class Side:
    """One side of a formula. Making one evaluates nothing.

    Attributes:
        text: That side alone, with `.` written out.
        variables: The columns that it reads.
        scope: The caller's functions, modules, numbers and lists that it mentions.
        counts_truths: Whether true is 1 in arithmetic. Fits of format 1 were made with NumPy's
            rule instead, by which the sum of two truth values is their "or".
        state: The knots, ranges and means that the first fit learnt, by factor and then by call.
        levels: The levels of each categorical factor in the first fit, in order.
        bounded: Whether to refuse rows far beyond the outer centres or knots of a basis.
    """

    text: str
    variables: tuple[str, ...]
    scope: Mapping[str, Any]
    counts_truths: bool = True
    state: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    levels: Mapping[str, tuple[Level, ...]] = field(default_factory=dict)
    bounded: bool = False

    @classmethod
    def of(cls, text: str, scope: Mapping[str, Any], columns: Collection[str]) -> Self:
        """Decide which names are columns. A column comes before the caller's name."""
        variables: dict[str, None] = {}
        captured: dict[str, Any] = {}
        for name, role in _names(text):
            known = scope.get(name, math.pi if name == "pi" else None)
            if role == "function":
                if _is_callers_function(name, known):
                    captured[name] = known
            elif role in ("column", "category") or name in columns:
                variables[name] = None
            elif name in PROVIDED or name in ("bool", "float", "int", "str"):
                continue
            elif callable(known) or isinstance(known, ModuleType | Real | str):
                captured[name] = known
            elif role == "option" and isinstance(known, list | tuple | range | dict | np.ndarray):
                captured[name] = deepcopy(known)
            else:
                variables[name] = None
        return cls(
            text, tuple(variables), {k: v for k, v in captured.items() if k not in variables}
        )

    @property
    def factors(self) -> Mapping[str, ast.expr | None]:
        """By its text, the code of each factor but a number, or None for a plain column."""
        return _factors(self.text)

    @property
    def declared_categorical(self) -> set[str]:
        """The columns that stand in a call such as `C(k)`."""
        return {name for name, role in _names(self.text) if role == "category"}

    def function(self, name: str) -> Any:
        """What a call of that name means. The caller may replace `sin`, but not `bs`."""
        return PROVIDED.get(name) or self.scope.get(name) or BUILT_IN.get(name)


def caller_scope() -> Mapping[str, Any]:
    """The names visible where the user's code called into plumbfit."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "plumbfit":
        frame = frame.f_back
    return ChainMap(dict(frame.f_locals), frame.f_globals) if frame else {}


@lru_cache(maxsize=256)
def _factors(text: str) -> dict[str, ast.expr | None]:
    return {
        f.expr: expression.tree(f.expr) if f.eval_method is Factor.EvalMethod.PYTHON else None
        for term in parsed(text)
        for f in term.factors
        if f.eval_method is not Factor.EvalMethod.LITERAL
    }


@lru_cache(maxsize=256)
def _names(text: str) -> list[tuple[str, Role]]:
    """Each name in the text, with the part that it plays."""
    found: list[tuple[str, Role]] = []
    for factor, code in _factors(text).items():
        found += expression.names(code) if code else [(factor, "column")]
    return found


def _is_callers_function(name: str, known: Any) -> bool:
    """Whether a call of `name` means `known`, which the caller calls so. Refuses an unknown one."""
    if name == "exp10":  # formulaic's computes x**10. It stays provided, for saved fits.
        raise InputError("exp10() is not supported. Write I(10**x).")
    if name in PROVIDED:
        return False
    # The caller's math.sqrt takes only one number, so NumPy's is used for it.
    is_usual = name in MATHS and any(known is getattr(m, name, ()) for m in (np, math))
    if not callable(known) and name not in BUILT_IN:
        hint = _ELSEWHERE.get(name) or suggestion(name, [*PROVIDED, *MATHS])
        raise InputError(f"There is no function {name}().{hint}")
    return callable(known) and not is_usual
