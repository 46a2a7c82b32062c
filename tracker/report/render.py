"""A document as HTML or Markdown."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from tracker.report.blocks import IN_THE_DARK, Block, Chart, Document, Gallery, Table, Tabs

_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|$&#~!]")
# In characters. A table that needs one of these widths turns into cards wherever it has less.
_WIDTHS = 30, 40, 50, 65, 80, 100, 120, 9_999


def markdown_text(text: object) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(str(text).split()))


def _themed(styles: str) -> str:
    def both(found: re.Match[str]) -> str:
        dark = IN_THE_DARK.get(found[0])
        return f"light-dark({found[0]}, {dark})" if dark else found[0]

    return re.sub(r"#[0-9a-f]{6}\b", both, styles)


def _themed_tags(svg: str) -> str:
    return re.sub(r"<[^>]*#[^>]*>", lambda tag: _themed(tag[0]), svg)


def _width_needed(table: Table) -> int:
    """With every cell wrapped as far as can still be read."""

    def narrowest(cell: str) -> int:
        longest = max(map(len, cell.split()), default=0)
        return max(min(longest, 24), min(len(cell) // 3, 24))

    columns = zip(table.headers, *table.rows, strict=True)
    needed = sum(max(map(narrowest, column)) + 2 for column in columns)
    return next((width for width in _WIDTHS if width >= needed), _WIDTHS[-1])


def _render(template: str, **values: object) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tracker.report"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "md": markdown_text,
        "themed": _themed,
        "themed_tags": _themed_tags,
        "width_needed": _width_needed,
    }
    return environment.get_template(template).render(values, widths=_WIDTHS)


def html(document: Document, state: str = "") -> str:
    return _render("page.html", document=document, state=state)


def html_fragment(document: Document) -> str:
    return _render("content.html", document=document)


def markdown(document: Document, images: str) -> str:
    """`images` is the folder, beside the file, that holds the charts."""
    text = _render("page.md", document=document, images=quote(images))
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def charts_in(document: Document) -> list[Chart]:
    def walk(blocks: list[Block]) -> Iterator[Chart]:
        for block in blocks:
            if isinstance(block, Gallery):
                yield from block.charts
            elif isinstance(block, Tabs):
                yield from walk(block.tabs[block.leading])

    return list(walk([*document.opening, *(b for s in document.sections.values() for b in s)]))
