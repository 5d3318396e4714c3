# %% [markdown]
# # 9. Inference and decision
#
# Inference ends with a distribution: what might happen, and how probably. A decision is one
# action, and needs something more: the cost of each way of being wrong. Keep the two apart, and
# one fit serves every decision.
#
# Our example is a kiosk that sells more ice cream on warmer days, with two weeks of records.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import plumbfit as pf

rng = np.random.default_rng(9)


def days(n):
    celsius = rng.uniform(15, 30, n)
    return pd.DataFrame({"celsius": celsius, "litres": 2 * celsius + 10 + rng.normal(0, 6, n)})


fit = pf.fit("litres ~ celsius", days(14))
fit.plot()

# %% [markdown]
# ## Losses
#
# Tomorrow will be 28 °C. How many litres $d$ should we make? Given a loss $L(y, d)$ for making $d$
# when the demand is $y$, the best choice has the least expected loss under the predictive
# distribution:
#
# $$d^* = \arg\min_d \int L(y, d)\, p(y \mid x, \text{data})\, dy.$$
#
# For squared error that is the mean, and for absolute error the median. The kiosk's costs are
# lopsided. A litre short loses 9 in profit, and a litre over wastes 1. One more litre is worth
# making until the chance of selling it falls to one in ten, so $d^*$ is the 0.9 quantile.

# %%
tomorrow = {"celsius": [28.0]}
mean = fit.decide(tomorrow, loss="squared").prediction.item()
order = fit.decide(tomorrow, loss=(9, 1))
best, least = order.prediction.item(), order.expected_loss.item()

assert np.isclose(mean, fit.predict(tomorrow)["mean"].item())
assert np.isclose(best, fit.quantile(0.9, tomorrow).item())
print(f"Expect to sell {mean:.1f} litres, but make {best:.1f}.")

# %% [markdown]
# To check, simulate many tomorrows from the posterior and try every $d$ on them.

# %%
posterior = fit.draw(100_000, seed=1).posterior
demand = rng.normal(posterior["w"].to_numpy()[0] @ [1, 28], posterior["sigma"].to_numpy()[0])


def loss(y, d):
    return np.where(y > d, 9 * (y - d), d - y)


choices = np.linspace(mean - 8, mean + 25, 100)
average = np.array([loss(demand, d).mean() for d in choices])

figure, (top, bottom) = plt.subplots(2, figsize=(6, 4.2), sharex=True, height_ratios=[1, 2])
top.hist(demand, np.linspace(mean - 25, mean + 25, 80), color="C0", alpha=0.3)
top.set(yticks=[], ylabel="demand")
bottom.plot(choices, average, "k")
bottom.set(xlabel="litres", ylabel="expected loss of making so much", ylim=(0, None))
for ax in (top, bottom):
    ax.axvline(mean, color="C4", linestyle=":", label="the mean")
    ax.axvline(best, color="C0", label="the 0.9 quantile")
bottom.legend(loc="lower left")
plt.show()

assert abs(choices[average.argmin()] - best) < 0.5
assert abs(loss(demand, best).mean() - least) < 4 * loss(demand, best).std() / np.sqrt(len(demand))
assert loss(demand, mean).mean() > 1.5 * least

# %% [markdown]
# ## Thresholds
#
# Some decisions are yes or no. Above 70 litres the kiosk needs a second freezer. Hiring one costs
# 20, and being caught without it costs 100. So hire when
#
# $$100 \times P(y > 70) > 20,$$
#
# which is a probability of 0.2, and not one half.

# %%
forecast = pd.DataFrame({"celsius": np.linspace(15, 35, 201)})
chance = fit.exceedance(70, forecast).to_numpy()
hire, even = (np.interp(p, chance, forecast.celsius) for p in (0.2, 0.5))

figure, ax = plt.subplots()
ax.plot(forecast.celsius, chance)
ax.axhline(0.2, color="C4", linestyle=":")
ax.axvspan(hire, 35, color="C0", alpha=0.1, linewidth=0, label="hire the freezer")
ax.set(xlabel="celsius", ylabel="P(more than 70 litres)", xlim=(15, 35), ylim=(0, 1))
ax.legend(loc="upper left")
plt.show()

assert np.isclose(fit.quantile(0.8, {"celsius": [hire]}).item(), 70, atol=0.01)
assert hire < even
print(f"Hire from {hire:.1f} °C. The fitted line itself reaches 70 litres at {even:.1f} °C.")

# %% [markdown]
# ## Are the probabilities calibrated?
#
# Those rules are only as good as the probabilities. A band that claims 90% should hold 90% of what
# happens. Try it on many kiosks, each with just six days of records, against the shortcut of
# plugging in the maximum-likelihood line and noise as if they were known.

# %%
claimed = np.array([0.2, 0.4, 0.6, 0.8, 0.9, 0.95])


def kiosk():
    fit, future = pf.fit("litres ~ celsius", days(6)), days(50)
    below = 1 - fit.exceedance(future.litres, future).to_numpy()
    plug_in = fit.ml.predict(future)
    below_plug_in = stats.norm.cdf(future.litres, plug_in["mean"], plug_in["sd"])
    return [np.mean(abs(2 * p[:, None] - 1) < claimed, axis=0) for p in (below, below_plug_in)]


kiosks = np.array([kiosk() for _ in range(150)])
(full, shortcut), error = kiosks.mean(axis=0), stats.sem(kiosks)

figure, ax = plt.subplots(figsize=(4.2, 3.9))
ax.plot([0, 1], [0, 1], "C4:", label="calibrated")
ax.errorbar(claimed, full, 2 * error[0], fmt="C0o", label="posterior predictive")
ax.errorbar(claimed, shortcut, 2 * error[1], fmt="C3s", label="plug-in")
ax.set(xlabel="probability that the band claims", ylabel="share of days inside it", aspect="equal")
ax.legend()
plt.show()

assert (abs(full - claimed) < 4 * error[0]).all()
assert (shortcut < claimed - 4 * error[1]).all()
print(f"Inside the 95% band: {full[-1]:.0%} for the posterior, {shortcut[-1]:.0%} for the plug-in.")

# %% [markdown]
# The plug-in forgets that the line and the noise were estimated, and is caught out far more often
# than it expects. With only your own data to go on, `pf.reports.plot_loo_pit(fit)` makes the same
# check from leave-one-out predictions.
#
# ## Calibration in the other sense
#
# In a laboratory, to calibrate is to fit an instrument's response to known standards, and then run
# the fit backwards: from new readings to the unknown $x$ that gave them. That is one more use of
# the predictive distribution, now as a likelihood:
#
# $$p(x \mid y_*) \propto p(y_* \mid x, \text{data})\, p(x).$$


# %%
def absorbance(concentration):
    return 0.02 + 0.09 * concentration + rng.normal(0, 0.015, len(concentration))


known = np.repeat([0.0, 2, 4, 6, 8, 10], 2)
standards = pf.fit("signal ~ mg", {"mg": known, "signal": absorbance(known)})

readings = absorbance(np.full(3, 6.5))  # a sample that really holds 6.5 mg
one, three = standards.invert(readings[0]), standards.invert(readings)

assert three.status == "unique"
assert abs(three.mean - 6.5) < 4 * three.sd
assert one.sd / np.sqrt(3) < three.sd < one.sd
print(f"One reading:    {one.mean:.2f} ± {one.sd:.2f} mg")
print(f"Three readings: {three.mean:.2f} ± {three.sd:.2f} mg")
three

# %% [markdown]
# Three readings are better than one, but by less than $\sqrt 3$. They average away their own
# noise, and all share the error of the calibration line. Only more standards can reduce that.
