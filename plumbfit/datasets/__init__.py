"""Data that ship with the package, for the demo, the docs and the notebooks."""

from importlib.resources import files

import pandas as pd

CO2_CREDIT = (
    "C. D. Keeling and T. P. Whorf (2004), Scripps Institution of Oceanography; "
    "public domain, from statsmodels' copy"
)


def co2() -> pd.DataFrame:
    """Weekly mean CO2 at Mauna Loa, March 1958 to December 2001: the 2,225 weeks with a reading.

    Measured by C. D. Keeling and T. P. Whorf (2004) of the Scripps Institution of Oceanography,
    and published by the Carbon Dioxide Information Analysis Center. The record is in the public
    domain; this copy was taken from statsmodels.

    Returns:
        `date`; `year`, noon of that day as a decimal year; and `co2`, in parts per million.
    """
    with files(__name__).joinpath("co2.csv").open("rb") as file:
        frame = pd.read_csv(file, parse_dates=["date"])
    date = frame["date"].dt
    frame.insert(1, "year", date.year + (date.day_of_year - 0.5) / (365 + date.is_leap_year))
    return frame
