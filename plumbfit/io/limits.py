"""The stated limits on input, which docs/data.md lists."""

import math
import os
import re

from plumbfit.errors import InputError

MAX_WEIGHTS = 5000
# The same for a curve with non-linear parameters, and the number of those.
MAX_CURVE_WEIGHTS, MAX_UNKNOWNS = 300, 20
# The depth of brackets in a formula, and the operators and calls in one term of it.
MAX_NESTING = 50
MAX_OPERATORS = 100
MAX_FORMULA = 500_000
# The bytes of a design matrix past which a file, or a table in memory, is streamed; and the same
# for the cells that are read from a file.
FILE_MATRIX_BYTES = 400_000_000
TABLE_MATRIX_BYTES = 2_000_000_000
CELL_BYTES = 200_000_000
# The characters in a line of a text file.
MAX_LINE = 2_000_000
# Compressed text may grow by any factor up to FREE_BYTES, and by MAX_EXPANSION past that.
FREE_BYTES = 64_000_000
MAX_EXPANSION = 200
# These are read whole: the bytes of an unpacked workbook, and the values taken from NetCDF.
MAX_WORKBOOK_BYTES = 500_000_000
MAX_NETCDF_VALUES = 200_000_000


def check_weights(count: float, what: str, advice: str = "") -> None:
    """Refuse `what` if it needs more weights than the limit."""
    if count > MAX_WEIGHTS:
        shown = f"{int(count):,}" if count < 1e15 else "over 10¹⁵"
        raise InputError(
            f"{what} needs {shown} weights, and the limit is {MAX_WEIGHTS:,}. {advice}".strip()
        )


def check_curve_weights(count: float) -> None:
    if count > MAX_CURVE_WEIGHTS:
        raise InputError(
            f"An equation, or a formula with unknown=, may have {MAX_CURVE_WEIGHTS} weights, and "
            "this has more."
        )


def check_size(formula: str) -> None:
    """Refuse a formula that would exhaust its parser, by counting its signs outside quotes."""
    if len(formula) <= MAX_NESTING:
        return
    if len(formula) > MAX_FORMULA:
        raise InputError(
            f"The formula has {len(formula):,} characters, and the limit is {MAX_FORMULA:,}."
        )
    bare = re.sub(r"""`[^`]*`|'[^']*'|"[^"]*\"""", "q", formula)
    is_code, terms, operators, signs = [False], 0, 0, 0
    for sign in re.findall(
        r"\w*\(|[\[{)\]}]|[-+*/:^%&|@~<>]|\.[^\W\d]|\b(?:if|not|lambda)\b", bare
    ):
        if sign[-1] in "([{":
            operators += sign != "(" or is_code[-1]
            is_code.append(is_code[-1] or sign != "(")
        elif sign in ")]}":
            is_code = is_code[:-1] or [False]
        else:
            terms += not is_code[-1] and sign == "+"
            signs += 1
            operators += is_code[-1]
        operators *= is_code[-1]
        if len(is_code) - 1 > MAX_NESTING:
            raise InputError(
                f"The formula's brackets nest more than {MAX_NESTING} deep, which is the limit."
            )
        if operators > MAX_OPERATORS:
            raise InputError(
                f"A term of the formula has more than {MAX_OPERATORS} operators, which is the "
                "limit. Make it a column first."
            )
    if terms > MAX_WEIGHTS or signs > 4 * MAX_WEIGHTS:
        raise InputError(f"The formula has over {MAX_WEIGHTS:,} terms, which is the limit.")


class TooLarge(InputError):
    """The design matrix of all the rows at once would not fit."""

    def __init__(self, rows: int, weights: int | None = None) -> None:
        size = f" by {weights:,} weights, {8 * rows * weights / 1e9:.1f} GB," if weights else ""
        super().__init__(f"A design matrix of {rows:,} rows{size} is too large to hold in memory.")


def check_matrix(rows: int, weights: int, most_bytes: float) -> None:
    if 8 * rows * weights > most_bytes:
        raise TooLarge(rows, weights)


def memory() -> float:
    """The most bytes that a design matrix may take: half of the machine's memory, if it tells."""
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2
    except (AttributeError, ValueError):
        return math.inf
