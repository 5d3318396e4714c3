"""Fits with no closed form, summarised from their own NUTS draws."""

from plumbfit.api.core import FitCore


class Sampled(FitCore):
    """Fits with no closed form, summarised from their own NUTS draws."""
