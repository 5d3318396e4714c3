"""The fast form: the same density as the textbook's, in coordinates where it is nearly N(0, I).

`pilot` makes a rough fit, from which `whitening`, `quantiles`, `joint` and `vectors` take the
coordinates; where the rows are not independent, `coupled`, `triangular` and `spline` do. `form`
writes the density in them. No file here knows any one component, though only one needs `kalman`.
"""
