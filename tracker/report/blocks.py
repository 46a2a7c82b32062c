"""The blocks that a report is made of."""

from dataclasses import dataclass, field
from typing import TypeAlias

# Okabe and Ito's colours, then Paul Tol's: both sets are made for colour-blind readers.
COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00",
    "#332288", "#999933", "#882255", "#44aa99", "#666666",
)  # fmt: skip


def colour(segment: int) -> str:
    return COLOURS[(segment - 1) % len(COLOURS)]


@dataclass(frozen=True)
class Text:
    text: str
    style: str = "plain"  # or lead, note, code, heading


@dataclass(frozen=True)
class Bullets:
    items: list[str]


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: list[list[str]]
    words: frozenset[int] = frozenset()  # columns of text; the others hold numbers
    marked: int | None = None  # the row to draw the eye to
    caption: str = ""


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    svg: str


@dataclass(frozen=True)
class Gallery:
    charts: list[Chart]


@dataclass(frozen=True)
class Bar:
    label: str
    text: str
    size: str
    length: float  # from 0 to 1
    colour: str


@dataclass(frozen=True)
class Bars:
    bars: list[Bar]


@dataclass(frozen=True)
class Tabs:
    tabs: dict[str, list["Block"]]


Block: TypeAlias = Text | Bullets | Table | Gallery | Bars | Tabs


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    headline: str
    badge: str
    opening: list[Block]
    sections: dict[str, list[Block]] = field(default_factory=dict)
