"""Users' paths, and writing a file so that nothing is lost or laid open."""

import glob
import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from operator import and_
from pathlib import Path

from tracker.errors import KtrackError

type PathLike = str | os.PathLike[str]


def user_path(given: PathLike) -> Path:
    """Every path that a user names comes through here."""
    if url := re.match(r"([a-zA-Z][\w+.-]+):/", os.fspath(given)):
        raise KtrackError(f"A path is needed here, not a {url[1]} URL.")
    return Path(os.path.expanduser(given))  # noqa: PTH111  (pathlib fails on ~$book.xlsx)


def located(path: Path) -> str:
    """As short as a command that is run here could write it, which leaves out the user's name."""
    for folder, prefix in ((Path.cwd(), ""), (Path.home(), "~/")):
        if path.is_relative_to(folder):
            return prefix + path.relative_to(folder).as_posix()
    return path.as_posix()


def path_digest(path: Path) -> str:
    """Recognises a file's place without telling where that is."""
    return hashlib.sha256(bytes(path.resolve())).hexdigest()


def mode_of(path: Path | None) -> int:
    """The widest permissions for a file that tells as much as this one."""
    if path and path.is_file():
        return path.stat().st_mode & 0o666 | 0o600
    if path is None:
        return 0o666
    # A folder or a pattern: as closed as the folder, and as any file in it.
    named = path.rglob("*") if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    return (
        reduce(and_, (each.stat().st_mode for each in [*named, path] if each.exists()), 0o666)
        | 0o600
    )


@contextmanager
def replacing(path: Path, drafts: Path | None = None, mode: int = 0o666) -> Iterator[Path]:
    """Yield a draft, beside `path` or in `drafts`, which takes its place if the block succeeds.

    It has the permissions of the file that it replaces, and else at most `mode`.
    """
    target = path.resolve()  # a link stays a link
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise KtrackError(f"{path} is not a file that may be written.")
    draft = (drafts or target.parent) / f".{uuid.uuid4().hex[:8]}.{path.name}"
    try:
        draft.touch(0o600 if target.exists() else mode)
        if target.exists():
            with suppress(PermissionError, AttributeError):  # not a member; Windows
                os.chown(draft, -1, target.stat().st_gid)
            shutil.copystat(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise KtrackError(f"{folder} exists already. Name a new folder, or remove that one.")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a draft, which takes the place of `path`, if that is empty, when the block succeeds."""
    require_unused(path)
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}")
    draft.mkdir(parents=True)
    try:
        yield draft
        for leftover in draft.glob(".*"):  # of a worker that was killed
            leftover.unlink()
        if target.exists():
            shutil.copymode(target, draft)
            target.rmdir()
        draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_text(path: Path, text: str, drafts: Path | None = None, mode: int = 0o666) -> None:
    with replacing(path, drafts, mode) as draft:
        draft.write_text(text, encoding="utf-8")
