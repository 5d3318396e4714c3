"""The `summary` part of a file."""

from plumbfit.design.summary import Summary
from plumbfit.saving.netcdf import Json, Variables


def write_summary(summary: Summary, variables: Variables) -> Json:
    variables.put("summary_r", summary.r, "summary_row", "summary_column")
    sums = {"n": summary.n, "log_errors": summary.log_errors, "precision": summary.precision}
    return sums | write_unweighted(summary, variables)


def write_unweighted(summary: Summary, variables: Variables) -> Json:
    if summary.without_errors is None:
        return {"squared_errors": None}
    variables.put("unweighted_r", summary.unweighted.r, "summary_row", "summary_column")
    return {"squared_errors": summary.squared_errors}


def read_summary(saved: Json, variables: Variables, width: int) -> Summary:
    r = variables.floats("summary_r", min(saved["n"], width + 1), width + 1)
    n, without_errors = int(saved["n"]), None
    if saved["squared_errors"] is not None:
        unweighted = Summary(variables.floats("unweighted_r", *r.shape), n, 0.0, float(n))
        without_errors = unweighted, float(saved["squared_errors"])
    return Summary(r, n, float(saved["log_errors"]), float(saved["precision"]), without_errors)
