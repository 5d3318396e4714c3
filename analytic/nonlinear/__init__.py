"""The exact posterior of a curve offset(θ) + Φ(θ) w.

Given θ it is the linear model, so the inner solver is the usual one. The outer rule is not: such a
posterior can have thousands of modes, thin curved ridges, edges where a range cuts it off, and
jumps. So θ gets a lattice that follows it, while α and β keep their grid.

    reducer, integrand    the rows and the prior at each θ
    patches               a box for each mode, and a map that straightens the posterior in it
    lattice               the nodes that matter, and the error that they leave
    integrate             refine the lattice until that error is small
    posterior, marginals, smoothing, draws    what is read from it
"""
