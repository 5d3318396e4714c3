"""Saved fits, in the format that docs/saved-fits.md sets out.

Every later release reads that format, so each of its fields is named here, one by one, and none
is derived from a class. A change to what is written needs a new `netcdf.VERSION`.
"""

from plumbfit.saving.contents import Contents, check_savable, load, save

__all__ = ["Contents", "check_savable", "load", "save"]
