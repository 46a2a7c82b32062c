"""Putting text, tables and JSON on the terminal."""

import itertools
import json as json_module
import math
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from tracker.errors import printable
from tracker.report.blocks import Table

_PAGE = 200


def line(text: str = "") -> None:
    print(printable(text))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def paragraph(text: str, indent: str = "", *, to_stderr: bool = False) -> None:
    """Wrapped on a terminal; in a pipe one line, for grep."""
    stream, text = sys.stderr if to_stderr else sys.stdout, indent + printable(text)
    if stream.isatty():
        width = max(min(shutil.get_terminal_size().columns, 110), 40)
        text = textwrap.fill(text, width, subsequent_indent=" " * len(indent))
    print(text, file=stream)


def json(document: Any) -> None:
    print(json_module.dumps(_plain(document), indent=2))


def rows(found: Iterable[Mapping[str, Any]], as_json: bool, when_empty: str) -> None:
    """As they come, so that any number of them takes little memory."""
    found = iter(found)
    pages = iter(lambda: list(itertools.islice(found, _PAGE)), [])
    first = next(pages, [])
    if as_json:
        print(json_module.dumps(_plain(first), indent=2).removesuffix("]").rstrip(), end="")
        for page in pages:
            print("," + json_module.dumps(_plain(page), indent=2)[1:-2], end="")
        print("\n]" if first else "]")
    elif not first:
        note(when_empty)
    elif sys.stdout.isatty():
        for page in itertools.chain([first], pages):
            words = (any(isinstance(row[name], str) for row in page) for name in page[0])
            cells = [[_cell(value) for value in row.values()] for row in page]
            table(Table(list(page[0]), cells, frozenset(i for i, word in enumerate(words) if word)))
    else:
        values = (list(row.values()) for page in itertools.chain([first], pages) for row in page)
        for row in itertools.chain([list(first[0])], values):
            print("\t".join(printable(_cell(value)) for value in row))


def table(shown: Table) -> None:
    import rich.table
    from rich.console import Console

    grid = rich.table.Table(*[""] * (shown.marked is not None), box=None, pad_edge=False)
    for i, header in enumerate(shown.headers):
        side: Any = "left" if i in shown.words else "right"
        grid.add_column(printable(header), justify=side, overflow="fold")
    for i, row in enumerate(shown.rows):
        grid.add_row(
            *[">" * (i == shown.marked)] * (shown.marked is not None), *map(printable, row)
        )
    width = None if sys.stdout.isatty() else 10_000
    console = Console(width=width, markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        console.print(grid)
    print("\n".join(each.rstrip() for each in captured.get().splitlines()))
    if shown.caption:
        paragraph(shown.caption)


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
