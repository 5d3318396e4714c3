"""How many columns a formula asks for, found early enough to refuse too many."""

import ast
import math
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from plumbfit.design.formula.expression import calls
from plumbfit.design.formula.factors import run
from plumbfit.design.formula.parsing import parsed
from plumbfit.design.formula.side import Side
from plumbfit.design.formula.transforms import SPLINES
from plumbfit.io.limits import check_weights

# The argument that sets a function's width: its position, its name, and the columns for each.
_SIZED = {
    **dict.fromkeys(SPLINES, (1, "df", 1)),
    **dict.fromkeys(("rbf", "sigmoids"), (1, "count", 1)),
    **dict.fromkeys(("powers", "poly"), (1, "degree", 1)),
    "fourier": (2, "harmonics", 2),
    "hashed": (1, "levels", 1),
}


def declared_widths(side: Side, frame: pd.DataFrame) -> dict[str, int]:
    """By factor, the columns that its arguments ask for, or else 1. Refuses too many."""
    widths, stateless = dict.fromkeys(side.factors, 1), replace(side, state={})
    for factor, code in side.factors.items():
        for name, call in calls(code):
            if name not in _SIZED:
                continue
            position, keyword, each = _SIZED[name]
            given = [k.value for k in call.keywords if k.arg in (keyword, "degree")]
            for node in [*call.args[position : position + 1], *given]:
                size = run(stateless, factor, node, frame)
                if isinstance(size, int | float | np.number):
                    check_weights(each * float(min(size, 1e300)), ast.unparse(call))
                    if call is code and size > 0:
                        widths[factor] = max(widths[factor], int(each * size))
    return widths


def least_weights(side: Side, widths: Mapping[str, int], categorical: Collection[str]) -> int:
    """The fewest weights that any coding needs. Refuses a term, or a sum, that needs too many."""
    least = 0
    for term in parsed(side.text):
        names = [factor.expr for factor in term.factors if factor.expr in widths]
        check_weights(math.prod(widths[name] for name in names), f"The term {term}")
        least += math.prod(widths[name] - (name in categorical) for name in names)
    check_weights(least, f"The formula, with {max(widths, key=widths.__getitem__, default='')},")
    return least
