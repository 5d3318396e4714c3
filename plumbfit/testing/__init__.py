"""For users' tests: an assertion, and targets with exact answers for those who write samplers."""

from typing import TYPE_CHECKING, Any

from plumbfit.testing.catalogue import TARGETS, target
from plumbfit.testing.targets import Target

if TYPE_CHECKING:
    from plumbfit.fitting import Fit
    from plumbfit.verdict import Verdict

__all__ = ["TARGETS", "Target", "assert_matches", "target"]


def assert_matches(fit: "Fit | Target", draws: Any, **options: Any) -> "Verdict":
    """Raise `AssertionError`, with the verdict as its message, unless the draws pass.

    An inconclusive verdict raises too. `options` are those of `Fit.verify`.
    """
    __tracebackhide__ = True
    verdict = fit.verify(draws, **options)
    if verdict.status != "pass":
        raise AssertionError(str(verdict))
    return verdict
