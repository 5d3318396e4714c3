# %% [markdown]
# # 2. Least squares, maximum likelihood and MAP
#
# Three ways to pick one curve turn out to be the same calculation. This lesson shows how that
# calculation over-fits, how a prior stops it, and what to do when some points are better than
# others. The example, ten noisy points on a sine wave, follows chapter 1 of Bishop's
# *Pattern Recognition and Machine Learning*.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import plumbfit as pf

rng = np.random.default_rng(2)
noise = 0.3


def measure(x):
    return pd.DataFrame({"x": x, "y": np.sin(2 * np.pi * x) + rng.normal(0, noise, len(x))})


train, test = measure(np.linspace(0, 1, 10)), measure(rng.uniform(0, 1, 1000))

# %% [markdown]
# ## Least squares is maximum likelihood
#
# Least squares minimises $E(\mathbf w) = \frac12 \sum_n (y_n - \mathbf w \cdot \phi_n)^2$. If the
# noise is Gaussian with precision $\beta = 1/\sigma^2$, the log likelihood is
#
# $$\log p(\mathbf y \mid \mathbf w, \beta)
#   = -\beta E(\mathbf w) + \frac N2 \log \frac{\beta}{2\pi}.$$
#
# So the weights with the least error are also the likeliest, whatever $\beta$ is. The likeliest
# $1/\beta$ is then the mean squared residual. `fit.ml` holds both, and ignores the prior.

# %%
cubic = pf.fit("y ~ powers(x, 3)", train).ml

phi = np.vander(train.x, 4, increasing=True)
w = np.linalg.lstsq(phi, train.y)[0]
assert np.allclose(cubic.w, w)
assert np.isclose(1 / cubic.beta, np.mean((train.y - phi @ w) ** 2))
cubic

# %% [markdown]
# ## Over-fitting
#
# Every extra power of $x$ lets the curve pass closer to the points. At degree 9 there are ten
# weights for ten points, and it passes through all of them, noise included.

# %%
grid = pd.DataFrame({"x": np.linspace(0, 1, 200)})


def draw_curve(ax, estimate, title):
    ax.plot(grid.x, np.sin(2 * np.pi * grid.x), "C4--", label="truth")
    ax.plot(grid.x, estimate.predict(grid)["mean"], "C0", label="fit")
    ax.plot(train.x, train.y, "ko", label="data")
    ax.set(title=title, xlabel="x")


figure, axes = plt.subplots(1, 3, figsize=(8.5, 2.9), sharey=True)
for ax, degree in zip(axes, (1, 3, 9), strict=True):
    draw_curve(ax, pf.fit(f"y ~ powers(x, {degree})", train).ml, f"degree {degree}")
axes[0].set_ylabel("y")
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)
plt.show()

# %% [markdown]
# The training error cannot see the problem, since it only ever falls. Points that the fit has not
# seen can.

# %%
sizes = pf.sweep("y ~ powers(x, {})", range(10), train, test=test)
errors = sizes[["ml_train_rms", "ml_test_rms"]].rename_axis("degree")

assert errors.ml_train_rms.is_monotonic_decreasing
assert errors.ml_train_rms[9] < 1e-6
assert errors.ml_test_rms[9] > errors.ml_test_rms[3]
errors.T.round(2)

# %% [markdown]
# ## A prior is a penalty
#
# To swing through every point, the degree-9 curve needs huge weights that nearly cancel. The prior
# $\mathbf w \sim \mathcal N(0, I/\alpha)$ says that such weights are unlikely. Up to a constant,
#
# $$-\log p(\mathbf w \mid \mathbf y)
#   = \beta \left[ E(\mathbf w) + \frac\lambda2 \lVert \mathbf w \rVert^2 \right],
#   \qquad \lambda = \frac\alpha\beta.$$
#
# The most probable weights, the MAP estimate, are therefore those of ridge regression:
# $\mathbf w = (\lambda I + \Phi^\top \Phi)^{-1} \Phi^\top \mathbf y$. Only the ratio matters. A
# firmer prior and noisier data pull the curve in the same way.

# %%
alpha, beta = 0.005, 1 / noise**2
ninth = pf.fit("y ~ powers(x, 9)", train, alpha=alpha, beta=beta)
scaled = pf.fit("y ~ powers(x, 9)", train, alpha=100 * alpha, beta=100 * beta)

phi = np.vander(train.x, 10, increasing=True)
ridge = np.linalg.solve(alpha / beta * np.eye(10) + phi.T @ phi, phi.T @ train.y)
assert np.allclose(ninth.map.w, ridge)
assert np.allclose(scaled.map.w, ridge)
assert abs(ninth.ml.w).max() > 100 * abs(ninth.map.w).max()

weights = {"least squares": ninth.ml.w, "MAP": ninth.map.w}
pd.DataFrame(weights, index=pd.RangeIndex(10, name="power of x")).T.round(1)

# %% [markdown]
# With too small a $\lambda$ the wiggles return, and with too large a one the curve goes flat.

# %%
lambdas = np.geomspace(1e-14, 1e2, 65)
curve = pf.validation_curve("y ~ powers(x, 9)", train, lambdas, test=test)

figure, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.1))
draw_curve(left, ninth.map, f"degree 9, λ = {ninth.map.penalty:.2g}")
left.set_ylabel("y")
left.legend()
right.semilogx(lambdas, curve.test_rms, "k", label="test")
right.semilogx(lambdas, curve.train_rms, "C4:", label="training")
right.axvline(ninth.map.penalty, color="C0", linewidth=1, label="this λ")
right.set(xlabel="λ = α/β", ylabel="RMS error", ylim=(0, None))
right.legend(loc="lower right")
plt.show()

assert ninth.map.score(test).rms < min(curve.test_rms.iloc[[0, -1]])

# %% [markdown]
# ## Weighting by precision
#
# If point $n$ has its own noise $\sigma_n$, the same likelihood gives
#
# $$E(\mathbf w) = \frac12 \sum_n \frac{(y_n - \mathbf w \cdot \phi_n)^2}{\sigma_n^2}.$$
#
# A point counts in proportion to its precision $1/\sigma_n^2$: one with an error bar ten times
# smaller is worth a hundred of the others. To see what that gains, repeat an experiment in which
# half of the readings come from a good instrument and half from a poor one.

# %%
x, err = np.linspace(0, 1, 12), np.tile([0.05, 0.5], 6)
slopes = []
for _ in range(300):
    data = {"x": x, "y": 1 + 2 * x + rng.normal(0, err), "err": err}
    plain = pf.fit("y ~ x", data, prior="flat", sigma=1.0)
    weighted = pf.fit("y ~ x", data, prior="flat", sigma="err")
    slopes.append({"unweighted": plain.ml.w[1].item(), "weighted": weighted.ml.w[1].item()})
slopes = pd.DataFrame(slopes)
promised = weighted.summary().loc["x", "sd"]

assert (abs(slopes.mean() - 2) < 4 * slopes.sem()).all()
assert slopes.weighted.std() < slopes.unweighted.std() / 3
assert abs(slopes.weighted.std() / promised - 1) < 4 / np.sqrt(2 * len(slopes))
print(f"The weighted fit reports an sd of {promised:.3f} for its slope.")
slopes.agg(["mean", "std"]).round(3)

# %% [markdown]
# Both slopes are right on average. The weighted one is about five times steadier, and it scatters
# by as much as the fit says it will.
#
# That last number came from the posterior's width, which a single best curve throws away.
# [Lesson 3](03_prior_to_posterior.ipynb) keeps it.
