"""The files that a path, a pattern or an fsspec URL names."""

import os
import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tracker.data.io.file import File, reaching
from tracker.data.io.source import explaining
from tracker.errors import KtrackError, redact, unsigned
from tracker.system.files import PathLike, located, user_path


class Place(NamedTuple):
    name: str
    label: str  # how a command names it, without a password or a signature
    files: list[File]
    path: Path | None  # if it is on this machine
    root: str | None = None  # the folder, if it is one or a pattern


def find(given: PathLike, suffixes: Collection[str]) -> Place | None:
    """Of a folder, the files with these suffixes. None if there is no such path."""
    text = re.sub(r"^(file|local)://", "", os.fspath(given))
    path = None if re.match(r"[a-zA-Z][\w+.-]+(://|::)", text) else user_path(text)
    if path and path.is_file():
        file = File(path.absolute(), path.stat().st_size)
        return Place(file.stem, located(path), [file], path)
    if path and not (path.is_dir() or re.search(r"[*?[]", text)):
        return None
    label = located(path) if path else redact(unsigned(text))
    with explaining(label), reaching():
        files, root = _listed(str(path.absolute()) if path else text, path is None, suffixes)
    if not files:
        raise KtrackError(f"{label} holds no Parquet or CSV file.")
    return Place(
        PurePosixPath(root).name or "table" if root else files[0].stem, label, files, path, root
    )


def _listed(url: str, is_remote: bool, suffixes: Collection[str]) -> tuple[list[File], str | None]:
    import fsspec

    system, key = fsspec.url_to_fs(url) if is_remote else (fsspec.filesystem("file"), url)

    def file(name: str, size: int | None) -> File:
        remote = (system, name) if is_remote else None
        return File(Path(unsigned(name)), size or 0, remote=remote)

    is_pattern = re.search(r"[*[]|\?(?!.*=)", key) and not system.exists(key)
    if not is_pattern and (about := system.info(key))["type"] != "directory":
        return [file(key, about["size"])], None
    root = re.sub(r"[^/]*[*?[].*", "", key) if is_pattern else key
    found = system.glob(key, detail=True) if is_pattern else system.find(key, detail=True)
    if any("/_delta_log/" in name or name.endswith(".metadata.json") for name in found):
        raise KtrackError(
            "That is a Delta or Iceberg table, whose folder also holds rows that were deleted. "
            "Export it to plain Parquet first."
        )
    files = [
        file(name, system.size(name) if about.get("islink") else about["size"])
        for name, about in found.items()
        # Writers leave _SUCCESS and .crc files beside the data.
        if about["type"] != "directory" and not re.search(r"(^|/)[._]", name.removeprefix(root))
    ]
    files = [each for each in files if each.size and (is_pattern or each.suffix in suffixes)]
    return sorted(files, key=_in_counting_order), root


def _in_counting_order(file: File) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.path.as_posix())
