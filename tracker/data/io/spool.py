"""Pieces for a source that has none, such as a query, whose rows can be read only once."""

import tempfile
import threading
import weakref
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa

from tracker.data.io.source import Batches, Source

_BYTES_IN_MEMORY = 200_000_000


def spooled(source: Source, batches: Batches) -> Source:
    """What does not fit in memory goes to a file without a name, which no kill can leave behind."""
    spool, turn = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY), threading.Lock()  # noqa: SIM115

    def read(start: int, size: int, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        with turn:
            spool.seek(start)
            content = spool.read(size)
        yield pa.ipc.read_record_batch(content, schema)

    weakref.finalize(read, spool.close)
    source, pieces = replace(source, is_portable=False), []
    for batch in batches():
        start, size = spool.tell(), spool.write(batch.serialize())
        pieces.append(source.piece(partial(read, start, size, batch.schema), len(batch)))
    return replace(
        source,
        batches=lambda: (batch for piece in pieces for batch in piece.batches()),
        whole=None,
        pieces=pieces.copy,
    )
