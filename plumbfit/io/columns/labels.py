"""How labels are spelt: North and north are one only if the user says so, 1.1 and 1.10 never."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from plumbfit.errors import InputError, Place, listing
from plumbfit.io.columns import cells

# The labels of some columns, as the first fit saw them written.
type Spellings = Mapping[str, tuple[str, ...]]


def folded(label: str) -> str:
    """Without letter case, the width of letters, doubled spaces or a final stop."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def twins(labels: Iterable[str]) -> list[str]:
    """Two labels that differ as written and are the same when `folded`, if there are any."""
    seen: dict[str, str] = {}
    for label in (unicodedata.normalize("NFC", label) for label in labels):
        if seen.setdefault(folded(label), label) != label:
            return [seen[folded(label)], label]
    return []


def refuse_twins(name: str, labels: Iterable[str], file: str) -> None:
    if found := twins(labels):
        raise InputError(
            f"In {file}, {name} has the labels {listing(found)}, which differ only in how they are "
            "written. Give ignore_case=True if they are the same, or ignore_case=False if not."
        )


def in_one_case(text: pd.Series, known: Sequence[str]) -> pd.Series:
    """Each label spelt like the first of the `known` ones that differs at most in case."""
    present = sorted(text.dropna().unique())
    first = {folded(label): label for label in reversed([*known, *present])}
    respelt = {label: first[folded(label)] for label in present}
    return text.map(respelt).astype("str") if set(present) - set(respelt.values()) else text


def are_distinct_numbers(labels: Iterable[str]) -> bool:
    """Whether nothing is lost if these count as numbers: no 01, no 1.1 beside 1.10."""
    labels = list(labels)
    is_code = (label[:1] == "0" and label[1:2].isdigit() for label in labels)
    is_long = (label.isdigit() and len(label) > 15 for label in labels)
    if any(is_code) or any(is_long) or not all(map(cells.is_number, labels)):
        return False
    values = {cells.rough_number(label.lower().replace("d", "e")) for label in labels}
    return len(values) == len(labels) > 0


def require_known_spelling(text: pd.Series, known: Sequence[str], place: Place) -> None:
    """Refuse text that equals a label only as a number. Programs differ on 2 and 2.0."""
    spelling = {cells.rough_number(label): label for label in known}
    for label in text.dropna().unique():
        usual = spelling.get(cells.rough_number(label), label)
        if label.replace(",", ".").removesuffix(".0") != usual.replace(",", ".").removesuffix(".0"):
            raise InputError(
                f"{cells.quoted(text, (text == label).to_numpy().argmax(), place)}, which is not "
                f"one of the fit's labels. If it means {usual!r}, write it so."
            )
