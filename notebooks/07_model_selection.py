# %% [markdown]
# # 7. Model selection
#
# A bigger model always fits the training rows better, so those rows cannot choose between models.
# This lesson chooses the degree of a polynomial in four ways. The truth is a cubic.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import plumbfit as pf

rng = np.random.default_rng(7)
noise = 0.3


def measure(n):
    x = rng.uniform(-1, 1, n)
    return pd.DataFrame({"x": x, "y": 0.5 - 2 * x + 3 * x**3 + rng.normal(0, noise, n)})


data, degrees = measure(60), pd.RangeIndex(9, name="degree")

# %% [markdown]
# ## Training, validation and test rows
#
# Fit on one part, choose on a second, and report the error of your choice on a third.

# %%
train, validation, test = pf.split(data, validation=0.25, test=0.25, seed=1)
trained = [pf.fit(f"y ~ powers(x, {degree})", train) for degree in degrees]

parts = {"training": train, "validation": validation}
rms = pd.DataFrame({k: [fit.score(rows).rms for fit in trained] for k, rows in parts.items()})
chosen = rms["validation"].idxmin()

assert rms["training"].is_monotonic_decreasing
assert chosen >= 3
print(f"Validation chooses degree {chosen}.", trained[chosen].score(test))
rms.set_axis(degrees).T.round(3)

# %% [markdown]
# ## Over-fitting the validation set
#
# Why a third part? Because choosing is fitting too. Offer the validation rows enough candidates,
# and one will suit their noise by luck.
#
# Below, each candidate is the right cubic plus three columns of random numbers, so none is really
# better than another. We keep the best of the first $K$ on 15 validation rows, and then try it on
# fresh ones. The curves are averages over 30 such experiments.


# %%
def search(candidates=64):
    rows, scores = measure(30 + 15 + 300), []
    for _ in range(candidates):
        phi = np.column_stack([np.vander(rows.x, 4), rng.normal(size=(len(rows), 3))])
        w = pf.fit(phi[:30], rows.y[:30], prior="flat", sigma=noise).mean.to_numpy()
        squares = (rows.y.to_numpy() - phi @ w) ** 2
        scores.append([squares[30:45].mean(), squares[45:].mean()])
    scores = np.array(scores)
    return [scores[scores[:k, 0].argmin()] for k in tried]


tried = 2 ** np.arange(7)
on_validation, on_fresh = np.sqrt(np.mean([search() for _ in range(30)], axis=0)).T

figure, ax = plt.subplots()
ax.semilogx(tried, on_fresh, "ko-", label="on fresh rows")
ax.semilogx(tried, on_validation, "C3s--", label="on the validation rows that chose it")
ax.axhline(noise, color="C4", linestyle=":", label="the noise, which no model can beat")
ax.set_xticks(tried, tried)
ax.minorticks_off()
ax.set(xlabel="candidates tried, K", ylabel="RMS error of the winner")
ax.legend(loc="lower left")
plt.show()

assert on_validation[-1] < 0.9 * on_validation[0]
assert on_fresh[-1] > 1.1 * on_validation[-1]
assert on_fresh.min() > noise

# %% [markdown]
# The longer we search, the better the winner looks, and it is no better. A score that was used to
# choose is not an estimate of future error. That holds for the scores below as well.
#
# ## S-fold and leave-one-out
#
# The split kept half of the rows from the fit, and let a mere 15 decide. Cross-validation cuts
# the rows into $S$ folds and predicts each from the others, so every row does both jobs. With
# $S = N$ it is leave-one-out:
#
# $$\text{elpd} = \sum_n \log p(y_n \mid \text{all rows but } n).$$
#
# The log density rewards an honest width as well as a good mean, and higher is better. plumbfit
# gets all $N$ terms from one fit. Here they are against $N$ refits:

# %%
model = {"alpha": 0.1, "sigma": noise}
cubic = pf.fit("y ~ powers(x, 3)", data, **model)

refits = [
    pf.fit("y ~ powers(x, 3)", data.drop(n), **model).score(data.loc[[n]]).elpd for n in data.index
]
assert np.allclose(cubic.loo().elpd_i, refits)
cubic.loo()

# %% [markdown]
# ## Evidence
#
# The evidence holds nothing out. It is the probability that the model gave to the data before it
# saw them:
#
# $$p(\mathbf y) = \int p(\mathbf y \mid \mathbf w)\, p(\mathbf w)\, d\mathbf w
#   = \mathcal N(\mathbf y \mid 0,\ \Phi\Phi^\top\!/\alpha + \sigma^2 I).$$
#
# A flexible model spreads its probability over many possible data sets, and has less left for the
# one that occurred. So size is penalised without any penalty being added.

# %%
phi = np.vander(data.x, 4)
prior_predictive = stats.multivariate_normal(cov=phi @ phi.T / 0.1 + noise**2 * np.eye(60))
assert np.isclose(cubic.log_evidence, prior_predictive.logpdf(data.y))

# %% [markdown]
# ## All together
#
# Now with all 60 rows, the default prior and unknown noise. That prior is vague on purpose, so
# `compare` takes the evidence under one made for comparing: Zellner and Siow's, which learns its
# own scale.

# %%
fits = {degree: pf.fit(f"y ~ powers(x, {degree})", data) for degree in degrees}
table = pf.compare(fits).sort_index().rename_axis("degree")

figure, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.2), sharex=True)
for seed in range(5):
    five_fold = [fits[degree].kfold(5, seed=seed).elpd for degree in degrees]
    (shuffled,) = left.plot(degrees, five_fold, "C4", linewidth=0.7)
(exact,) = left.plot(table["elpd"], "C0o-")
left.legend([exact, shuffled], ["leave-one-out", "5-fold, five shuffles"], loc="lower right")
left.set(xlabel="degree", ylabel="elpd")
right.plot(table["log_evidence"], "C0o-")
right.set(xlabel="degree", ylabel="log evidence")
plt.show()

assert table["log_evidence"].idxmax() == 3
assert table["elpd"].loc[:2].max() < table["elpd"][3] - 10
assert table["elpd_diff"][3] >= -2 * table["dse"][3]
table[["elpd", "elpd_diff", "dse", "log_evidence", "probability", "if_narrower"]].round(2)

# %% [markdown]
# Every method rejects a model that is too small. They differ about one that is too large.
#
# - **S-fold** depends on the shuffle. Leave-one-out has none.
# - **Leave-one-out** asks which model predicts best, and a spare weight does little harm to
#   that. Read `elpd_diff` beside its standard error `dse`: within about two, it is a tie.
# - **Evidence** asks which model made the data, and is more decisive. But it depends on the
#   prior: `if_narrower` is the probability had each prior's sd been ten times smaller.
#
# That dependence does not fade as the prior gets vaguer. It gets worse. Widen the prior enough and
# the evidence prefers a constant to the true cubic, while leave-one-out does not move.


# %%
def cubic_less_constant(sd):
    small, large = (
        pf.fit(f"y ~ powers(x, {degree})", data, prior=pf.Normal(0, sd=sd)) for degree in (0, 3)
    )
    return {
        "log evidence": large.log_evidence - small.log_evidence,
        "elpd": large.loo().elpd - small.loo().elpd,
    }


lead = pd.DataFrame({f"prior sd {sd:.0e}": cubic_less_constant(sd) for sd in (1e1, 1e4, 1e12)})

assert lead.loc["log evidence"].iloc[0] > 0 > lead.loc["log evidence"].iloc[-1]
assert np.ptp(lead.loc["elpd"]) < 0.1
lead.rename_axis("the cubic's lead in").round(1)

# %% [markdown]
# Use the evidence when you mean your priors, and leave-one-out when you want to predict. When
# several models tie, `pf.average` predicts with all of them.
