"""Reading a fit's priors by the names that its summary uses."""


def prior_of(fit, name):
    """The value or the prior of the last parameter of that name."""
    return {p.name: p.prior for p in fit.problem.parameters.values()}[name]


def noise_prior(fit):
    return prior_of(fit, "beta")
