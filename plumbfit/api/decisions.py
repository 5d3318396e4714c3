"""Answers from the predictive distribution."""

from plumbfit.api.core import FitCore


class Decisions(FitCore):
    """Answers from the predictive distribution."""
