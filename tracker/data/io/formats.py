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
        records = connection.read_json(content, **limits)
        # A column of numbers and words keeps JSON's quotes unless it is asked for as text.
        mixed = (
            n for n, kind in zip(records.columns, records.types, strict=True) if kind == "JSON"
        )
        if texts := ", ".join(f"{name} ->> '$' AS {name}" for name in map(duck.quoted, mixed)):
            records = records.project(f"* REPLACE ({texts})")
    written = dict(zip(unique_names(records.columns), records.columns, strict=True))
    return Source(batches=lambda: duck.batches(records.project("*")), as_written=written)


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
