"""Named targets, each hard for a sampler in one way."""

from collections.abc import Callable

import numpy as np

from plumbfit.arrays import Array
from plumbfit.errors import InputError, listing, suggestion
from plumbfit.spec import Gamma
from plumbfit.testing.targets import Target

type _Model = tuple[Array, Array, float | Gamma, float | Gamma]


def _normal(*shape: int) -> Array:
    """NumPy keeps this legacy stream the same in every version, so the targets never change."""
    return np.random.RandomState(sum(shape)).standard_normal(shape)


def _ill_conditioned() -> _Model:
    x = np.linspace(0, 4, 50)
    return np.vander(x, 6, increasing=True), np.sin(x) + 0.1 * _normal(50), 0.01, 100.0


def _funnel() -> _Model:
    return np.eye(9), 0.5 * _normal(9), Gamma(1, 1e-2), 0.01


def _wide() -> _Model:
    phi = _normal(20, 100)
    return phi, phi @ _normal(100) + 0.5 * _normal(20), 1.0, 4.0


def _heavy_tailed() -> _Model:
    phi = np.column_stack([np.ones(3), [-1.0, 0.0, 1.0]])
    return phi, np.array([0.2, 1.0, 2.2]), 1e-6, Gamma(0.5, 0.1)


def _two_modes() -> _Model:
    return np.eye(4), np.array([3.15, -3.15, 3.15, 3.15]), Gamma(1, 1e-5), 1.0


_CATALOGUE: dict[str, tuple[str, Callable[[], _Model]]] = {
    "ill-conditioned": ("A quintic in raw powers of x: a thin, tilted Gaussian.", _ill_conditioned),
    "funnel": ("Nine weights that the data barely touch, with α unknown.", _funnel),
    "wide": ("100 weights and 20 rows: tight in 20 directions, loose in 80.", _wide),
    "heavy-tailed": ("A line through three points with β unknown: nearly t₂.", _heavy_tailed),
    "two-modes": ("Either signal or noise: α has two modes, far apart.", _two_modes),
}
TARGETS = tuple(_CATALOGUE)


def target(name: str) -> Target:
    """The target with one of the names in `TARGETS`."""
    if name not in _CATALOGUE:
        raise InputError(
            f"There is no target {name!r}.{suggestion(str(name), TARGETS)} "
            f"The targets are {listing(TARGETS)}."
        )
    description, build = _CATALOGUE[name]
    return Target(name, description, *build())
