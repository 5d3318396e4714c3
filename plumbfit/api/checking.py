"""Draws against the exact posterior."""

from plumbfit.api.core import FitCore


class Checking(FitCore):
    """Draws against the exact posterior."""
