"""The terms of a model, and the map between their weights and the working weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg

from plumbfit.arrays import Array
from plumbfit.design.polynomial import Polynomial

if TYPE_CHECKING:
    from plumbfit.design.formula.side import Side


@dataclass(frozen=True, eq=False)
class Basis:
    """Users see weights w, one for each term. All arithmetic is on working weights v.

    They are related by w = T v, with T upper triangular, and describe the same curve: the working
    design matrix is Φ T. T is the identity unless the formula has a `powers` term, or a
    column far from zero.

    Attributes:
        terms: The names of the weights.
        intercept: The position of the constant column, if there is one.
        side: The side of the formula that gives the terms. None for a design matrix given as it is.
        polynomials: The runs of terms whose working columns are Chebyshev polynomials.
    """

    terms: tuple[str, ...]
    intercept: int | None
    side: "Side | None" = None
    polynomials: tuple[Polynomial, ...] = ()

    def __len__(self) -> int:
        return len(self.terms)

    @cached_property
    def to_named(self) -> Array:
        """T. Row j is the direction in working space along which weight j is read."""
        matrix = np.eye(len(self))
        for polynomial in self.polynomials:
            matrix[polynomial.columns, polynomial.columns] = polynomial.coefficients[1:]
            matrix[0, polynomial.columns] += polynomial.coefficients[0]
        return matrix

    def named(self, v: Array) -> Array:
        """w from v, along the last axis."""
        return v @ self.to_named.T if self.polynomials else v

    def working(self, w: Array) -> Array:
        """v from w, along the last axis."""
        if not self.polynomials:
            return w
        flat = linalg.solve_triangular(self.to_named, w.reshape(-1, len(self)).T)
        return np.asarray(flat.T.reshape(w.shape))

    def named_columns(self, phi: Array) -> Array:
        """Turn a matrix that acts on v into one on w. For Φ, use `Design.design_matrix`."""
        if not self.polynomials:
            return phi
        return np.asarray(linalg.solve_triangular(self.to_named, phi.T, trans="T").T)
