"""The formats that say for themselves what their columns are."""

import glob
import io
import re
from typing import Any

import numpy as np

from tracker.core.options import Reading
from tracker.data.io import duck
from tracker.data.io.file import File
from tracker.data.io.frames import in_memory
from tracker.data.io.names import unique_names
from tracker.data.io.source import Source

_TEXT_LIKE = re.compile(r"\b(DATE|TIME(STAMP)?( WITH TIME ZONE)?|UUID)(?=[,)[]|$)")


def npy(file: File, reading: Reading) -> Source:
    if file.is_on_disk:
        return in_memory(np.load(file.path, mmap_mode="r", allow_pickle=False))
    return in_memory(np.load(io.BytesIO(file.read()), allow_pickle=False))


def arff(file: File, reading: Reading) -> Source:
    import arff
    import pandas as pd

    content = file.read()
    text = content.decode(file.encoding(content))
    # The library knows no dates, which are recognised as text anyway.
    text = re.sub(r"(?im)^(@attribute\s+('[^']*'|\S+)\s+)date\b.*", r"\1string", text)
    try:
        loaded = arff.loads(text)
    except arff.ArffException as error:
        raise ValueError(str(error)) from None
    frame = pd.DataFrame(loaded["data"], columns=[name for name, _ in loaded["attributes"]])
    nominal = (name for name, kind in loaded["attributes"] if isinstance(kind, list))
    return in_memory(frame.astype(dict.fromkeys(nominal, "category")))


def json(file: File, reading: Reading) -> Source:
    """Records, in an array or one to a line; or one object that holds them, or the columns."""
    connection = duck.connect(files=True)
    content = glob.escape(str(file.path)) if file.is_on_disk else io.BytesIO(file.read())
    limits = {"sample_size": -1, "map_inference_threshold": -1, "field_appearance_threshold": 0.0}
    with duck.explaining():
        if file.suffix == ".json" and _is_one_object(file):
            return in_memory(_unwrapped(file))
        records = connection.read_json(_examples(connection, content), **limits)
        # Text that looks like a date in the examples need not do so in every row.
        kinds = (_TEXT_LIKE.sub("VARCHAR", str(kind)) for kind in records.types)
        columns = dict(zip(records.columns, kinds, strict=True))
        records = connection.read_json(content, columns=columns)
        # A column of numbers and words keeps JSON's quotes unless it is asked for as text.
        mixed = (
            n for n, kind in zip(records.columns, records.types, strict=True) if kind == "JSON"
        )
        if texts := ", ".join(f"{name} ->> '$' AS {name}" for name in map(duck.quoted, mixed)):
            records = records.project(f"* REPLACE ({texts})")
    written = dict(zip(unique_names(records.columns), records.columns, strict=True))
    return Source(batches=lambda: duck.batches(records.project("*")), as_written=written)


def _examples(connection: Any, content: str | io.BytesIO) -> io.BytesIO:
    """One record of each shape. DuckDB finds those on all cores, but looks for types on one."""
    if isinstance(content, io.BytesIO):
        return io.BytesIO(content.getvalue())
    query = """
        (SELECT json FROM read_json_objects($1) LIMIT 1) UNION ALL
        (SELECT any_value(json) FROM read_json_objects($1) GROUP BY json_structure(json)
         ORDER BY json_structure(json))
    """
    records = connection.execute(query, [content]).fetchall()
    return io.BytesIO(f"[{','.join(record for (record,) in records)}]".encode())


def _is_one_object(file: File) -> bool:
    with file.open() as stream:
        head = stream.read(1 << 22)
    return bool(re.match(rb"[^\[{]*\{", head)) and not re.search(rb"\}\s*\n\s*\{", head)


def _unwrapped(file: File) -> Any:
    import msgspec
    import pandas as pd

    document = msgspec.json.decode(file.read().decode("utf-8-sig"))
    lists = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1:
        return pd.json_normalize(lists[0])
    if lists or not all(isinstance(column, list | dict) for column in document.values()):
        raise ValueError("it holds no single list of records, nor one list for each column")
    return pd.DataFrame(document)
