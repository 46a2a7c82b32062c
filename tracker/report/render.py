"""A document as HTML or Markdown."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from tracker.report.blocks import Block, Chart, Document, Gallery, Tabs

_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|$&#~!]")


def markdown_text(text: object) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(str(text).split()))


def _render(template: str, **values: object) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tracker.report"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"kind": lambda block: type(block).__name__, "md": markdown_text}
    return environment.get_template(template).render(values)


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
                yield from walk([inner for tab in block.tabs.values() for inner in tab])

    return list(walk([*document.opening, *(b for s in document.sections.values() for b in s)]))
