"""The quantities beside the weights: α, β and whatever a component adds."""

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from plumbfit.design.basis import Basis
from plumbfit.spec.distributions import Precision, Unknown
from plumbfit.spec.prior import Prior


@dataclass(frozen=True, eq=False)
class Parameter:
    """A positive number, a vector of them, or the weights of a second formula.

    Quadrature and NUTS move in its *coordinate*, which runs over the whole real line: the log of a
    positive number, the logit of its place in a `support`, or the working weights of a formula.

    Attributes:
        name: In summaries and draws.
        label: For an unknown of a curve, the user's name for it, which summaries show instead.
        prior: Its value if it is known, or its hyperprior, which each element has independently;
            for the weights of a formula, their Gaussian prior.
        sd: For a precision, the name under which precision^(-1/2) is reported as well.
        dim, elements: For a vector, its dimension in draws and the label of each element.
        basis, working: For the weights of a formula, its basis and the name of their coordinates.
    """

    name: str
    prior: Precision | Prior
    _: KW_ONLY
    label: str | None = None
    sd: str | None = None
    dim: str | None = None
    elements: tuple[str, ...] = ()
    basis: Basis | None = None
    working: str | None = None

    @property
    def is_known(self) -> bool:
        return isinstance(self.prior, int | float)

    @property
    def support(self) -> tuple[float, float] | None:
        """The ends of its hyperprior, if that has any."""
        return self.prior.hyperprior.support if isinstance(self.prior, Unknown) else None

    @property
    def size(self) -> int:
        return len(self.elements) or 1


class Reported(NamedTuple):
    """One variable of a summary or of draws: `parameters[key]`, raised to `power`."""

    key: str
    power: float
    labels: tuple[str, ...]


def reported(parameters: dict[str, Parameter]) -> dict[str, Reported]:
    """The unknown ones by name, in the order of a summary: a curve's, sds, α and β, the rest."""
    unknown = {key: p for key, p in parameters.items() if not p.is_known}
    found = {p.name: Reported(key, 1.0, (p.label,)) for key, p in unknown.items() if p.label}
    found |= {p.sd: Reported(key, -0.5, (p.sd,)) for key, p in unknown.items() if p.sd}
    rank = {"alpha": 0, "beta": 1}
    for key, p in sorted(unknown.items(), key=lambda item: rank.get(item[1].name, 2)):
        labels = tuple(f"{p.name}[{element}]" for element in p.elements)
        found.setdefault(p.name, Reported(key, 1.0, labels or (p.name,)))
    # Where the user has taken a name such as `sigma` for an unknown, ours gives way.
    theirs = {p.label for p in unknown.values()}
    return {
        name: r._replace(labels=(f"{name} (hyperparameter)",))
        if name in theirs and not parameters[r.key].label
        else r
        for name, r in found.items()
    }
