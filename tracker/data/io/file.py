"""A file's bytes, here or elsewhere: plain, compressed, or the one table in a zip."""

import io
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

import charset_normalizer
import pyarrow as pa

from tracker.core.limits import check_unpacked
from tracker.errors import KtrackError, first_line, unsigned

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_BESIDE_A_TABLE = ("readme", "license", "licence", "metadata", "index", "notes", "citation")


@contextmanager
def reaching() -> Iterator[None]:
    """Each of fsspec's backends has errors of its own, which may repeat a signed URL."""
    try:
        yield
    except KtrackError:
        raise
    except FileNotFoundError:
        raise OSError("it does not exist, or is out of reach") from None
    except Exception as error:
        raise OSError(unsigned(first_line(error))) from None


class _Remote(io.RawIOBase):
    def __init__(self, system: Any, name: str) -> None:
        with reaching():
            self.file = system.open(name)

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = 0) -> int:
        with reaching():
            if (offset, whence) != (0, io.SEEK_CUR):  # a plain download cannot even stay
                self.file.seek(offset, whence)
            return int(self.file.tell())

    def readinto(self, buffer: Any) -> int:
        with reaching():
            data = self.file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@dataclass(frozen=True)
class File:
    path: Path
    size: int
    member: str | None = None  # within the zip at `path`
    remote: tuple[Any, str] | None = None  # an fsspec file system, and the file's name there

    @property
    def name(self) -> str:
        return PurePosixPath(self.member or self.path.name).name

    @property
    def codec(self) -> str | None:
        return _CODECS.get(PurePosixPath(self.name).suffix.lower())

    @property
    def suffix(self) -> str:
        name = PurePosixPath(self.name)
        return (name.with_suffix("") if self.codec else name).suffix.lower()

    @property
    def stem(self) -> str:
        return Path(self.path.stem).stem if self.codec and not self.member else self.path.stem

    @property
    def is_plain(self) -> bool:
        return not (self.member or self.codec)

    @property
    def is_on_disk(self) -> bool:
        """Whether a library can be given its path."""
        return self.is_plain and not self.remote

    def stored(self) -> Any:
        """Its path, or else a file object."""
        return io.BufferedReader(_Remote(*self.remote)) if self.remote else self.path

    def open(self) -> IO[bytes]:
        if self.member is None:
            return cast(IO[bytes], pa.input_stream(self.stored(), self.codec))
        with zipfile.ZipFile(self.stored()) as archive:
            return cast(IO[bytes], pa.input_stream(archive.open(self.member), self.codec))

    def read(self) -> bytes:
        content = io.BytesIO()
        with self.open() as stream:
            while content.write(stream.read(1 << 24)):
                check_unpacked(self.name, self.size, content.tell())
        return content.getvalue()

    def encoding(self, sample: bytes) -> str:
        known = ["utf_8", "utf_16", "utf_16_le", "cp1252"]
        found = charset_normalizer.from_bytes(sample, cp_isolation=known, threshold=1.0)
        # Its own ranking takes a column of € in UTF-8 for Windows-1252.
        readable = (each for each in found if "\0" not in str(each))
        match = min(readable, key=lambda each: each.encoding != "utf_8", default=None)
        if match is None:
            raise KtrackError(f"{self.name} is not text in UTF-8, UTF-16 or Windows-1252.")
        return "utf-8-sig" if match.encoding == "utf_8" else match.encoding

    def unzipped(self, suffixes: Collection[str], wanted: str | None) -> File:
        """The table in a zip: the one that is `wanted`, or else the only one."""
        with zipfile.ZipFile(self.stored()) as archive:
            members = [each for each in archive.infolist() if not each.is_dir()]
        check_unpacked(self.name, self.size, sum(each.file_size for each in members))
        if any(each.flag_bits & 1 for each in members):
            raise KtrackError(f"{self.name} is encrypted; unpack it first.")
        files = [replace(self, member=each.filename) for each in members]
        files = [each for each in files if not each.name.startswith(".")]  # macOS adds these
        if named := [each for each in files if wanted in (each.member, each.name)]:
            return named[0]
        files = [f for f in files if not f.name.lower().startswith(_BESIDE_A_TABLE)] or files
        files = [each for each in files if each.suffix in suffixes] or files
        if len(files) != 1:
            names = ", ".join(f"'{each.member}'" for each in files[:8]) or "no table"
            raise KtrackError(f"{self.name} holds {names}. --sheet names the one to read.")
        return files[0]
