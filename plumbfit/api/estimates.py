"""Point estimates."""

from plumbfit.api.core import FitCore


class Estimates(FitCore):
    """Point estimates."""
