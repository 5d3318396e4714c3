"""The PyMC twin of a fit, and its draws."""

from plumbfit.api.core import FitCore


class Sampling(FitCore):
    """The PyMC twin of a fit, and its draws."""
