"""The table of every unknown's mean, sd and interval."""

import numpy as np
import pandas as pd

from plumbfit.analytic.predict.bands import tails
from plumbfit.answers.fitted import Fitted


def summary(fit: Fitted, prob: float) -> pd.DataFrame:
    ends, basis = tails(prob), fit.problem.basis
    labels, marginals = list(basis.terms), [fit.posterior.curve(basis.to_named)]
    for names, marginal in fit.posterior.hyperparameters.values():
        labels += [f"{name} (hyperparameter)" if name in basis.terms else name for name in names]
        marginals.append(marginal)
    errors = [] if fit.exact else ["mcse"]
    table = [
        [m.mean, m.sd, *m.quantile(ends), *(getattr(m, name) for name in errors)] for m in marginals
    ]
    frame = pd.DataFrame(np.hstack(table).T, labels, ["mean", "sd", "lower", "upper", *errors])
    frame.attrs = {"method": fit.method, "prob": prob}
    return frame
