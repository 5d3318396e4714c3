"""Updating, saving and loading a fit."""

from plumbfit.api.core import FitCore


class Storage(FitCore):
    """Updating, saving and loading a fit."""
