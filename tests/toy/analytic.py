"""The exact side of the toy component."""

import numpy as np

from plumbfit.analytic.components import Effect, effect_of
from tests.toy.spec import Power


@effect_of(Power)
class PowerEffect(Effect):
    def variance(self, theta, points, variance):
        # The quadrature looks far into the tails, where a power could overflow.
        return np.exp(np.clip(np.exp(theta["exponent"].clip(max=9)) * np.log(variance), -300, 300))
