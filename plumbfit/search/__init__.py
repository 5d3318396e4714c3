"""The global search: every θ at which a curve fits its rows well, from ranges alone.

At each θ the weights are those of least squares (`profile`), which leaves a function of θ alone
(Golub and Pereyra's variable projection). That is scanned as finely as the curve changes (`scan`),
and followed downhill from the best places (`descent`). It knows nothing of priors or of noise
beyond error bars: it tells the quadrature where to look, and NUTS where to start.
"""

from plumbfit.search.minima import Minima, search
from plumbfit.search.ranges import Ranges

__all__ = ["Minima", "Ranges", "search"]
