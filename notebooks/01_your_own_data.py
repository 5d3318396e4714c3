# %% [markdown]
# # 1. Your own data in five minutes
#
# Change the path and the formula in the second cell, then run everything. You get a fit, a figure,
# predictions, two kinds of check and a report to hand on.
#
# Until you do, the notebook uses the weekly CO2 readings from Mauna Loa that ship with plumbfit
# (Keeling and Whorf, Scripps Institution of Oceanography). It writes them to a temporary folder,
# and puts everything else that it saves there too.

# %%
import tempfile
from pathlib import Path

import numpy as np

import plumbfit as pf

folder = Path(tempfile.mkdtemp())  # Path(".") keeps the report beside this notebook
example = folder / "co2.csv"
pf.datasets.co2().to_csv(example, index=False)

# %%
path = example  # a CSV, text, Excel or Parquet file, such as "readings.csv"
formula = "co2 ~ powers(year - 1980, 2) + fourier(year, 1, 2)"

# %% [markdown]
# ## Fit
#
# A formula names the response on the left and the basis functions $\phi$ on the right. The model is
#
# $$y_n = \mathbf w \cdot \phi(x_n) + \text{noise}.$$
#
# It is linear in the weights $\mathbf w$, however much the curve bends.
#
# | to fit | write |
# |---|---|
# | a straight line | `y ~ x` |
# | a cubic | `y ~ powers(x, 3)` |
# | a cycle of period 12, with 2 harmonics | `y ~ fourier(x, 12, 2)` |
# | a smooth curve of no set shape | `y ~ rbf(x, 8)` |
# | a power law | `log(y) ~ log(x)` |
# | a line for each group | `y ~ x * group` |
#
# If a column holds error bars, add `sigma="its name"` to the call. The output says what was read
# and which prior was used, so read it before the numbers.

# %%
fit = pf.fit(formula, path)
fit

# %% [markdown]
# Each row of the table is a posterior: given the model, the weight lies between the last two
# columns with probability 0.95. No sampler ran to find them.

# %%
fit.plot()

# %% [markdown]
# ## Predict
#
# `predict` takes any table with the formula's columns: a file, a DataFrame, or a dict such as
# `{"year": [2002.0, 2002.5]}`. Here it gets the same file again. There are two intervals:
# `curve_lower` to `curve_upper` holds the curve itself, and `lower` to `upper` one new reading.

# %%
predicted = fit.predict(path).to_dataframe()
predicted[["mean", "curve_lower", "curve_upper", "lower", "upper"]].tail().round(2)

# %% [markdown]
# ## Is the computation right?
#
# The same model exists in PyMC. Sampling it with NUTS reaches the posterior by a separate route,
# and the verdict says whether the two agree to within Monte Carlo error.

# %%
draws = fit.sample(seed=1)
verdict = fit.verify(draws, seed=1)

assert draws.attrs["r_hat"] < 1.01
assert draws.attrs["divergences"] == 0
assert verdict.status == "pass"
verdict

# %% [markdown]
# ## Does the model suit the data?
#
# That is a different question, and a pass above does not answer it. The residuals do.

# %%
diagnosis = fit.diagnose()
if path == example:
    assert diagnosis["autocorrelation"].status == "warning"
diagnosis

# %%
pf.reports.plot_residuals(fit)

# %% [markdown]
# For the CO2 record the answer is "not quite". The residuals wander above and below zero for years
# at a time, while the model takes each week's noise to be independent. The curve describes the
# record well, but the intervals of its weights are too narrow. The warning names the cure, which is
# `correlated=` with the column of times.
#
# ## Keep it
#
# The report is one HTML file that opens offline. The saved fit predicts without the data.

# %%
report = fit.report(folder / "report.html", draws)  # evaluate `report` to see where it is
fit.save(folder / "fit.nc")

loaded = pf.load(folder / "fit.nc")
assert np.allclose(loaded.predict(path)["mean"], predicted["mean"], equal_nan=True)

# %% [markdown]
# The other lessons explain what just happened. If your points have error bars or outliers, go to
# [lesson 6](06_per_point_noise.ipynb); to choose between formulas, to
# [lesson 7](07_model_selection.ipynb).
