"""Opening whatever the user points at."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tracker.core.options import Reading
from tracker.data.io import builtin, delimited, formats, workbook
from tracker.data.io.file import File
from tracker.data.io.frames import in_memory
from tracker.data.io.source import Source, explaining
from tracker.errors import KtrackError
from tracker.system.files import user_path

_OPENERS: dict[str, Callable[[File, Reading], Source]] = {
    ".npy": formats.npy,
    ".arff": formats.arff,
    **dict.fromkeys((".csv", ".tsv", ".data", ".dat"), delimited.open_text),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), formats.json),
    **dict.fromkeys((".parquet", ".pq"), formats.parquet),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), workbook.open_sheet),
}


def open_source(data: Any, reading: Reading) -> Source:
    """`data` is a path, a built-in name, a pandas or polars frame, an Arrow table or an array."""
    if not isinstance(data, str | os.PathLike):
        with explaining("the table"):
            return in_memory(data)
    path = user_path(data)
    if not path.is_file():
        if isinstance(data, str) and builtin.is_builtin(data):
            return replace(in_memory(builtin.load(data)), name=data.partition(":")[0], label=data)
        what = "is a folder" if path.is_dir() else "does not exist"
        raise KtrackError(f"{path} {what}. Give a file, or one of: {', '.join(builtin.NAMES)}.")
    with explaining(path.name):
        file = File(path)
        if file.suffix == ".zip":
            file = file.unzipped(_OPENERS, reading.sheet)
            reading = (
                replace(reading, sheet=None)
                if reading.sheet in (file.member, file.name)
                else reading
            )
        source = _OPENERS.get(file.suffix, delimited.open_text)(file, reading)
    label = path.name if path.is_absolute() else str(path)
    return replace(source, name=file.stem, label=label, path=path)
