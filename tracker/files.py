"""Writing a file so that a failure leaves the old one whole."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path, drafts: Path | None = None) -> Iterator[Path]:
    """Yield a draft, beside `path` or in `drafts`, which takes its place if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = (drafts or path.parent) / f".{uuid.uuid4().hex[:8]}.{path.name}"
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str, drafts: Path | None = None) -> None:
    with replacing(path, drafts) as draft:
        draft.write_text(text, encoding="utf-8")
