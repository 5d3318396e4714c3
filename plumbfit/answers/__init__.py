"""What the methods of `Fit` delegate to: arguments are checked here, and results get labels.

Each module loads on first use, as pandas, xarray and ArviZ are slow to import.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
