"""Figures and HTML reports. Every `plot_` function returns a figure, and draws on `ax=` if given.

The names are listed in `__init__.pyi`. Each loads on first use, as matplotlib and ArviZ are slow.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
