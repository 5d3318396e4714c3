"""A curve's unknowns change neither the noise nor α. `analytic/nonlinear/` rebuilds Φ at each."""

from plumbfit.analytic.components.effect import Effect, effect_of
from plumbfit.spec import Nonlinear

effect_of(Nonlinear)(Effect)
