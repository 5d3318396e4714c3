"""Bayesian curve fitting and linear regression where every PyMC model has an exact twin.

The names are listed in `__init__.pyi`. Each loads on first use, so that `import plumbfit` and
`plumbfit --help` are instant.
"""

from importlib.util import find_spec

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# `from plumbfit import *` leaves out the subpackages, which are slow to load or need an extra.
__all__ = [name for name in _names if find_spec(f"{__name__}.{name}") is None]
