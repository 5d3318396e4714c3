"""Curves that are not linear in all of their parameters: f = offset(θ) + Φ(θ) w.

An equation (`equation.py`) or a formula with unknowns in it (`formula.py`) is rewritten as one
`expression` of weights, unknowns and *inputs*. An input is any part that depends on the data alone,
such as `log(t)`, and is read as a term of an ordinary formula is.
"""
