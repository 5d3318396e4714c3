# %% [markdown]
# # 10. Converged but wrong
#
# R-hat and ESS ask whether the chains agree with each other. Chains that run the same faulty code
# agree very well. This lesson writes a sampler with a small, common mistake, watches it pass the
# usual checks, and then catches it.

# %%
import arviz as az
import matplotlib.pyplot as plt
import numpy as np

import plumbfit as pf

rng = np.random.default_rng(10)
x = rng.uniform(-0.6, 1.4, 25)
y = 1 + 2 * x + rng.normal(0, 0.5, 25)
phi = np.column_stack([np.ones(25), x])

alpha, shape, rate = 0.1, 2.0, 0.5
fit = pf.fit("y ~ x", {"x": x, "y": y}, alpha=alpha, beta=pf.Gamma(shape, rate))

# %% [markdown]
# ## A Gibbs sampler
#
# With $\mathbf w \sim \mathcal N(0, I/\alpha)$ and $\beta \sim \text{Gamma}(a, b)$, each unknown
# is easy to draw given the other:
#
# $$\mathbf w \mid \beta \sim \mathcal N(\beta A^{-1} \Phi^\top \mathbf y,\ A^{-1}), \qquad
#   A = \alpha I + \beta\, \Phi^\top \Phi,$$
#
# $$\beta \mid \mathbf w \sim \text{Gamma}\left(a + \tfrac N2, \quad
#   b + \tfrac12 \lVert \mathbf y - \Phi \mathbf w \rVert^2\right).$$
#
# A Gibbs sampler takes turns. See whether you can spot the mistake in this one.


# %%
def gaussian_noise(precision):
    """A draw from N(0, precision⁻¹)."""
    lower = np.linalg.cholesky(precision)
    return np.linalg.solve(lower, rng.normal(size=len(precision)))


def gibbs(noise, draws=2000, chains=4, warm_up=100):
    ws, betas = np.empty((chains, warm_up + draws, 2)), np.empty((chains, warm_up + draws))
    for chain in range(chains):
        beta = rng.gamma(shape, 1 / rate)
        for step in range(warm_up + draws):
            A = alpha * np.eye(2) + beta * phi.T @ phi
            w = np.linalg.solve(A, beta * phi.T @ y) + noise(A)
            beta = rng.gamma(shape + len(y) / 2, 1 / (rate + np.sum((y - phi @ w) ** 2) / 2))
            ws[chain, step], betas[chain, step] = w, beta
    return {"w": ws[:, warm_up:], "sigma": betas[:, warm_up:] ** -0.5}


faulty = gibbs(gaussian_noise)

# %% [markdown]
# ## It converges
#
# R-hat is 1.00, there are thousands of effective draws, and the means are close to the values that
# made the data: 1, 2 and 0.5. Most people would stop here.

# %%
summary = az.summary(az.from_dict({"posterior": faulty}), round_to="none")

assert summary["r_hat"].max() < 1.01
assert summary["ess_bulk"].min() > 2000
assert (abs(summary["mean"] - [1, 2, 0.5]) < 4 * summary["sd"]).all()
summary[["mean", "sd", "ess_bulk", "r_hat"]].round(3)

# %% [markdown]
# ## It is wrong
#
# Recovering the true values is a weak test, since even a right posterior misses them by an sd or
# so. The exact posterior is a far sharper one. `verify` takes draws from any sampler, as arrays of
# shape (chain, draw, …).

# %%
verdict = fit.verify(faulty, seed=1)
assert verdict.status == "fail"
verdict

# %% [markdown]
# The means of the weights are right and their spread is wrong, which points to `gaussian_noise`.
# If $A = LL^\top$, then $L^{-1}\mathbf z$ has covariance $(L^\top L)^{-1}$. We wanted
# $(LL^\top)^{-1}$, which takes $L^{-\top}\mathbf z$. A transpose is missing.


# %%
def mended_noise(precision):
    lower = np.linalg.cholesky(precision)
    return np.linalg.solve(lower.T, rng.normal(size=len(precision)))


mended = gibbs(mended_noise)
verdict = fit.verify(mended, seed=1)
assert verdict.status == "pass"
verdict

# %% [markdown]
# A pass comes with its resolution: how small an error these draws would have revealed.
#
# The fault tilts the cloud of draws, which would look fine without the exact contours behind it.
# Running longer is no cure. The mended sampler's error keeps falling, and the faulty one's stops.

# %%
exact_sd, counts = fit.summary()["sd"][:2].to_numpy(), np.array([20, 50, 125, 400, 1000, 2000])

figure, axes = plt.subplots(1, 3, figsize=(10, 3.4))
runs = {"faulty": (faulty, "C3s--"), "mended": (mended, "C1o-")}
errors = {}
for ax, (name, (run, look)) in zip(axes, runs.items(), strict=False):
    pf.reports.plot_pair(fit, draws=run, ax=ax)
    ax.set_title(name, pad=22)
    sds = [run["w"].reshape(-1, n, 2).std(axis=1, ddof=1) for n in counts]
    errors[name] = [np.sqrt(np.mean((sd / exact_sd - 1) ** 2)) for sd in sds]
    axes[2].loglog(counts, errors[name], look, label=name)
axes[1].sharex(axes[0])
axes[1].sharey(axes[0])
axes[2].set(xlabel="draws", ylabel="relative error of the sds")
axes[2].legend()
plt.show()

assert errors["faulty"][-1] > 0.7 * errors["faulty"][-3]  # five times the draws, and no gain
assert errors["mended"][-1] < errors["mended"][0] / 4

# %% [markdown]
# ## Too few draws prove nothing
#
# A short run has so much Monte Carlo error that it could hide a fault. It is never given a pass.

# %%
verdict = fit.verify(gibbs(mended_noise, draws=50), seed=1)
assert verdict.status == "inconclusive"
print(verdict)

# %% [markdown]
# ## A mistake in the model
#
# The sampler can be perfect and the model mistyped. The classic slip is to give a variance where a
# standard deviation is expected. We imitate it with exact draws from the mistaken model, which no
# convergence check could fault. For slips as common as this, the verdict names the cause.

# %%
meant = pf.fit("y ~ x", {"x": x, "y": y}, alpha=alpha, sigma=0.5)
typed = pf.fit("y ~ x", {"x": x, "y": y}, alpha=alpha, sigma=0.5**2)

verdict = meant.verify(typed.draw(1000, seed=1, chains=4), seed=1)
assert verdict.status == "fail"
assert "a variance was given as an sd" in verdict.cause
print("Likely cause:", verdict.cause)

# %% [markdown]
# ## Keep it caught
#
# One line turns the verdict into a test for your own suite. It raises unless the draws pass, and a
# right sampler fails it at most once in a thousand runs.

# %%
pf.testing.assert_matches(fit, gibbs(mended_noise), seed=1).status

# %% [markdown]
# A general-purpose sampler deserves harder problems than a line. Each of these targets has a log
# density, its gradient and an exact answer, and can stand in for `fit` above.

# %%
for name in pf.testing.TARGETS:
    print(f"{name:16}", pf.testing.target(name).description)
