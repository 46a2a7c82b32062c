"""Opening whatever the user points at."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tracker.core.options import Reading
from tracker.core.recipe import Notation
from tracker.data.io import builtin, delimited, folders, formats, parquet, places, workbook
from tracker.data.io.file import File
from tracker.data.io.frames import in_memory
from tracker.data.io.source import Source, explaining
from tracker.data.warehouse.tables import database_at, open_table
from tracker.errors import KtrackError, spell
from tracker.system.files import user_path

_OPENERS: dict[str, Callable[[File, Reading], Source]] = {
    ".npy": formats.npy,
    ".arff": formats.arff,
    **dict.fromkeys(folders.TEXT, delimited.open_text),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), formats.json),
    **dict.fromkeys(folders.PARQUET, parquet.open_parquet),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), workbook.open_sheet),
}


def open_source(
    data: Any, reading: Reading, learned: Mapping[str, Notation] | None = None
) -> Source:
    """`data` is a path, a pattern, a URL, a built-in name, a frame, an Arrow table or an array.

    `learned` is how a sweep read its numbers.
    """
    if database := database_at(data):
        return open_table(database, reading)
    if reading.table:
        raise KtrackError(f"{spell('table')} needs a postgresql, sqlite or duckdb URL as the data.")
    source = _unqueried(data, reading)
    if reading.query:
        from tracker.data.io.query import queried

        return queried(source, reading.query, reading, learned)
    return source


def _unqueried(data: Any, reading: Reading) -> Source:
    if not isinstance(data, str | os.PathLike):
        with explaining("the table"):
            return in_memory(data)
    if isinstance(data, str) and builtin.is_builtin(data) and not Path(data).is_file():
        return replace(in_memory(builtin.load(data)), name=data.partition(":")[0], label=data)
    # In a folder, a .json file is likelier a schema than a table.
    if not (place := places.find(data, _OPENERS.keys() - {".json"})):
        raise KtrackError(
            f"{user_path(data)} does not exist. Give a file or a folder, or one of: "
            f"{', '.join(builtin.NAMES)}."
        )
    file, others = place.files[0], _OPENERS.keys() - {*folders.PARQUET, *folders.TEXT}
    if place.root and (other := next((f for f in place.files if f.suffix in others), None)):
        raise KtrackError(
            f"{place.label} holds {other.name}, but only Parquet or CSV files are read as one "
            "table. Convert it, or name the others with a pattern, as in 'folder/*.csv'."
        )
    with explaining(place.label if place.root else file.name):
        source = (
            folders.joined(place.files, place.root, reading)
            if place.root
            else _opened(file, reading)
        )
    return replace(source, name=place.name, label=place.label, path=place.path)


def _opened(file: File, reading: Reading) -> Source:
    if file.suffix == ".zip":
        file = file.unzipped(_OPENERS, reading.sheet)
        if reading.sheet in (file.member, file.name):
            reading = replace(reading, sheet=None)
    return _OPENERS.get(file.suffix, delimited.open_text)(file, reading)
