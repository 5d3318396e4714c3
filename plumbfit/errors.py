"""The errors that users are meant to see."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches

# Says where the user can find the row at a position, such as "line 7 of data.csv".
type Place = Callable[[int], str]


class InputError(ValueError):
    """Data or options that cannot be used. The message names the cause and the place."""


class SamplingWarning(UserWarning):
    """NUTS diverged, or its chains disagree."""


class Improper(InputError):
    """The posterior has no finite integral."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote the first `most` names for a message, and count the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(name: str, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    near = get_close_matches(name, [str(other) for other in known], n=1)
    return f" Did you mean {near[0]!r}?" if near else ""


def counted(count: int, noun: str) -> str:
    """'1 row', '2,000 rows', '2 lines of text'."""
    head, of, tail = noun.partition(" of ")
    return f"{count:,} {head}{'s' * (count != 1)}{of}{tail}"
