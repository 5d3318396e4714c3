"""Values of every parameter but the weights."""

from collections.abc import Mapping

from plumbfit.arrays import Array

# By the keys of `Problem.parameters`, so α and β as well as each component's θ: K values at once,
# as coordinates of shape (K, the parameter's size). A positive number's coordinate is its log.
type Theta = Mapping[str, Array]
