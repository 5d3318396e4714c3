"""Tables that only some models have: of the rows by how outlying, or the terms by how relevant."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from plumbfit.analytic.predict.bands import tails
from plumbfit.answers.fitted import Fitted
from plumbfit.errors import InputError
from plumbfit.sampled.posterior import SampledPosterior
from plumbfit.sampled.tables import outlier_table, relevance_table


def outliers(fit: Fitted, prob: float) -> pd.DataFrame:
    if "nu" not in fit.problem.parameters:
        raise InputError(
            "fit.outliers() needs a noise model that allows for them: fit with nu=4, say."
        )
    rows, ends = fit.problem.all_rows("fit.outliers()"), tails(prob)
    assert isinstance(fit.posterior, SampledPosterior)
    table = outlier_table(fit.posterior, rows, ends, np.random.default_rng(fit.seed))
    frame = pd.DataFrame(table, index=rows.labels)
    frame.attrs = {"method": fit.method, "prob": prob}
    return frame.sort_values("weight")


def relevance(fit: Fitted, prob: float) -> pd.DataFrame:
    if "relevance" not in fit.problem.parameters:
        raise InputError(
            "fit.relevance() needs a fit with prior='ard' and a term beside the intercept."
        )
    terms, ends = fit.problem.parameters["relevance"].elements, tails(prob)
    assert isinstance(fit.posterior, SampledPosterior)
    frame = pd.DataFrame(relevance_table(fit.posterior, ends), list(terms))
    frame.attrs = {"method": fit.method, "prob": prob}
    return frame.sort_values("effect", key=abs, ascending=False)


class Ranking(NamedTuple):
    """The `table` that a fit has if its problem has the `parameter`.

    Attributes:
        item: What each row of the table stands for.
        heading, columns, most: The part of it that a printed fit and a report show.
    """

    table: Callable[[Fitted, float], pd.DataFrame]
    parameter: str
    item: str
    heading: str
    columns: list[str]
    most: int


_RANKINGS = {
    "outliers": Ranking(
        outliers,
        parameter="nu",
        item="row",
        heading="The least trusted rows (an ordinary row has a weight near 1)",
        columns=["residual", "z", "weight"],
        most=5,
    ),
    "relevance": Ranking(
        relevance,
        parameter="relevance",
        item="term",
        heading="The most relevant terms (effect of one sd, in spreads of y)",
        columns=["effect", "lower", "upper", "p_sign"],
        most=8,
    ),
}


def rankings_of(fit: Fitted) -> dict[str, Ranking]:
    """Those that this fit has, by name."""
    return {name: r for name, r in _RANKINGS.items() if r.parameter in fit.problem.parameters}
