"""A fit as text, a figure and a report."""

from plumbfit.api.core import FitCore


class Showing(FitCore):
    """A fit as text, a figure and a report."""
