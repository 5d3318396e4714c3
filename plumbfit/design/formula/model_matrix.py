"""The design matrix from the values of the factors, as formulaic makes it.

formulaic codes the categories, leaves out the columns that would be redundant, multiplies the
factors and names the columns.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.parser.types import Factor, Term

from plumbfit.arrays import Array, blocks
from plumbfit.design.formula.categories import Category
from plumbfit.design.formula.factors import (
    Values,
    flattened,
    map_columns,
)
from plumbfit.design.formula.parsing import is_intercept, parsed
from plumbfit.design.formula.side import Side
from plumbfit.errors import InputError, Place
from plumbfit.io.limits import check_weights

# formulaic copies its result twice, so it is given this many cells, or this many rows, at a time.
_BLOCK_CELLS, _BLOCK_ROWS = 1 << 17, 2048


def model_matrix(
    side: Side, values: Mapping[str, Values], length: int, width: int, place: Place
) -> tuple[Array, list[str]]:
    """The matrix of `length` rows and about `width` columns, and the names of those columns."""
    numbers, categories = {}, {}
    for name, found in values.items():
        if name in side.levels:
            labels = found if isinstance(found, Category) else Category(flattened(found)[0])
            coded = labels.categorical(name, side.levels[name], place)
            categories[name] = replace(labels, data=coded)
        elif isinstance(found, Category):
            raise InputError(f"{name} held numbers in the first fit, but now holds labels.")
        else:
            numbers[name] = found
    if plain := _plain_columns(side, numbers):
        return np.stack([np.broadcast_to(x, length) for _, x in plain]).T, [n for n, _ in plain]
    for rows in blocks(length, width, max(_BLOCK_CELLS, _BLOCK_ROWS * width)):
        block = _block(side, numbers, categories, rows)
        if rows.start == 0:
            check_weights(block.shape[1], "The formula")
            phi = np.empty((length, block.shape[1]), order="F")
        phi[rows] = block
    return phi, list(block.model_spec.column_names)


def _plain_columns(side: Side, numbers: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """The named columns, if each term is one already, as in a response or `1 + x + log(z)`.

    Such a side leaves formulaic nothing to do, and each call of it takes half a millisecond.
    """
    found = []
    for term in parsed(side.text):
        name = term.factors[0].expr
        name, values = ("Intercept", 1.0) if is_intercept(term) else (name, numbers.get(name))
        if len(term.factors) > 1 or not isinstance(values, float | np.ndarray):
            return []
        found.append((name, values))
    return found


def _block(
    side: Side, numbers: Mapping[str, Any], categories: Mapping[str, Category], rows: slice
) -> Any:
    context = {name: map_columns(itemgetter(rows), found) for name, found in numbers.items()}
    context |= {name: found.for_formulaic(rows) for name, found in categories.items()}
    spec = ModelSpec(_looked_up(side.text), na_action="ignore", output="numpy")
    no_columns = pd.DataFrame(np.empty((rows.stop - rows.start, 0)))  # It gives only the length.
    materializer = spec.get_materializer(no_columns, context)
    try:
        with np.errstate(all="ignore"):
            return materializer.get_model_matrix(spec)
    except (TypeError, ValueError, AttributeError) as error:
        if not (coded := [name for name, c in categories.items() if c.contrasts is not None]):
            raise
        raise InputError(f"Cannot use the contrasts of {' or '.join(coded)}: {error}") from None
    finally:
        # formulaic leaves both in reference cycles, which would hold the rows until Python next
        # collects garbage. Streaming would then take more memory the longer it ran.
        context.clear()
        vars(materializer).clear()


@lru_cache(maxsize=256)
def _looked_up(text: str) -> SimpleFormula:
    """The same formula, in which formulaic looks each factor up by its text, and runs no code."""

    def by_name(factor: Factor) -> Factor:
        is_code = factor.eval_method is Factor.EvalMethod.PYTHON
        return Factor(factor.expr, eval_method="lookup") if is_code else factor

    return SimpleFormula([Term(map(by_name, term.factors)) for term in parsed(text)])
