"""A toy component, as plain data: the error bars count to an unknown power."""

from dataclasses import dataclass

from plumbfit.spec import Component, Parameter, Precision


@dataclass(frozen=True, eq=False)
class Power(Component):
    """Each row's noise variance is raised to the power `exponent`, before β divides it."""

    keyword = "Power"

    exponent: Precision

    def parameters(self, design):
        return {"exponent": Parameter("exponent", self.exponent)}

    def describe(self, noise, design):
        size = f"{noise.size}, with the error bars raised to a power p"
        return noise._replace(size=size, variance=noise.variance.replace("errₙ²", "errₙ²ᵖ"))
