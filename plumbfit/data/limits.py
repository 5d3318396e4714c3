"""The limit on the number of weights."""

from plumbfit.errors import InputError

MAX_WEIGHTS = 5000


def check_weights(count: float, what: str, advice: str = "") -> None:
    """Refuse `what` if it needs more weights than the limit."""
    if count > MAX_WEIGHTS:
        shown = f"{int(count):,}" if count < 1e15 else "over 10¹⁵"
        raise InputError(
            f"{what} needs {shown} weights, and the limit is {MAX_WEIGHTS:,}. {advice}".strip()
        )
