"""Putting text, tables and JSON on the terminal."""

import json as json_module
import math
import re
import shutil
import sys
import textwrap
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracker.report.material import Table

# A cell or a column name could otherwise move the cursor or retitle the window.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def line(text: str = "") -> None:
    print(_CONTROL.sub(" ", text))


def note(text: str) -> None:
    print(_CONTROL.sub(" ", text), file=sys.stderr)


def paragraph(text: str, indent: str = "", *, to_stderr: bool = False) -> None:
    """Wrapped on a terminal; in a pipe one line, for grep."""
    if (sys.stderr if to_stderr else sys.stdout).isatty():
        width = min(shutil.get_terminal_size().columns, 110)
        text = f"\n{' ' * len(indent)}".join(textwrap.wrap(text, max(width - len(indent), 20)))
    (note if to_stderr else line)(indent + text)


def json(document: Any) -> None:
    print(json_module.dumps(_plain(document), indent=2))


def rows(found: list[dict[str, Any]], as_json: bool, when_empty: str) -> None:
    if as_json:
        json(found)
    elif not found:
        note(when_empty)
    else:
        names = list(found[0])
        words = {i for i, name in enumerate(names) if any(isinstance(r[name], str) for r in found)}
        _columns([names, *([_cell(value) for value in row.values()] for row in found)], words)


def table(shown: "Table") -> None:
    cells = [shown.headers, *shown.rows]
    if shown.marked is not None:
        cells = [[">" * (i - 1 == shown.marked), *row] for i, row in enumerate(cells)]
    _columns(cells, {i + (shown.marked is not None) for i in shown.words})
    if shown.caption:
        paragraph(shown.caption)


def _columns(cells: list[list[str]], words: set[int]) -> None:
    cells = [[cell.replace("\n", " ") for cell in row] for row in cells]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def pad(i: int, cell: str) -> str:
        spaces = " " * (widths[i] - _width(cell))
        return cell + spaces if i in words else spaces + cell

    line("\n".join("  ".join(pad(*item) for item in enumerate(row)).rstrip() for row in cells))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    return "" if value is None else str(value)


def _plain(value: Any) -> Any:
    """What strict JSON can hold."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, date):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int) else str(value)
