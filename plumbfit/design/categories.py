"""Categorical factors: their levels, and the columns that stand for them."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import transforms

from plumbfit.errors import InputError
from plumbfit.io.limits import check_weights

type Level = str | int | float | bool


@dataclass(frozen=True, eq=False)
class Category:
    """A label for each row, with the arguments of formulaic's `C`."""

    data: Any
    contrasts: Any = None
    levels: Iterable[Any] | None = None
    spans_intercept: bool = True

    def found(self, name: str) -> "Levels":
        """The levels that were asked for, or else those that the rows have."""
        if self.levels is not None:
            order = tuple(map(_plain, self.levels))
            return Levels(name, frozenset(order), order).checked()
        labels = pd.Series(self.data)
        present = labels.dropna().unique()
        _check_count(len(present), name)
        given = labels.cat.categories if isinstance(labels.dtype, pd.CategoricalDtype) else ()
        return Levels(name, frozenset(map(_plain, present)), tuple(map(_plain, given)))

    def codes(self, levels: Sequence[Level]) -> np.ndarray:
        """Each row's position in `levels`, or -1."""
        codes, present = pd.factorize(pd.Series(self.data))
        position = {level: k for k, level in enumerate(levels)}
        return np.array([*(position.get(_plain(label), -1) for label in present), -1])[codes]

    def coding(self, name: str, levels: Sequence[Level], reduced: bool) -> dict[str, np.ndarray]:
        """The named columns of the contrast matrix, which has a row for each level."""
        if self.contrasts is None:
            indicators = zip(levels, np.eye(len(levels), dtype=bool), strict=True)
            named = [(f"{name}[{'T.' * reduced}{level}]", column) for level, column in indicators]
            return dict(named[reduced:])
        try:
            coded: Any = transforms.encode_contrasts(
                pd.Series(levels),
                self.contrasts,
                levels=levels,
                reduced_rank=reduced,
                output="numpy",
            )
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"Cannot use the contrasts of {name}: {error}") from None
        about, matrix = coded.__formulaic_metadata__, np.asarray(coded)
        return {
            about.get_format().format(name=name, field=field): matrix[:, j]
            for j, field in enumerate(about.column_names)
        }


class Levels(NamedTuple):
    """The levels that some rows of the factor `name` have, and the order that was given, if any."""

    name: str
    present: frozenset[Level]
    order: tuple[Level, ...]

    def merged(self, other: "Levels") -> "Levels":
        order = self.order if self.order == other.order else ()
        return Levels(self.name, self.present | other.present, order).checked()

    def checked(self) -> "Levels":
        _check_count(len(self.present), self.name)
        return self

    def in_order(self) -> tuple[Level, ...]:
        order = self.order or sorted(self.present, key=lambda level: (type(level) is str, level))
        return tuple(level for level in order if level in self.present)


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
