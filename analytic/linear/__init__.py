"""The inner problem: the Gaussian posterior of the weights, given α, β and θ.

    reducer      the rows, weighted at each θ and reduced to `squares`, a sum of D squares
    spectra      coordinates in which that sum and the prior are both diagonal (by `gsvd`)
    gaussians    w_N, V_N and the evidence in those coordinates, at many α and β
    moments      the mean and covariance of a mixture of those Gaussians

Arrays have a first axis of K values of θ. With no component, K is 1.
"""
