# %% [markdown]
# # 4. NUTS against the exact posterior
#
# A sampler returns draws, and nothing in the draws says whether they are right. Here we know the
# answer, $\mathcal N(\mathbf w_N, V_N)$, so we can watch the No-U-Turn Sampler find it and measure
# how close it gets.

# %%
import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm

import plumbfit as pf

rng = np.random.default_rng(4)
alpha, beta = 0.005, 11.1

x = rng.uniform(0, 1, 30)
y = np.sin(2 * np.pi * x) + rng.normal(0, beta**-0.5, 30)
fit = pf.fit("y ~ powers(x, 3)", {"x": x, "y": y}, alpha=alpha, beta=beta)

# %% [markdown]
# ## The model, written out
#
# $$\mathbf w \sim \mathcal N(0, I/\alpha), \qquad
#   y_n \sim \mathcal N(\mathbf w \cdot \phi_n, 1/\beta)$$
#
# Each statement is one line of PyMC, whose `sigma` is a standard deviation.

# %%
phi = np.vander(x, 4, increasing=True)

with pm.Model(coords={"term": fit.terms}) as by_hand:
    w = pm.Normal("w", mu=0, sigma=alpha**-0.5, dims="term")
    pm.Normal("y", mu=phi @ w, sigma=beta**-0.5, observed=y)

    draws = pm.sample(10_000, tune=1000, chains=4, nuts_sampler="nutpie", random_seed=1, quiet=True)

assert az.rhat(draws)["w"].max() < 1.01
assert not draws.sample_stats["diverging"].any()

# %% [markdown]
# ## How close is close enough?
#
# The mean of the draws will not equal $\mathbf w_N$. Successive draws are correlated. The number
# of independent ones that they are worth is their *effective sample size*, ESS. The error to expect
# in a mean is its Monte Carlo standard error,
#
# $$\text{MCSE} = \frac{\text{sd}}{\sqrt{\text{ESS}}},$$
#
# and a right sampler is seldom off by more than two or three of those.

# %%
sampled = draws.posterior["w"]
table = pd.DataFrame(
    {
        "w_N": fit.mean,
        "mean of draws": sampled.mean(["chain", "draw"]),
        "ESS": az.ess(draws, method="mean")["w"],
        "MCSE": az.mcse(draws)["w"],
    },
    index=fit.terms,
)
table["error / MCSE"] = (table["mean of draws"] - table["w_N"]) / table["MCSE"]

assert (table["error / MCSE"].abs() < 4).all()
table.round(3)

# %% [markdown]
# The draws must also have the right spread and correlations, which is to say $V_N$. The figure
# shows both matrices divided by the exact sds. `verify` then tests means, spreads, tails and
# predictive bands, each against its own Monte Carlo error.

# %%
pf.reports.plot_covariance(fit, draws)

# %%
verdict = fit.verify(draws, seed=1)
assert verdict.status == "pass"
verdict

# %% [markdown]
# ## Textbook form and fast form
#
# On $[0, 1]$, $x^2$ and $x^3$ look alike, so their weights can trade against each other. The
# posterior is a thin ridge. NUTS must take steps small enough for its width, and very many of them
# to travel its length.
#
# What we wrote by hand is the *textbook form*, and `fit.model("textbook")` builds it for any fit.
# `fit.sample()` runs the *fast form*: the same density in new coordinates $\mathbf e$, with
# $\mathbf w = \mathbf m + L \mathbf e$ chosen to make the ridge round. It still adds up prior,
# likelihood and Jacobian, so a poor $\mathbf m$ or $L$ would slow it down without changing its
# answer. It also works from a summary of the rows, so its cost does not grow with $N$.

# %%
point = {"w": fit.mean.to_numpy() + 0.1}
assert np.isclose(by_hand.compile_logp()(point), fit.model("textbook").compile_logp()(point))

runs = {"textbook": draws, "fast": fit.sample(10_000, seed=1)}
assert runs["fast"].attrs["r_hat"] < 1.01
assert fit.verify(runs["fast"], seed=1).status == "pass"

cost = pd.DataFrame(
    {
        form: {
            "ESS": az.ess(run, method="mean")["w"].min().item(),
            "gradients": run.sample_stats["n_steps"].sum().item(),
        }
        for form, run in runs.items()
    }
).T
cost["gradients per effective draw"] = cost["gradients"] / cost["ESS"]

assert cost.iloc[0, -1] > 20 * cost.iloc[1, -1]
assert cost["ESS"]["textbook"] < 40_000 < cost["ESS"]["fast"]
cost.round().astype(int)

# %% [markdown]
# The fast form's ESS even exceeds its 40,000 draws. On a round target NUTS tends to jump to the far
# side, so successive errors partly cancel.

# %%
figure, axes = plt.subplots(1, 3, figsize=(9.5, 3), width_ratios=[1.2, 1, 1])
pf.reports.plot_pair(fit, *fit.terms[2:], draws, ax=axes[0])
for ax, (form, run) in zip(axes[1:], runs.items(), strict=True):
    ax.plot(run.posterior["w"][0, :150, 3], "C1", linewidth=1)
    ax.set(title=f"{form} form", xlabel="draw", ylabel="weight of x^3")
axes[2].sharey(axes[1])
plt.show()

# %% [markdown]
# ## The error falls as $1/\sqrt{\text{ESS}}$
#
# Cut each long run into pieces of one length, and take the mean of each piece. The RMS distance of
# those means from $\mathbf w_N$, in posterior sds, should be $1/\sqrt{\text{ESS}}$ of a piece.

# %%
sd, lengths = np.sqrt(np.diag(fit.cov)), np.array([100, 200, 400, 1000, 2000])

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), sharey=True)
for (form, run), marker in zip(runs.items(), ("C1o--", "C3s--"), strict=True):
    z = ((run.posterior["w"] - fit.mean) / sd).to_numpy()
    error = np.array([np.sqrt(np.mean(z.reshape(-1, n, 4).mean(axis=1) ** 2)) for n in lengths])
    pieces = z[..., 0].size / lengths
    ess = az.ess(run, method="mean")["w"].mean().item() / pieces
    left.loglog(lengths, error, marker, label=f"{form} form")
    right.loglog(ess, error, marker)
    # An RMS of so many pieces has a relative error of about 1/√(2 pieces); the ESS adds 5%.
    assert (abs(np.log(error * np.sqrt(ess))) < 4 * np.sqrt(1 / (2 * pieces) + 0.05**2)).all()
span = np.array(right.get_xlim())
right.loglog(span, span**-0.5, "C0", zorder=1, label=r"$1/\sqrt{\mathrm{ESS}}$")
left.set(xlabel="draws", ylabel="RMS error of a mean, in sds")
right.set(xlabel="effective draws")
left.set_xticks(lengths, lengths)
left.set_yticks([0.02, 0.05, 0.1, 0.2], [0.02, 0.05, 0.1, 0.2])
for ax in (left, right):
    ax.minorticks_off()
left.legend()
right.legend()
plt.show()

# %% [markdown]
# Counted in draws, the two forms differ. Counted in effective draws, they follow one line, less
# tidily at the right, where each point rests on only twenty pieces. Each further digit costs a
# hundred times the work, which is a good reason to use the exact posterior when there is one.
# [Lesson 10](10_converged_but_wrong.ipynb) shows a sampler whose error stops falling.
