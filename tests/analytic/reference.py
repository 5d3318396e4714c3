"""The same answers by plain routes that share no code with plumbfit."""

import mpmath as mp
import numpy as np
from scipy import stats
from scipy.special import logsumexp

import plumbfit as pf


def sixty_digits(phi, y, noise_sd, w0, v0):
    """w_N, V_N and the log evidence from the textbook formulas."""
    with mp.workdps(60):
        phi, y, w0, v0 = (mp.matrix(np.asarray(a).tolist()) for a in (phi, y, w0, v0))
        weights = mp.diag([1 / mp.mpf(float(sd)) ** 2 for sd in noise_sd])
        precision = v0**-1 + phi.T * weights * phi
        scale = mp.diag([1 / mp.sqrt(precision[j, j]) for j in range(precision.rows)])
        unit = scale * precision * scale
        cov = scale * unit**-1 * scale
        mean = cov * (v0**-1 * w0 + phi.T * weights * y)
        residual, shift = y - phi * mean, mean - w0
        error = (residual.T * weights * residual)[0] + (shift.T * v0**-1 * shift)[0]
        log_det = mp.log(mp.det(unit)) - 2 * sum(mp.log(scale[j, j]) for j in range(scale.rows))
        log_det += sum(mp.log(mp.cholesky(v0, tol=0)[j, j]) * 2 for j in range(v0.rows))
        log_det += sum(mp.log(2 * mp.pi * mp.mpf(float(sd)) ** 2) for sd in noise_sd)
        return (
            np.array(mean.tolist(), float)[:, 0],
            np.array(cov.tolist(), float),
            float(-(error + log_det) / 2),
        )


def scipy_logpdf(hyperprior, x):
    match hyperprior:
        case pf.Gamma(shape, rate):
            return stats.gamma.logpdf(x, shape, scale=1 / rate)
        case pf.Exponential(rate):
            return stats.expon.logpdf(x, scale=1 / rate)
        case pf.LogNormal(mu, sigma):
            return stats.lognorm.logpdf(x, sigma, scale=np.exp(mu))
        case pf.HalfNormal(scale):
            return stats.halfnorm.logpdf(x, scale=scale)
        case pf.HalfCauchy(scale):
            return stats.halfcauchy.logpdf(x, scale=scale)
        case pf.HalfStudentT(nu, scale):
            return stats.t.logpdf(x, nu, scale=scale) + np.log(2)
    return -np.log(x) if isinstance(hyperprior, pf.Jeffreys) else 0 * x


def on_precision(hyperprior):
    """The log density of log precision."""
    return lambda u: scipy_logpdf(hyperprior, np.exp(u)) + u


def on_sd(hyperprior):
    return lambda u: scipy_logpdf(hyperprior, np.exp(-u / 2)) - u / 2 - np.log(2)


class BruteForce:
    """A dense, even grid over a = log α and b = log β, with a matrix inverse at every node.

    `precision(α)` is V0⁻¹ and `variance(β)` the rows' noise variances.
    """

    def __init__(self, phi, y, a, b, log_prior, precision, variance, w0=0.0):
        y = y - phi @ (w0 + np.zeros(phi.shape[1]))
        prior = np.array([precision(alpha) for alpha in np.exp(a)])[:, None]
        noise = np.array([variance(beta) + np.zeros(len(y)) for beta in np.exp(b)])
        posterior = prior + np.einsum("ni,bn,nj->bij", phi, 1 / noise, phi)
        self.covs = np.linalg.inv(posterior)
        means = np.einsum("abij,bj->abi", self.covs, (y / noise) @ phi)
        error = ((y - means @ phi.T) ** 2 / noise).sum(-1)
        error += np.einsum("abi,aij,abj->ab", means, prior[:, 0], means)
        log_det = np.linalg.slogdet(posterior)[1] - np.linalg.slogdet(prior)[1]
        log_det += np.log(2 * np.pi * noise).sum(-1)
        self.log_density = log_prior(a[:, None], b) - (error + log_det) / 2
        cell = np.prod([x[1] - x[0] for x in (a, b) if len(x) > 1])
        self.log_evidence = logsumexp(self.log_density) + np.log(cell)
        self.weight = np.exp(self.log_density - logsumexp(self.log_density))
        self.a, self.b, self.means = a, b, means + w0
        self.mean = np.einsum("ab,abi->i", self.weight, self.means)
        spread = self.means - self.mean
        self.cov = np.einsum("ab,abij->ij", self.weight, self.covs)
        self.cov += np.einsum("ab,abi,abj->ij", self.weight, spread, spread)

    def cdf(self, direction, x, noise=0.0):
        sd = np.sqrt(self.covs @ direction @ direction + noise)
        return np.sum(self.weight * stats.norm.cdf(x, self.means @ direction, sd))

    def hyperparameter(self, name):
        """Its mean, its sd and its CDF."""
        from scipy.interpolate import CubicSpline

        x, mass = (self.a, self.weight.sum(1)) if name == "alpha" else (self.b, self.weight.sum(0))
        power = -0.5 if name == "sigma" else 1.0
        mean = mass @ np.exp(power * x)
        integral = CubicSpline(x, mass / (x[1] - x[0])).antiderivative()
        sd = np.sqrt(mass @ (np.exp(power * x) - mean) ** 2)
        return mean, sd, lambda value: abs((power < 0) - integral(np.log(value) / power))
