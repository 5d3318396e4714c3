# %% [markdown]
# # 5. Hyperpriors: when α and β are unknown
#
# So far we have been told the precision $\alpha$ of the prior and the precision $\beta$ of the
# noise. Usually nobody tells us. The remedy is the same as for the weights: give them priors of
# their own, and let the data speak.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import plumbfit as pf

rng = np.random.default_rng(5)
x = np.linspace(0, 1, 15)
data = pd.DataFrame({"x": x, "y": np.sin(2 * np.pi * x) + rng.normal(0, 0.3, 15)})

hyperpriors = {"alpha": pf.Gamma(2, 1), "beta": pf.Gamma(2, 0.2)}  # shape and rate
fit = pf.fit("y ~ rbf(x, 6)", data, **hyperpriors)
fit.summary().round(2)

# %% [markdown]
# ## The exact surface
#
# For given $\alpha$ and $\beta$ the weights integrate out, which leaves the *evidence*
#
# $$p(\mathbf y \mid \alpha, \beta)
#   = \mathcal N(\mathbf y \mid 0,\ \Phi\Phi^\top\!/\alpha + I/\beta).$$
#
# Multiplied by the hyperpriors, this is the posterior of $\alpha$ and $\beta$. It has only two
# dimensions, so plumbfit integrates it on a grid, and the posterior of $\mathbf w$ is a mixture
# with one Gaussian for each node. NUTS knows none of this: it moves through all nine unknowns at
# once. Its draws land on the same surface.

# %%
draws = fit.sample(seed=1)

assert draws.attrs["r_hat"] < 1.01
assert draws.attrs["divergences"] == 0
assert fit.verify(draws, seed=1).status == "pass"

best = fit.empirical_bayes
figure, ax = plt.subplots(figsize=(5.5, 4))
pf.reports.plot_hyperparameters(fit, draws, ax=ax)
ax.plot(best.alpha, best.beta, "k*", markersize=12, markeredgecolor="white", zorder=5)
plt.show()

# %% [markdown]
# ## Empirical Bayes against full Bayes
#
# The star is *empirical Bayes*: the one $\alpha$ and $\beta$ with the greatest evidence, which are
# then treated as known. We can confirm it from the formula above.

# %%
centres = np.linspace(0, 1, 6)
phi = np.column_stack([np.ones(15), np.exp(-0.5 * ((x[:, None] - centres) / 0.2) ** 2)])


def log_evidence(alpha, beta):
    return stats.multivariate_normal(cov=phi @ phi.T / alpha + np.eye(15) / beta).logpdf(data.y)


assert np.isclose(log_evidence(best.alpha, best.beta), best.log_evidence)
for a, b in [(0.9, 1), (1.1, 1), (1, 0.9), (1, 1.1)]:
    assert log_evidence(a * best.alpha, b * best.beta) < best.log_evidence
print(f"α = {best.alpha:.2f}, β = {best.beta:.1f}, {best.effective:.1f} effective weights of 7")

# %% [markdown]
# The surface is wide, and one point cannot stand for all of it. To see what that costs, make up
# many worlds from the model itself, fit each with both methods, and count how often a 95% band
# holds new readings.


# %%
def coverage(n):
    alpha, beta = rng.gamma(2, 1 / 1), rng.gamma(2, 1 / 0.2)  # NumPy takes 1 / rate
    phi = rng.normal(size=(n + 100, 5))
    y = phi @ rng.normal(0, alpha**-0.5, 5) + rng.normal(0, beta**-0.5, n + 100)
    full = pf.fit(phi[:n], y[:n], **hyperpriors)
    methods = {"full Bayes": full, "empirical Bayes": full.empirical_bayes}
    return {name: method.score(phi[n:], y[n:]).coverage for name, method in methods.items()}


few, many = (pd.DataFrame([coverage(n) for _ in range(80)]) for n in (8, 100))

for worlds in (few, many):
    assert abs(worlds["full Bayes"].mean() - 0.95) < 4 * worlds["full Bayes"].sem()
assert few["empirical Bayes"].mean() < 0.92
assert abs(many["empirical Bayes"].mean() - 0.95) < 0.02
pd.DataFrame({"8 rows": few.mean(), "100 rows": many.mean()}).round(3)

# %% [markdown]
# With eight rows for five weights, empirical Bayes is too sure of itself. Full Bayes keeps its
# promise, as it must when the worlds come from its own prior. With a hundred rows the noise is
# pinned down, and the two agree.
#
# ## One α for each weight
#
# A shared $\alpha$ shrinks every weight alike. *Automatic relevance determination* gives each its
# own, $w_j \sim \mathcal N(0, 1/\alpha_j)$, so that a useless predictor can be switched off by a
# large $\alpha_j$ while a useful one is left alone. Here only three of twenty predictors matter,
# and there are just 25 rows.
#
# No grid can cover twenty precisions. This fit is summarised from NUTS draws, and says so.

# %%
truth = pd.Series(0.0, [f"x{j}" for j in range(1, 21)])
truth[["x3", "x8", "x15"]] = 2.0, -1.5, 1.0
table = pd.DataFrame(rng.normal(size=(25, 20)), columns=truth.index)
table["y"] = table @ truth + rng.normal(0, 0.5, 25)

shared = pf.fit("y ~ .", table, prior="shrink")
ard = pf.fit("y ~ .", table, prior="ard", seed=1)

assert ard.own_draws.attrs["r_hat"] < 1.01
assert ard.own_draws.attrs["divergences"] == 0
assert set(ard.relevance().index[:3]) == {"x3", "x8", "x15"}
ard.relevance().head(6).round(3)

# %%
figure, ax = plt.subplots(figsize=(8.5, 3.2))
at, errors = np.arange(20), {}
for label, one, shift, look in [("one α", shared, -0.15, "C0o"), ("ARD", ard, 0.15, "C1s")]:
    w = one.summary().loc[truth.index]
    reach = [w["mean"] - w["lower"], w["upper"] - w["mean"]]
    ax.errorbar(at + shift, w["mean"], reach, fmt=look, markersize=3, label=label)
    errors[label] = np.sqrt(np.mean((w["mean"] - truth) ** 2))
ax.hlines(truth, at - 0.4, at + 0.4, "k", linewidth=1, label="truth")
ax.set_xticks(at, truth.index)
ax.set_ylabel("weight, with its 95% interval")
ax.legend(ncols=3, loc="upper right")
plt.show()

assert errors["ARD"] < errors["one α"]
print("RMS error of the weights:", ", ".join(f"{k} {v:.3f}" for k, v in errors.items()))

# %% [markdown]
# One $\alpha$ is a compromise: it shrinks the three large weights too much, and the other seventeen
# too little. ARD need not choose. It helps when few predictors matter; when many matter a little,
# the shared $\alpha$ is the better description.
