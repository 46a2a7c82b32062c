"""CSV and its relatives, as people save them."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv

from tracker.core.limits import MAX_LINE_BYTES, check_table, check_unpacked
from tracker.core.options import Reading
from tracker.data.io import layout, separators
from tracker.data.io.cells import MISSING
from tracker.data.io.file import File
from tracker.data.io.source import NoRows, Source, collect
from tracker.errors import KtrackError, spell

_HEAD_CHARACTERS = 300_000
_BLOCK, _PIECE = 1 << 20, 1 << 24  # bytes
_INTEGER = re.compile(r"-?(0|[1-9]\d{0,14})")
_DECIMAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?")
_SURELY_DECIMAL = re.compile(r"-?(0\.\d+|\d+\.(\d{1,2}|\d{4,}))([eE][+-]?\d+)?")


def open_text(file: File, reading: Reading) -> Source:
    text = Delimited(file, reading)
    source = Source(
        batches=text.batches, whole=text.read, notes=text.notes, separator=text.separator
    )
    source.pieces = lambda: [
        replace(source.piece(partial(text.batches, span)), notes=text.notes)
        for span in text.spans()
    ]
    source.is_portable = True
    return source.laid_out(text.layout)


class Delimited:
    def __init__(self, file: File, reading: Reading) -> None:
        self.file, self.reading = file, reading
        self.skipped = 0
        self.cuts = [0]  # where pieces may begin: at a line's start, outside any quotes
        sample, tail, self.size = self._scan()
        self.encoding = file.encoding(sample)
        with io.TextIOWrapper(file.open(), self.encoding, newline="") as text:
            lines = [*itertools.islice(text, 40), *text.readlines(_HEAD_CHARACTERS)]
        if not any(map(str.strip, lines)):
            raise NoRows(f"{file.name} is empty.")
        self.estimated_rows = self.size * len(lines) // sum(map(len, lines))
        self.separator, self.aligned = separators.find(lines, reading.sep)
        rows, ends = self._parsed(lines, layout.HEAD_ROWS)
        if not any(cell.strip() for row in rows for cell in row):
            raise NoRows(f"{file.name} is empty.")
        self.footer, above = self._footer(tail, max(map(len, rows[len(rows) // 2 :])))
        rows = rows[: above if self.size <= len(tail) and above > 1 else None]
        self.layout = layout.find(rows, reading)
        self.lines_above = (0, *ends)[self.layout.first_row]
        self.head = [row for row in rows[self.layout.first_row :] if len(row) == len(self.names)]
        if not any(map(any, rows[self.layout.first_row :])):
            raise NoRows(f"{file.name} has a header but no rows.")

    @property
    def names(self) -> list[str]:
        return self.layout.names

    def notes(self) -> list[str]:
        skipped = f"Lines left out for their number of cells: {self.skipped:,}."
        return self.layout.notes(self.footer) + [skipped] * bool(self.skipped)

    def read(self) -> pa.Table:
        """The whole table. Columns that begin with plain numbers are parsed on the way in."""
        # Later rows may be several times longer than the first ones.
        check_table(self.estimated_rows // 2, len(self.names))
        columns = zip(self.names, zip(*self.head, strict=True), strict=False)
        types = {name: self._plain_type(cells) for name, cells in columns}
        try:
            return collect(self._batches(types))
        except pa.ArrowInvalid:
            return collect(self.batches())

    def spans(self) -> list[range | None]:
        """Ranges of bytes that can be parsed apart; None for the whole file."""
        cuts = [*(cut for cut in self.cuts if cut < self.size - _BLOCK), self.size]
        is_whole = self.aligned or self.reading.skip_bad_rows or "16" in self.encoding
        if is_whole or len(cuts) < 3 or not self.file.is_plain:
            return [None]
        return list(itertools.starmap(range, itertools.pairwise(cuts)))

    def batches(self, span: range | None = None) -> Iterator[pa.RecordBatch]:
        """Every cell as the text it is, a block at a time."""
        try:
            yield from self._batches({}, span)
        except pa.ArrowInvalid as error:
            raise self._fault() or error from None

    def _batches(
        self, types: dict[str, pa.DataType], span: range | None = None
    ) -> Iterator[pa.RecordBatch]:
        self.skipped = 0
        block = max(_BLOCK, 4_096 * len(self.names))
        encoding = self.encoding.removesuffix("-sig")
        with self._bytes(span) as stream:
            batches = pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=self.names,
                    skip_rows=0 if span and span.start else self.lines_above,
                    encoding=encoding,
                    block_size=block,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    invalid_row_handler=self._on_ragged,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(self.names, pa.string()) | types,
                    null_values=sorted(MISSING),
                ),
            )
            last: list[dict[str, object]] = []
            for batch in batches:
                last = batch.slice(max(len(batch) - 1, 0)).to_pylist() or last
                yield batch
        # Arrow lets an unclosed quote swallow the rest of the file as one cell.
        swallowed = any("\n" in str(cell) for row in last for cell in row.values())
        swallowed &= span is None or span.stop == self.size
        if (swallowed or self.skipped) and (fault := self._fault()):
            raise fault

    def _on_ragged(self, row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(self.separator, "").strip(" \t\x1a"):
            return "skip"
        self.skipped += 1
        return "skip" if self.reading.skip_bad_rows else "error"

    def _fault(self) -> KtrackError | None:
        """The first line that is broken, found by a slow pass, since Arrow does not number them."""
        with io.TextIOWrapper(self._bytes(), self.encoding, newline="") as text:
            reader, line = csv.reader(text, delimiter=self.separator, strict=True), 0
            while True:
                try:
                    row = next(reader)
                except StopIteration:
                    return None
                except csv.Error as error:
                    if "expected after" in str(error):  # a quote within a cell is harmless
                        continue
                    return KtrackError(
                        f"A quote on line {line + 1:,} of {self.file.name} is never closed."
                    )
                line = reader.line_num
                ragged = len(row) != len(self.names) and "".join(row).strip()
                if ragged and line > self.lines_above and not self.reading.skip_bad_rows:
                    return KtrackError(
                        f"Line {line:,} of {self.file.name} has {len(row)} cells where the table "
                        f"has {len(self.names)}. Correct it, or leave such lines out with "
                        f"{spell('skip_bad_rows', True)}."
                    )

    def _plain_type(self, cells: tuple[str, ...]) -> pa.DataType:
        present = [cell for cell in cells if cell not in MISSING]
        if present and all(map(_INTEGER.fullmatch, present)):
            return pa.int64()
        decimals = all(map(_DECIMAL.fullmatch, present)) and self.reading.decimal != ","
        sure = decimals and any(map(_SURELY_DECIMAL.fullmatch, present))
        return pa.float64() if sure else pa.string()

    def _parsed(self, lines: list[str], most: int | None) -> tuple[list[list[str]], list[int]]:
        """Rows, and the number of the line on which each ends."""
        reader = csv.reader(
            map(_squeezed, lines) if self.aligned else lines, delimiter=self.separator
        )
        found = [(row, reader.line_num) for row in itertools.islice(reader, most)]
        return [row for row, _ in found], [end for _, end in found]

    def _footer(self, tail: bytes, width: int) -> tuple[list[list[str]], int]:
        """The rows of notes at the end, which `size` then leaves out, and the rows before them."""
        codec = {"utf-8-sig": "utf-8", "utf_16": "utf_16_le"}.get(self.encoding, self.encoding)
        lines = list(io.StringIO(tail.decode(codec, "replace"), newline=""))
        lines = lines if self.size <= len(tail) else lines[1:][-layout.TAIL_ROWS :]
        rows, ends = self._parsed(lines, None)
        first = max(len(rows) - layout.TAIL_ROWS, 0)
        start = first + layout.footer_start(rows[first:], width)
        if not any(map(any, rows[:start])) or not any(map(any, rows[start:])):
            return [], len(rows)
        self.size -= len("".join(lines[ends[start - 1] :]).encode(codec))
        return rows[start:], start

    def _bytes(self, span: range | None = None) -> IO[bytes]:
        stream = self.file.open()
        if span:
            stream.seek(span.start)
            return io.BufferedReader(_Head(stream, len(span)))
        stream = io.BufferedReader(_Head(stream, self.size)) if self.footer else stream
        if not self.aligned:
            return stream
        with io.TextIOWrapper(stream, self.encoding) as text:
            return io.BytesIO("".join(map(_squeezed, text)).encode(self.encoding))

    def _scan(self) -> tuple[bytes, bytes, int]:
        """Check the limits. Returns a sample that shows the encoding (the first lines that are not
        plain ASCII), the last bytes, and the unpacked size."""
        sample, line, before, last, unpacked, quotes = b"", b"", b"", b"", 0, 0
        with self.file.open() as stream:
            while block := stream.read(_BLOCK):
                check_unpacked(self.file.name, self.file.size, unpacked := unpacked + len(block))
                before, last, block = last, block, line + block
                end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1
                if len(line := block[end:]) > MAX_LINE_BYTES:
                    limit = f"{MAX_LINE_BYTES:,} bytes"
                    raise KtrackError(f"A line of {self.file.name} is past the limit of {limit}.")
                quotes += block.count(b'"', 0, end) if b'"' in block else 0
                if unpacked - len(line) >= self.cuts[-1] + _PIECE and quotes % 2 == 0:
                    self.cuts.append(unpacked - len(line))
                if sample.isascii() and b"\0" not in sample:
                    sample = block if b"\0" in block or unpacked < _BLOCK else block[:end]
        if sample.isascii() and b"\0" not in sample and not line.isascii():
            sample = line
        return sample, (before + last)[-_HEAD_CHARACTERS:], unpacked


class _Head(io.RawIOBase):
    """The first bytes of a stream."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self.stream, self.left = stream, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.stream.read(min(len(buffer), self.left))
        buffer[: len(data)], self.left = data, self.left - len(data)
        return len(data)


def _squeezed(line: str) -> str:
    return " ".join(line.split()) + "\n"
