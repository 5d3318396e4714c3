"""Posteriors under any covariance, by dense matrices on an even grid. It shares no code."""

from itertools import product

import numpy as np
from scipy import stats
from scipy.special import logsumexp


class Dense:
    """y ~ N(Φ w, Σ(θ)) and w ~ N(0, sd² I), at every combination of the `axes`.

    `model(*θ)` gives Σ and the log prior density of θ. It may cover new points after the rows.
    """

    def __init__(self, phi, y, sd, axes, model):
        self.y, self.n = y, len(y)
        self.theta = np.array(list(product(*axes)))
        self.noise, log_prior = map(np.array, zip(*(model(*x) for x in self.theta), strict=True))
        self.total = self.noise + sd**2 * phi @ phi.T
        self.precision = np.linalg.inv(self.total[:, : self.n, : self.n])
        self.solved = self.precision @ y
        log_det = np.linalg.slogdet(2 * np.pi * self.total[:, : self.n, : self.n])[1]
        volume = np.prod([axis[1] - axis[0] for axis in axes])
        log_p = log_prior - (log_det + self.solved @ y) / 2 + np.log(volume)
        self.log_evidence = logsumexp(log_p)
        self.log_weight = log_p - self.log_evidence
        self.weight = np.exp(self.log_weight)
        cross = sd**2 * phi[: self.n].T
        self.w = self.given_y(cross, np.full(phi.shape[1], sd**2))

    def given_y(self, cross, variance):
        """Each node's mean and variance of quantities with this covariance with y."""
        lower = np.linalg.cholesky(self.total[:, : self.n, : self.n])
        explained = np.sum(np.linalg.solve(lower, cross.mT) ** 2, axis=1)
        return np.matvec(cross, self.solved), variance - explained

    @property
    def readings(self):
        new = self.total[:, self.n :]
        return self.given_y(new[..., : self.n], np.linalg.diagonal(new[..., self.n :]))

    @property
    def leave_one_out(self):
        diagonal = np.linalg.diagonal(self.precision)
        each = stats.norm.logpdf(self.solved / diagonal, 0, diagonal**-0.5)
        return -logsumexp(self.log_weight[:, None] - each, axis=0)

    def moments(self, means, variances=0.0):
        mean = self.weight @ means
        return mean, np.sqrt(self.weight @ ((means - mean) ** 2 + variances))

    def cdf(self, x, means, variances):
        return self.weight @ stats.norm.cdf(x, means, np.sqrt(variances))


def assert_moments(table, expected, tolerance):
    mean, sd = expected
    found = np.array([np.asarray(table["mean"]), np.asarray(table["sd"])])
    np.testing.assert_allclose((found - [mean, sd]) / sd, 0, atol=tolerance)
