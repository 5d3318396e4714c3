# %% [markdown]
# # 3. From prior to posterior
#
# A straight line $y = w_0 + w_1 x$ has two weights, so all that we know about it fits in one
# picture. Each point of that *weight space* is a whole line in *data space*. This lesson watches
# both as readings arrive.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import plumbfit as pf

rng = np.random.default_rng(3)
alpha, sigma = 2.0, 0.3
truth = np.array([0.4, -0.7])

x = np.r_[-0.8, 0.5, rng.uniform(-1, 1, 18)]
data = pd.DataFrame({"x": x, "y": truth[0] + truth[1] * x + rng.normal(0, sigma, 20)})

# %% [markdown]
# ## The update
#
# Start from $\mathbf w \sim \mathcal N(0, I/\alpha)$, with noise of known precision
# $\beta = 1/\sigma^2$. Prior and likelihood are both Gaussian in $\mathbf w$, so the posterior is
# too. Its covariance and mean are
#
# $$V_N = (\alpha I + \beta\, \Phi^\top \Phi)^{-1}, \qquad
#   \mathbf w_N = \beta\, V_N \Phi^\top \mathbf y,$$
#
# where row $n$ of $\Phi$ is $\phi_n = (1, x_n)$. Precisions add: each reading puts
# $\beta\, \phi_n \phi_n^\top$ on top of what was known. So it makes no difference whether the
# readings come together or one at a time, with each posterior as the next prior.

# %%
after = {1: pf.fit("y ~ x", data[:1], alpha=alpha, sigma=sigma)}
for n in range(1, 20):
    after[n + 1] = after[n].update(data[n : n + 1])

phi, beta = np.column_stack([np.ones(20), x]), 1 / sigma**2
V_N = np.linalg.inv(alpha * np.eye(2) + beta * phi.T @ phi)
w_N = beta * V_N @ phi.T @ data.y

assert np.allclose(after[20].mean, w_N)
assert np.allclose(after[20].cov, V_N)
after[20]

# %% [markdown]
# ## Point by point
#
# On top is weight space: the contours hold 50, 90 and 99% of the probability, and the cross is the
# truth. Below are twenty lines drawn from the distribution above them.

# %%
stages = [(after[1], "prior"), *((after[n], "posterior") for n in (1, 2, 20))]

figure, axes = plt.subplots(2, 4, figsize=(9.5, 5), sharex="row", sharey="row")
for (fit, group), (top, bottom) in zip(stages, axes.T, strict=True):
    pf.reports.plot_pair(fit, group=group, legend=False, ax=top)
    pf.reports.plot_lines(fit, 20, group, over=(-1, 1), legend=False, ax=bottom)
    top.plot(*truth, "k+", markersize=6, zorder=4)
    top.set(xlim=(-2.3, 2.3), ylim=(-2.3, 2.3), xlabel="intercept $w_0$", ylabel="")
    top.set_title("prior" if group == "prior" else f"N = {fit.n}")
    bottom.set(ylim=(-2.3, 2.3), ylabel="")
axes[0, 0].set_ylabel("slope $w_1$")
axes[1, 0].set_ylabel("y")
plt.show()

# %% [markdown]
# One reading fixes the height of the line at one $x$ and nothing else. The circle is squeezed
# into a ridge, as long as it was before, and the lines pivot about the point. A second reading
# squeezes from another direction. From then on the ellipse shrinks like $1/\sqrt N$, and no
# reading ever widens it.

# %%
half_axes = np.sqrt([np.linalg.eigvalsh(fit.cov) for fit in after.values()])
half_axes = pd.DataFrame(half_axes, pd.Index(after, name="N"), ["short axis, sd", "long axis, sd"])

assert np.isclose(half_axes.loc[1, "long axis, sd"], 1 / np.sqrt(alpha))
assert (half_axes.diff().dropna() <= 0).all(axis=None)
half_axes.loc[[1, 2, 5, 10, 20]].T.round(3)

# %% [markdown]
# ## Two reasons to be unsure of the next reading
#
# Averaging over all the lines gives the distribution of a new reading at $\phi_*$. It is Gaussian,
# with mean $\mathbf w_N \cdot \phi_*$ and variance
#
# $$\underbrace{\sigma^2}_{\text{noise term}} +
#   \underbrace{\phi_*^\top V_N\, \phi_*}_{\text{weight term}}.$$

# %%
new = np.linspace(-3, 3, 61)
predicted = after[20].predict({"x": new})

phi_new = np.column_stack([np.ones_like(new), new])
weight_term = np.sum(phi_new @ V_N * phi_new, axis=1)
assert np.allclose(predicted.curve_sd**2, weight_term)
assert np.allclose(predicted.sd**2, sigma**2 + weight_term)

figure, axes = plt.subplots(2, 2, figsize=(9.5, 5.4), sharex=True, sharey="row")
for n, (top, bottom) in zip((4, 20), axes.T, strict=True):
    pf.reports.plot_curve(after[n], over=(-3, 3), ax=top)
    pf.reports.plot_band_terms(after[n], over=(-3, 3), ax=bottom)
    top.set_title(f"N = {n}", pad=22)
plt.show()

# %% [markdown]
# The weight term is least among the readings and grows away from them. More readings shrink it
# everywhere. The noise term stays: even if we knew the line exactly, the next reading would miss
# it by about $\sigma$.

# %%
early = after[4].predict({"x": new})

assert (predicted.curve_sd < early.curve_sd).all()
assert np.allclose(predicted.noise_sd, early.noise_sd)
assert x.min() < new[predicted.curve_sd.argmin("obs").item()] < x.max()

# %% [markdown]
# All of this was exact. [Lesson 4](04_nuts_against_exact.ipynb) finds the same posterior by
# sampling, which also works for models that have no such formulas.
