"""Reading a column of dates, which only ever describes segments."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from tracker.core.arrays import Floats

_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3})[-/. ]\d\d(\d\d)?)([ T]|$)"


def are_dates(column: pa.ChunkedArray) -> bool:
    head = column.slice(0, 1_000).drop_null()
    return len(head) > 0 and bool(pc.all(pc.match_substring_regex(head, _DATE)).as_py())


def days(text: pa.ChunkedArray) -> Floats | None:
    """Days since 1970, or None unless exactly one order of day, month and year fits them all."""
    dates = pc.replace_substring_regex(text, r"[ T]\d\d?[:.].*$", "").to_pandas()
    first = "".join(dates.dropna()[:1])
    with warnings.catch_warnings(action="ignore"):  # that the other order would fit better
        forms = {guess_datetime_format(first, day and not first[:4].isdigit()) for day in (0, 1)}
    readings = (pd.to_datetime(dates, format=form, errors="coerce") for form in forms - {None})
    fitting = [reading for reading in readings if reading.count() == dates.count()]
    if len(fitting) != 1:
        return None
    return np.asarray((fitting[0] - pd.Timestamp(0)) / pd.Timedelta(days=1))
