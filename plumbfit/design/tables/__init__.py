"""A formula applied to a table: rows to fit (`observations.py`), or new points (`new_points.py`).

A `Request` picks the columns, a `Schema` says what each holds, and a `Batch` is typed rows.
"""
