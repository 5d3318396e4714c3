"""The PyMC models, and the sampler that draws from them.

A model takes one family from each row, and `forms` puts the three together:

    prior on w     weights, ard
    size of σ_n    gaussian, scatter, log_sigma
    tails          normal, student

Each family has a `textbook` function, which declares its variables as a book would. The rest of
its file gives the fast form the same density as plain formulas. `pilot`, `frame`, `precisions` and
`warp` choose the fast form's coordinates; `target`, `compiling` and `nuts` sample any model.
"""

from plumbfit.models.forms import Form, build
from plumbfit.sampler.diagnostics import Diagnostics, SamplingWarning, diagnose
from plumbfit.sampler.sampling import sample

__all__ = ["Diagnostics", "Form", "SamplingWarning", "build", "diagnose", "sample"]
