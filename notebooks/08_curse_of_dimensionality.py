# %% [markdown]
# # 8. The curse of dimensionality
#
# Methods that work well with one or two inputs can fail completely with ten, because there is so
# much more room for the data to be absent from. This lesson meets the problem twice, and then
# sees how far a prior gets round it.

# %%
import math
from itertools import combinations_with_replacement

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap

import plumbfit as pf

rng = np.random.default_rng(8)

# %% [markdown]
# ## A classifier that votes in cells
#
# Cut each of $D$ inputs into four bins. That makes $4^D$ cells. To classify a new point, find its
# cell and let the training points there vote; if the cell is empty or tied, toss a coin.
#
# Our points fill the cube $[-1, 1]^D$, and their class is $\pm 1$ by which side of a plane they
# are on. Only the first two inputs matter, so the problem gets no harder as $D$ grows.

# %%
BINS, N = 4, 300


def points(n, dimensions):
    x = rng.uniform(-1, 1, (n, dimensions))
    return x, np.sign(x[:, 0] + 0.5 * x[:, 1])


def cell(x):
    return np.ravel_multi_index(((x.T + 1) / 2 * BINS).astype(int), [BINS] * x.shape[1])


def votes(x, label):
    return np.bincount(cell(x), weights=label, minlength=BINS ** x.shape[1])


x, label = points(N, 2)
edges = np.linspace(-1, 1, BINS + 1)
colours = ListedColormap(["#F3DCE9", "white", "#D3E6F1"])

figure, ax = plt.subplots(figsize=(4, 3.9))
winners = np.sign(votes(x, label)).reshape(BINS, BINS).T
ax.pcolormesh(edges, edges, winners, cmap=colours, vmin=-1, vmax=1, edgecolor="white")
ax.plot(*x[label < 0].T, "C3^", *x[label > 0].T, "C0o", markersize=3)
ax.set(xlabel="$x_1$", ylabel="$x_2$", xticks=edges, yticks=edges, aspect="equal")
ax.set_title("D = 2: each cell takes the colour of its majority")
plt.show()

# %% [markdown]
# With 16 cells, each has plenty of voters. But a given cell is missed by all $N$ points with
# probability
#
# $$(1 - 4^{-D})^N,$$
#
# which goes to one very fast. For comparison, we also fit a plane to the labels and classify by
# its sign. That needs only $D + 1$ weights.


# %%
def trial(dimensions):
    (x, label), (new, truth) = points(N, dimensions), points(4000, dimensions)
    tally = votes(x, label)[cell(new)]
    by_cells = np.where(tally == 0, rng.choice([-1, 1], len(new)), np.sign(tally))
    plane = pf.fit(np.column_stack([np.ones(N), x]), label).mean.to_numpy()
    return {
        "cells": BINS**dimensions,
        "empty": 1 - len(np.unique(cell(x))) / BINS**dimensions,
        "voting": np.mean(by_cells == truth),
        "plane": np.mean(np.sign(plane[0] + new @ plane[1:]) == truth),
    }


dimensions = pd.RangeIndex(2, 11, name="D")
found = pd.DataFrame([trial(d) for d in dimensions], dimensions)
expected = (1 - 1 / found["cells"]) ** N

figure, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.1))
left.plot(expected, "C4", label="$(1 - 4^{-D})^N$")
left.plot(found["empty"], "ko", label="counted")
left.set(xlabel="inputs, D", ylabel="share of cells that are empty")
left.legend()
right.plot(found["plane"], "C0o-", label="a fitted plane")
right.plot(found["voting"], "C3s--", label="voting in cells")
right.axhline(0.5, color="C4", linestyle=":", label="a coin")
right.set(xlabel="inputs, D", ylabel="accuracy on new points")
right.legend(loc="center right")
plt.show()

assert (abs(found["empty"] - expected) <= 4 * np.sqrt(expected / found["cells"]) + 1e-6).all()
assert found["voting"][2] > 0.85
assert found["voting"].loc[6:].max() < 0.56
assert found["plane"].min() > 0.9

# %% [markdown]
# By six inputs the voters are hardly better than the coin. They assume nothing about how one
# cell relates to the next, so they need data in every cell. The plane assumes a lot, and here it
# is right.
#
# ## A polynomial basis grows too
#
# Between those extremes lies a polynomial of degree $M$. With every product of inputs it has
#
# $$\binom{D + M}{M}$$
#
# weights. That grows like $D^M$: slower than $4^D$, but soon more than we have rows.


# %%
def monomials(x, degree):
    """The column of every product of up to `degree` inputs, and the order of each."""
    inputs = range(x.shape[1])
    terms = [t for k in range(degree + 1) for t in combinations_with_replacement(inputs, k)]
    columns = [x[:, list(term)].prod(axis=1) for term in terms]
    return np.column_stack(columns), np.array([len(term) for term in terms])


assert monomials(np.ones((1, 10)), 3)[0].size == math.comb(10 + 3, 3)
pd.DataFrame(
    {f"D = {d}": {f"M = {m}": math.comb(d + m, m) for m in (1, 2, 3, 5)} for d in (1, 3, 10, 100)}
)

# %% [markdown]
# ## What a prior buys
#
# Fit a full cubic to 100 rows of a smooth function, as the number of inputs grows. Again only the
# first two matter, and the models are not told so.
#
# - **Least squares** treats every cubic as equally plausible. It has no unique answer once the
#   weights outnumber the rows, which happens at $D = 7$.
# - **One α** says that the weights are small, and learns how small.
# - **A graded prior** says that each further order matters less: a term of order $k$ has a prior
#   sd proportional to $4^{-k}$. Scaling the columns does that, and α is still learnt.


# %%
def errors(dimensions, rows=100, noise=0.3):
    x = rng.uniform(-1, 1, (rows + 500, dimensions))
    curve = np.sin(1.5 * x[:, 0]) + x[:, 1] + 0.5 * x[:, 0] * x[:, 1]
    y = curve[:rows] + rng.normal(0, noise, rows)
    phi, order = monomials(x, 3)
    graded, unknown = phi / 4.0**order, pf.Gamma(1, 0.01)

    predictions = {"the mean of y": y.mean()}
    for name, columns in {"one α": phi, "graded prior": graded}.items():
        fit = pf.fit(columns[:rows], y, alpha=unknown, sigma=noise)
        predictions[name] = columns[rows:] @ fit.mean.to_numpy()
    if len(order) <= rows:
        predictions["least squares"] = phi[rows:] @ pf.fit(phi[:rows], y).ml.w.to_numpy()
    return {name: np.sqrt(np.mean((p - curve[rows:]) ** 2)) for name, p in predictions.items()}


rms = pd.DataFrame([pd.DataFrame([errors(d) for _ in range(5)]).mean() for d in dimensions])
rms.index = dimensions

figure, ax = plt.subplots(figsize=(6, 3.6))
looks = {"least squares": "k^-", "one α": "C3s--", "graded prior": "C0o-", "the mean of y": "C4:"}
for name, look in looks.items():
    ax.plot(rms[name], look, label=name)
ax.set_xticks(dimensions, [f"{d}\n{math.comb(d + 3, 3)}" for d in dimensions])
ax.set(xlabel="inputs (above) and weights (below)", ylabel="RMS error of the curve", ylim=(0, None))
figure.legend(loc="outside upper center", ncols=4)
plt.show()

assert rms["least squares"][6] > 2 * rms["one α"][6]
assert rms["graded prior"][10] < rms["one α"][10] < rms["the mean of y"][10] / 2
rms[list(looks)].T.round(2)

# %% [markdown]
# With 84 weights, least squares is about as bad as ignoring the inputs. With 286 weights and the
# same 100 rows, either prior still recovers most of the curve, and the graded one does better.
#
# The prior has not lifted the curse. It has made a bet that the function is smooth, and a function
# made of third-order products would lose it. In many dimensions some such bet is unavoidable. A
# prior states it openly, and [lesson 7](07_model_selection.ipynb) shows how to test it.
