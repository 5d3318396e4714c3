"""Keep a fit's rows safe from later changes to the user's arrays.

Small data are copied at once. Large data are copied when they are first read again, if ever, and
are then checked against what the fit made of them.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

from plumbfit.design.rows import Rows
from plumbfit.errors import InputError

# Copying more numbers than this would take longer than fitting them.
COPY_LIMIT = 1 << 20


class RowsChanged(InputError):
    """The user's data are no longer those that were fitted."""


def owned(
    rows: Rows, name: Literal["phi", "frame"], now: bool, is_same: Callable[[Any], bool]
) -> Rows:
    """The rows, with a copy in place of the field `name`, which may be the user's own memory.

    Unless `now`, a large field is copied at its first use, when it must pass `is_same`.
    """
    theirs = getattr(rows, name)
    if now or theirs.size <= COPY_LIMIT:
        return replace(rows, **{name: _copy(theirs)})
    borrowed = _Borrowed(**vars(rows))
    vars(borrowed)["_original"] = vars(borrowed).pop(name), is_same
    return borrowed


class _Borrowed(Rows):
    """Rows that lack one field until it is read."""

    def __len__(self) -> int:
        return len(self.y)

    def _checked_copy(self) -> Any:
        theirs, is_same = vars(self)["_original"]
        if not is_same(ours := _copy(theirs)):
            raise RowsChanged(
                "The data have been changed in place since they were fitted, and this needs the "
                "rows. Fit a copy of them, or give the old values back with fit.with_rows()."
            )
        vars(self)["_original"] = ours, is_same
        return ours

    phi = cached_property(_checked_copy)
    frame = cached_property(_checked_copy)


def _copy(values: Any) -> Any:
    return values.copy() if hasattr(values, "iloc") else values.copy(order="K")
