"""The PyMC side of the toy component."""

from plumbfit.models import register
from tests.toy.spec import Power


def power(theta, data, variance):
    return variance ** theta["exponent"]


register(Power, variance=power)
