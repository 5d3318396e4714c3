"""Categorical factors: their levels, and the level of each row. formulaic makes their columns."""

import unicodedata
from collections import UserString
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, cast

import numpy as np
import pandas as pd
from formulaic import FactorValues, transforms
from formulaic.transforms.contrasts import TreatmentContrasts

from plumbfit.errors import InputError, Place, listing
from plumbfit.io.columns.labels import folded
from plumbfit.io.limits import check_weights

type Level = str | int | float | bool


@dataclass(frozen=True, eq=False)
class Category:
    """A label for each row, with the arguments of formulaic's `C`."""

    data: Any
    contrasts: Any = None
    levels: Iterable[Any] | None = None
    spans_intercept: bool = True

    def ordered_levels(self, name: str) -> tuple[Level, ...]:
        """Those asked for; or else those of the rows, sorted unless pandas gives their order."""
        if self.levels is not None:
            _check_count(len(asked := tuple(self.levels)), name)
            return tuple(dict.fromkeys(map(_plain, asked)))
        labels = distinct(self.data, name)
        if isinstance(labels.dtype, pd.CategoricalDtype):
            return tuple(dict.fromkeys(map(_plain, labels.sort_values())))
        return tuple(
            sorted(set(map(_plain, labels.tolist())), key=lambda x: (isinstance(x, str), x))
        )

    def categorical(self, name: str, levels: Sequence[Level], place: Place) -> pd.Categorical:
        """The labels as these levels. Refuses any other, which formulaic would code as zeros."""
        codes, present = (labels := pd.Series(self.data)).factorize()
        position = {level: k for k, level in enumerate(levels)}
        codes = np.array([*(position.get(_plain(label), -1) for label in present.tolist()), -1])[
            codes
        ]
        if codes[row := int(codes.argmin())] < 0:
            label = labels.iloc[row]
            shown = f"{label:.15g}" if isinstance(label, float) else str(label)
            is_twin = folded(shown) in {folded(str(level)) for level in levels}
            advice = " Give ignore_case=True if letter case makes no difference." * is_twin
            raise InputError(
                f"{name} has the unknown level {shown!r} in {place(row)}. "
                f"The fit's levels are {listing(levels)}.{advice}"
            )
        names = pd.Index([*map(unhidden, levels)], dtype=object)
        return pd.Categorical.from_codes(codes, names, validate=False)

    def for_formulaic(self, rows: slice) -> Any:
        """These rows of `data`, which must be `categorical`, as a factor that formulaic codes."""
        labels = self.data[rows]
        factor = transforms.C(labels, self.contrasts, spans_intercept=self.spans_intercept)
        if self.contrasts is not None:
            return factor

        # The default coding also takes its indicators as an array, several times faster.
        def encoder(_: Any, reduced_rank: bool, **__: Any) -> Any:
            levels = labels.categories.tolist()
            indicators = labels.codes[:, None] == np.arange(len(levels))
            return TreatmentContrasts().apply(indicators, levels, reduced_rank)

        return FactorValues(factor, encoder=encoder)


def unhidden(name: Any) -> Any:
    """The name of a column, wrapped if it starts with `__`: formulaic would drop that column."""
    return UserString(name) if str(name).startswith("__") else name


def distinct(labels: Any, name: str) -> pd.Index:
    """Each label once. Refuses more of them than there may be weights."""
    found = cast(pd.Index, pd.Series(labels).factorize()[1])
    _check_count(len(found), name)
    return found


def hashed(
    data: Any, levels: int, contrasts: Any = None, *, spans_intercept: bool = False
) -> Category:
    """Labels hashed into a fixed number of levels."""
    buckets = np.asarray(transforms.hashed([_plain(label) for label in data], levels))
    return Category(buckets, contrasts, range(levels), spans_intercept)


CATEGORIES = {"C": Category, "hashed": hashed}


def _plain(label: Any) -> Level:
    """One spelling for 2 and 2.0, and text for whatever is not a number."""
    if isinstance(label, bool | np.bool_):
        return bool(label)
    if isinstance(label, Real):
        return int(label) if float(label).is_integer() else float(label)  # type: ignore[call-overload]
    return unicodedata.normalize("NFC", str(label))


def _check_count(count: int, name: str) -> None:
    check_weights(
        count, f"With a weight for each level, {name}", "If it is an identifier, leave it out."
    )
