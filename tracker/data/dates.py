"""Reading a column of dates, which only ever describes segments."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracker.arrays import Floats

_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3})[-/. ]\d\d(\d\d)?)([ T]|$)"
_FORMATS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y")
_SECONDS_PER_DAY = 86_400


def are_dates(column: pa.ChunkedArray) -> bool:
    head = column.slice(0, 1_000).drop_null()
    return len(head) > 0 and bool(pc.all(pc.match_substring_regex(head, _DATE)).as_py())


def days(text: pa.ChunkedArray) -> Floats | None:
    """Days since 1970, or None unless exactly one order of day, month and year fits them all."""
    dates = pc.replace_substring_regex(text, r"[ T]\d\d?[:.].*$", "")
    dates = pc.replace_substring_regex(dates, "[/. ]", "-")
    if not pc.all(pc.match_substring_regex(dates, r"\d{4}")).as_py():
        return None
    shaped = (
        _FORMATS[:1] if pc.all(pc.match_substring_regex(dates, r"^\d{4}")).as_py() else _FORMATS[1:]
    )
    readings = (pc.strptime(dates, format, "s", error_is_null=True) for format in shaped)
    fitting = [reading for reading in readings if reading.null_count == text.null_count]
    if len(fitting) != 1:
        return None
    return np.asarray(pc.divide(fitting[0].cast(pa.int64()).cast(pa.float64()), _SECONDS_PER_DAY))
