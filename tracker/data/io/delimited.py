"""CSV and its relatives, as people save them."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer
import clevercsv
import pyarrow as pa
import pyarrow.csv

from tracker.core.limits import MAX_LINE_BYTES, check_table, check_unpacked
from tracker.core.options import Reading
from tracker.data.io import layout
from tracker.data.io.numbers import MISSING
from tracker.errors import KtrackError, spell

_HEAD_ROWS = 300
_HEAD_CHARACTERS = 300_000
_BLOCK = 1 << 20
_INTEGER = re.compile(r"-?(0|[1-9]\d{0,14})")
_DECIMAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?")
_SURELY_DECIMAL = re.compile(r"-?(0\.\d+|\d+\.(\d{1,2}|\d{4,}))([eE][+-]?\d+)?")


class Delimited:
    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading = path, reading
        self.skipped = 0
        sample, size = self._scan()
        self.encoding = self._encoding(sample)
        with io.TextIOWrapper(pa.input_stream(path), self.encoding, newline="") as text:
            lines = list(itertools.islice(text, 40))
            lines += text.readlines(_HEAD_CHARACTERS)[:_HEAD_ROWS]
        written = [line for line in lines if line.strip()]
        if not written:
            raise KtrackError(f"{path.name} is empty.")
        self.estimated_rows = size * len(lines) // sum(map(len, lines))
        self.aligned = _is_aligned(written)
        self.separator = " " if self.aligned else _separator(written)
        lines = list(map(_squeezed, lines)) if self.aligned else lines
        reader = csv.reader(lines, delimiter=self.separator)
        rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
        if not any(cell.strip() for row in rows for cell in row):
            raise KtrackError(f"{path.name} is empty.")
        self.layout = layout.find(rows, reading)
        self.lines_above = (0, *ends)[self.layout.first_row]
        self.head = [row for row in rows[self.layout.first_row :] if len(row) == len(self.names)]
        if not any(map(any, rows[self.layout.first_row :])):
            raise KtrackError(f"{path.name} has a header but no rows.")

    @property
    def names(self) -> list[str]:
        return self.layout.names

    def read(self) -> pa.Table:
        """The whole table. Columns that begin with plain numbers are parsed on the way in."""
        # Later rows may be several times longer than the first ones.
        check_table(self.estimated_rows // 2, len(self.names))
        columns = zip(self.names, zip(*self.head, strict=True), strict=False)
        types = {name: self._plain_type(cells) for name, cells in columns}
        try:
            return self._collect(self._batches(types))
        except pa.ArrowInvalid:
            return self._collect(self.batches())

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Every cell as the text it is, a block at a time."""
        try:
            yield from self._batches({})
        except pa.ArrowInvalid as error:
            raise self._fault() or error from None

    def _collect(self, batches: Iterator[pa.RecordBatch]) -> pa.Table:
        kept, rows = [], 0
        for batch in batches:
            kept.append(batch)
            check_table(rows := rows + len(batch), len(self.names))
        if not rows:
            raise KtrackError(f"{self.path.name} has no complete rows.")
        return pa.Table.from_batches(kept)

    def _batches(self, types: dict[str, pa.DataType]) -> Iterator[pa.RecordBatch]:
        self.skipped = 0
        block = max(_BLOCK, 4_096 * len(self.names))
        encoding = self.encoding.removesuffix("-sig")
        with self._bytes() as stream:
            batches = pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=self.names,
                    skip_rows=self.lines_above,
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
                        f"A quote on line {line + 1:,} of {self.path.name} is never closed."
                    )
                line = reader.line_num
                ragged = len(row) != len(self.names) and "".join(row).strip()
                if ragged and line > self.lines_above and not self.reading.skip_bad_rows:
                    return KtrackError(
                        f"Line {line:,} of {self.path.name} has {len(row)} cells where the table "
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

    def _bytes(self) -> pa.NativeFile:
        stream = pa.input_stream(self.path)
        if not self.aligned:
            return stream
        with io.TextIOWrapper(stream, self.encoding) as text:
            return pa.BufferReader("".join(map(_squeezed, text)).encode(self.encoding))

    def _scan(self) -> tuple[bytes, int]:
        """Check the limits. Returns the unpacked size, after a sample that shows the encoding:
        the first lines that are not plain ASCII."""
        sample, line, unpacked = b"", b"", 0
        with pa.input_stream(self.path) as stream:
            while block := stream.read(_BLOCK):
                check_unpacked(
                    self.path.name, self.path.stat().st_size, unpacked := unpacked + len(block)
                )
                block = line + block
                end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1
                if len(line := block[end:]) > MAX_LINE_BYTES:
                    limit = f"{MAX_LINE_BYTES:,} bytes"
                    raise KtrackError(f"A line of {self.path.name} is past the limit of {limit}.")
                if sample.isascii() and b"\0" not in sample:
                    sample = block if b"\0" in block or unpacked < _BLOCK else block[:end]
        return (
            line if sample.isascii() and b"\0" not in sample and not line.isascii() else sample
        ), unpacked

    def _encoding(self, sample: bytes) -> str:
        match = charset_normalizer.from_bytes(
            sample, cp_isolation=["utf_8", "utf_16", "utf_16_le", "cp1252"], threshold=1.0
        ).best()
        if match is None or "\0" in str(match):
            raise KtrackError(f"{self.path.name} is not text in UTF-8, UTF-16 or Windows-1252.")
        return "utf-8-sig" if match.encoding == "utf_8" else match.encoding


def _is_aligned(lines: list[str]) -> bool:
    """Whether runs of spaces, and nothing else, part the cells."""
    body = lines[len(lines) // 2 :]
    parted = all(len(line.split()) == len(body[0].split()) > 1 for line in body)
    other = any(re.search(r"[,;|\t]", line) for line in body)
    return parted and not other and any(re.search(r"^ |  | \r?$", line) for line in lines)


def _squeezed(line: str) -> str:
    return " ".join(line.split()) + "\n"


def _separator(lines: list[str]) -> str:
    top = lines[:30]
    sample = "".join(line[:5_000].rstrip("\r\n") + "\n" for line in top + lines[30:][-30:])
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=[",", ";", "\t", "|", " "])
    separator: str = dialect.delimiter if dialect else ","
    # One column of `1,5` under a one-word header is not two columns under a title.
    headings = [line for line in top if re.search(r"[^\W\d]", line)]
    undivided = len(headings) == 1 < len(top) and separator not in headings[0]
    lone_column = undivided and all(re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in top[1:])
    return ";" if not separator or lone_column else separator
