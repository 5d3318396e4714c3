"""A curve before its rows are read."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from plumbfit.arrays import Array
from plumbfit.design.basis import Basis

if TYPE_CHECKING:
    from plumbfit.design.curve.curve import Curve


QUOTED = r"""`[^`]*`|'[^']*'|"[^"]*\""""


def sides_of(text: str) -> tuple[str, str] | None:
    """The two sides of an equation; None for a formula, which has a `~` before any `=`."""
    depth = 0
    for found in re.finditer(rf"{QUOTED}|[<>=!]=|[][()~=]", text):
        depth += {"(": 1, "[": 1, ")": -1, "]": -1}.get(found[0], 0)
        if not depth and found[0] in ("~", "="):
            return (text[: found.start()], text[found.end() :]) if found[0] == "=" else None
    return None


def is_equation(text: str) -> bool:
    return "=" in text and sides_of(text) is not None


class Parameters(NamedTuple):
    """What `unknown=` names: the unknowns, and those that it fixes at a number."""

    unknown: tuple[str, ...] = ()
    fixed: Mapping[str, float] = {}


@dataclass(frozen=True, eq=False)
class Draft:
    """`formula` is an ordinary one, whose terms are the curve's inputs.

    Attributes:
        finish: From their basis and their columns at the rows, the curve and the weights' basis.
    """

    formula: str
    finish: Callable[[Basis, Array], tuple["Curve", Basis]]
