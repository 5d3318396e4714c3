# %% [markdown]
# # 6. Noise that differs from point to point
#
# In $y_n \sim \mathcal N(\mathbf w \cdot \phi_n, \sigma_n^2)$, the noise $\sigma_n$ decides how
# much each point counts and how wide every interval is. This lesson fits one line,
# $y = 1 + 0.5x$, under four kinds of noise.
#
# | what you have | $\sigma_n^2$ | keywords |
# |---|---|---|
# | error bars | $\text{err}_n^2$ | `sigma="err"` |
# | error bars, and real scatter besides | $\text{err}_n^2 + 1/\beta$ | add `errors="scatter"` |
# | a few wild points | $\text{err}_n^2 / \lambda_n$ | add `nu=4` |
# | noise that changes with $x$ | $\exp(2\, \gamma \cdot \psi_n)$ | `log_sigma="x"` |

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import plumbfit as pf

rng = np.random.default_rng(6)


def line(x):
    return 1 + 0.5 * x


def slopes(fits):
    """Each fit's slope, and its distance from the true 0.5 in its own sds."""
    table = pd.DataFrame({name: fit.summary().loc["x"] for name, fit in fits.items()}).T
    return table[["mean", "sd"]].assign(z=(table["mean"] - 0.5) / table["sd"])


def side_by_side(fits):
    _, axes = plt.subplots(1, 2, figsize=(10, 3.5), sharey=True)
    for ax, (name, fit) in zip(axes, fits.items(), strict=True):
        pf.reports.plot_curve(fit, ax=ax)
        ax.plot([0, 10], [line(0), line(10)], "k--", linewidth=1, zorder=4)
        ax.text(0.03, 0.9, name, weight="bold", transform=ax.transAxes)
    plt.show()


# %% [markdown]
# ## Error bars
#
# An error bar is a standard deviation, taken at face value. With
# $\Sigma = \operatorname{diag}(\text{err}_n^2)$ and a flat prior,
#
# $$V_N = (\Phi^\top \Sigma^{-1} \Phi)^{-1}, \qquad
#   \mathbf w_N = V_N \Phi^\top \Sigma^{-1} \mathbf y.$$

# %%
x, err = np.linspace(0, 10, 40), rng.uniform(0.1, 0.6, 40)
clean = pd.DataFrame({"x": x, "y": line(x) + rng.normal(0, err), "err": err})
fit = pf.fit("y ~ x", clean, sigma="err", prior="flat")

phi = np.column_stack([np.ones(40), x])
V_N = np.linalg.inv(phi.T / err**2 @ phi)
assert np.allclose(fit.cov, V_N)
assert np.allclose(fit.mean, V_N @ phi.T @ (clean.y / err**2))
fit.summary().round(3)

# %% [markdown]
# Notice that $V_N$ does not contain $\mathbf y$. If the error bars are too small, the fit will be
# too confident, however badly the points miss the line.
#
# ## Scatter
#
# Suppose that the things measured really do differ from the line, by an sd of 0.8 that the
# instrument's error bars know nothing about. The sign of it is a
# $\chi^2 = \sum_n (\text{residual}_n / \text{err}_n)^2$ far above the number of points, and
# `diagnose` looks for that.

# %%
scattered = clean.assign(y=clean.y + rng.normal(0, 0.8, 40))
fits = {
    "error bars alone": pf.fit("y ~ x", scattered, sigma="err"),
    "error bars and scatter": pf.fit("y ~ x", scattered, sigma="err", errors="scatter"),
}

finding = fits["error bars alone"].diagnose()["chi_square"]
assert finding.status == "warning"
print(f"{finding.headline}.", finding.detail, finding.advice, sep="\n")
side_by_side(fits)

# %% [markdown]
# The dashed line is the truth. On the left, a few points with small bars hold the fit in a narrow
# band. On the right, the model has an unknown extra variance $1/\beta$. It recovers the scatter,
# and the slope's sd grows to what the data can support. In the table, `z` is the slope's distance
# from the truth, in units of its own sd.

# %%
scatter, table = fits["error bars and scatter"].summary().loc["sigma"], slopes(fits)

assert abs(scatter["mean"] - 0.8) < 3 * scatter["sd"]
assert table["sd"].iloc[1] > 2 * table["sd"].iloc[0]
assert abs(table["z"].iloc[1]) < 3
print(f"scatter: {scatter['mean']:.2f} ± {scatter['sd']:.2f}")
table.round(3)

# %% [markdown]
# If instead the bars are all wrong by one unknown factor, use `errors="relative"`.
#
# ## Outliers
#
# A Gaussian finds a point ten error bars away so improbable that it will bend the whole line to
# get nearer. The cure is to doubt each error bar a little: multiply its precision by an unknown
# $\lambda_n \sim \text{Gamma}(\nu/2, \nu/2)$. That makes the noise Student-t, and a wild point is
# explained by a small $\lambda_n$ of its own. There is no closed form, so NUTS does the work.

# %%
wild = [31, 34, 36, 38]
spoilt = clean.copy()
spoilt.loc[wild, "y"] -= 4
fits = {
    "Gaussian": pf.fit("y ~ x", spoilt, sigma="err"),
    "Student-t": pf.fit("y ~ x", spoilt, sigma="err", nu=4, seed=1),
}
side_by_side(fits)

robust, table = fits["Student-t"], slopes(fits)
assert robust.own_draws.attrs["r_hat"] < 1.01
assert robust.own_draws.attrs["divergences"] == 0
assert table["z"]["Gaussian"] < -3 < table["z"]["Student-t"] < 3
table.round(3)

# %% [markdown]
# Nobody deleted a point. The `weight` below is the posterior mean of $\lambda_n$, and it picks out
# the four that we spoilt.

# %%
assert set(robust.outliers().index[:4]) == set(wild)
robust.outliers()[["residual", "z", "weight"]].head(6).round(2)

# %% [markdown]
# ## Noise that changes with x
#
# With no error bars, the noise can have a regression of its own,
# $\log \sigma_n = \gamma \cdot \psi(x_n)$. The log keeps it positive. Here the true noise grows
# twentyfold from one end to the other: $\log \sigma = -2.3 + 0.3x$.


# %%
def fan(n):
    x = rng.uniform(0, 10, n)
    return pd.DataFrame({"x": x, "y": line(x) + rng.normal(0, np.exp(-2.3 + 0.3 * x))})


train, test = fan(150), fan(2000)
fits = {
    "one σ": pf.fit("y ~ x", train),
    "log σ linear in x": pf.fit("y ~ x", train, log_sigma="x", seed=1),
}
side_by_side(fits)

varying = fits["log σ linear in x"]
assert varying.own_draws.attrs["r_hat"] < 1.01
assert varying.own_draws.attrs["divergences"] == 0
assert varying.verify(varying.own_draws, seed=1).status == "pass"
varying.summary().round(3)

# %% [markdown]
# One $\sigma$ is too wide at one end and too narrow at the other. Count the new readings that fall
# inside each 95% band:

# %%
ends = {"x < 2": test[test.x < 2], "x > 8": test[test.x > 8]}
inside = pd.DataFrame(
    {
        end: {name: fit.score(rows).coverage for name, fit in fits.items()}
        for end, rows in ends.items()
    }
)

assert inside.loc["one σ", "x < 2"] > 0.99
assert inside.loc["one σ", "x > 8"] < 0.85
assert inside.loc["log σ linear in x"].between(0.88, 0.995).all()
inside.round(2)

# %% [markdown]
# Which noise model suits your data is a question of model choice, like which formula to use.
# [Lesson 7](07_model_selection.ipynb) has the tools for both.
