"""From the user's data to the design matrix Φ, and to the summary of the rows that a fit needs.

Start at `inputs.py`. It hands arrays to `matrices.py`, and a formula with a table to `tables/`,
which evaluates the formula through `terms.py` and `formula/`. Both routes give a `Design`, which
can make Φ again for other data, with `Rows` and their `Summary`.
"""
