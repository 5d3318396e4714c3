"""The two ways in for data: `observe` for rows to fit, and `points` for places to predict at."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from plumbfit.arrays import shared_index
from plumbfit.design.checks import require_finite
from plumbfit.design.curve.draft import Parameters, is_equation
from plumbfit.design.design import Design, Observed
from plumbfit.design.extras import KEYWORDS, extra_columns, with_extras
from plumbfit.design.matrices import matrix_points, observe_matrix
from plumbfit.design.rows import Points
from plumbfit.errors import InputError
from plumbfit.io.reading import Reading
from plumbfit.io.sources import located


def observe(
    source: str | Design | Any,
    data: Any,
    error_bars: Any = None,
    log_sigma: str | None = None,
    reading: Mapping[str, Any] | None = None,
    all_rows: bool = False,
    extras: Mapping[str, Any] | None = None,
    unknown: Parameters | None = None,
) -> Observed:
    """Read (formula, table), (Φ, y), or more data for a design: (design, table or (Φ, y)).

    A large file or a Dask collection is streamed, unless `all_rows` says that they are needed.
    `reading` may also hold `sigma_of`. `extras` are as in `plumbfit.design.extras`.
    """
    extras, unknown = extras or {}, unknown or Parameters()
    design = source if isinstance(source, Design) else None
    is_table = design.formula is not None if design else isinstance(source, str)
    sigma_of, options = _keywords(reading, is_table)
    is_new_curve = isinstance(source, str) and (any(unknown) or is_equation(source))
    all_rows = all_rows or is_new_curve
    if all_rows and options.stream:
        raise InputError(
            "stream=True keeps only a summary, and this needs every row, as an equation, "
            "unknown=, nu=, log_sigma=, errors='scatter', correlated=, cov= and x_sigma= do."
        )
    if is_table:
        # Imported late, since a fit of arrays needs neither pandas nor formulaic.
        from plumbfit.design.tables.observations import observe_table

        def read(model: str | Design) -> Observed:
            more = extra_columns(extras)
            return observe_table(
                model, data, error_bars, sigma_of, log_sigma, options, all_rows, more
            )

        if is_new_curve:
            from plumbfit.design.curve.observing import observe_curve

            data = located(data)
            observed = observe_curve(str(source), unknown, data, options, read)
        elif design and design.curve:
            observed = _under_curve(design, read(design.of_inputs))
        else:
            observed = read(source)
    elif any(unknown):
        raise InputError("unknown= names parameters of an equation or a formula, so it needs one.")
    elif log_sigma is not None:
        raise InputError("log_sigma= is a formula, so it needs a formula and a table, not arrays.")
    else:
        matrix, y = data if design else (source, data)
        all_rows = all_rows or options.stream is False
        observed = observe_matrix(design, matrix, y, error_bars, all_rows)
    if not is_new_curve:
        _refuse_overflow(observed)
    if extras:
        shared_index({"The data": data} | {KEYWORDS[role]: x for role, x in extras.items()})
    return with_extras(observed, extras)


def points(
    design: Design, new: Any, error_bars: Any = None, reading: Mapping[str, Any] | None = None
) -> Points:
    """New points, in order. Φ is NaN where one lacks a value."""
    sigma_of, options = _keywords(reading, design.formula is not None)
    if design.formula is None:
        return matrix_points(design, new, error_bars)
    from plumbfit.design.tables.new_points import table_points

    found = table_points(design.of_inputs, new, error_bars, sigma_of, options)
    return design.with_phi(replace(found, inputs=found.phi)) if design.curve else found


def _under_curve(design: Design, observed: Observed) -> Observed:
    """From further rows of the design of its inputs."""
    rows = design.with_phi(replace(observed.rows, inputs=observed.rows.phi))
    whole = replace(observed.design, basis=design.basis, curve=design.curve)
    assert design.curve is not None
    offset = design.curve.at_reference(observed.rows.phi)[1]
    both = np.column_stack([rows.phi, offset])
    require_finite(both, [*design.basis.terms, "The curve"], lambda n: f"row {rows.labels[n]}")
    return observed._replace(design=whole, rows=rows, summary=design.summary_of(rows))


def _keywords(given: Mapping[str, Any] | None, is_table: bool) -> tuple[str | None, Reading]:
    """`sigma_of=`, and the options for reading. Arrays take none of them but `stream=`."""
    rest = dict(given or {})
    if not isinstance(sigma_of := rest.pop("sigma_of", None), str | None):
        raise InputError(f"sigma_of= must name the response or its column, not {sigma_of!r}.")
    options = Reading.of(rest)
    if not is_table and sigma_of is not None:
        raise InputError("sigma_of= needs a formula: with arrays, the error bars are those of y.")
    for name, value in rest.items():
        if not is_table and value is not None and name != "stream":
            raise InputError(f"{name}= says how to read a table, but this is a design matrix.")
    return sigma_of, options


def _refuse_overflow(observed: Observed) -> None:
    """Refuse columns whose squares would overflow."""
    summary = observed.summary
    usable = (np.abs(summary.r) < 1e150).all(axis=0)
    if summary.without_errors:
        usable &= (np.abs(summary.unweighted.r) < 1e150).all(axis=0)
    if not usable.all():
        name = (*observed.design.basis.terms, observed.design.response_name)[usable.argmin()]
        raise InputError(f"{name} is too large to square: it reaches beyond 1e150. Rescale it.")
