"""The blocks that a report is made of."""

from dataclasses import dataclass, field

# Okabe and Ito's colours, then Paul Tol's: both sets are made for colour-blind readers.
COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00",
    "#332288", "#999933", "#882255", "#44aa99", "#666666",
)  # fmt: skip


INK, MUTED, RULE, FAINT, PAPER = "#1f2933", "#52606d", "#9aa5b1", "#e4e7eb", "#ffffff"
ABOVE, BELOW = "#e4572e", "#3b8ede"
# What a colour becomes on a dark page, if it must change.
IN_THE_DARK = {
    INK: "#e8ebee", MUTED: "#a9b4bf", RULE: "#6b7885", FAINT: "#323c46", PAPER: "#161b21",
    "#0072b2": "#3d9bdc", "#332288": "#9384f0", "#882255": "#d65c96", "#666666": "#a0a0a0",
}  # fmt: skip
# An effect of this many standard deviations gets the deepest shade.
DEEPEST = 2.5


def colour(segment: int) -> str:
    """0 stands for the clusters that are too small to be segments."""
    return COLOURS[(segment - 1) % len(COLOURS)] if segment else RULE


def shade(effect: float) -> str:
    """Translucent, so that one ink can be read on it, on a light page and a dark one."""
    return f"{ABOVE if effect > 0 else BELOW}{round(170 * min(abs(effect) / DEEPEST, 1)):02x}"


@dataclass(frozen=True)
class Text:
    text: str
    style: str = "plain"  # or lead, note, caption, code, heading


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
    shades: dict[tuple[int, int], str] = field(default_factory=dict)  # by row and column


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
    tabs: dict[str, list[Block]]
    leading: str  # open at first, and the only one where there is nothing to click


type Block = Text | Bullets | Table | Gallery | Bars | Tabs


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    headline: str
    badge: str
    opening: list[Block]
    sections: dict[str, list[Block]] = field(default_factory=dict)
