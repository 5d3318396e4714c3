"""The exact side of the toy component."""

import numpy as np

from plumbfit.analytic.components import Effect, effect_of
from tests.toy.spec import Power


@effect_of(Power)
class PowerEffect(Effect):
    def variance(self, theta, points, variance):
        return variance ** np.exp(theta["exponent"].clip(max=4.0))
