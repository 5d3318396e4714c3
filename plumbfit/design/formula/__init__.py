"""Formulas: from text (`side.py`) to the values of each factor (`factors.py`), and from those to
a design matrix (`model_matrix.py`).

As in formulaic, a side is a sum of terms, and a term is a product of factors. A factor is a column
or a piece of Python code, such as `log(x)`.
"""
