"""From the user's data to the design matrix Φ, and to the summary of the rows that a fit needs.

Start at `inputs.py`. It hands arrays to `matrices.py`, and a formula with a table to `tables/`,
which evaluates the formula through `formula/`. Both give a `Design`, `Rows` and a `Summary`.
"""
