"""Scores on rows that the fit has not seen."""

from plumbfit.api.core import FitCore


class Validation(FitCore):
    """Scores on rows that the fit has not seen."""
