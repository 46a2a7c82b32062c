"""The look that all charts share, and turning one into SVG."""

import io
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, MaxNLocator
from rich.cells import cell_len

from tracker.core.display import short_names
from tracker.report.blocks import FAINT, INK, MUTED, RULE

WIDTH, HEIGHT, SMALL = 5.4, 3.2, 9

# matplotlib has one set of settings, which two threads must not swap at once.
_DRAWING = threading.RLock()
_STYLE: Any = {
    "font.size": 10,
    "text.color": INK,
    "text.parse_math": False,  # a column may be called $x^$
    "text.usetex": False,
    "svg.fonttype": "none",  # text stays text, so the browser's fonts draw any script
    "svg.hashsalt": "ktrack",
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "legend.fontsize": SMALL,
    "lines.markersize": 4,
}


class Canvas(Figure):
    def svg(self) -> str:
        out = io.StringIO()
        with styled():
            self.savefig(
                out, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format"))
            )
        return out.getvalue()[out.getvalue().index("<svg") :]

    def _repr_svg_(self) -> str:
        return self.svg()


@contextmanager
def styled() -> Iterator[None]:
    with _DRAWING, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # only measured, never drawn
        yield


def axes(x: str, y: str, *, height: float = HEIGHT, left: float = 0.85, below: float = 0) -> Axes:
    """Margins are in inches and fixed: letting matplotlib find them draws each chart twice.
    `below` is room under the axis for a key or for long labels."""
    bottom, top, right, height = 0.5 + below, 0.3, 0.2, height + below
    box = left / WIDTH, bottom / height, 1 - (left + right) / WIDTH, 1 - (bottom + top) / height
    found = Canvas(figsize=(WIDTH, height)).add_axes(box)
    found.set_xlabel(shorten(x, 60))
    found.set_ylabel(shorten(y, 40))
    # Placing labels by hand spares measuring every tick.
    found.xaxis.set_label_coords(0.5, -0.3 / (height - bottom - top))
    found.yaxis.set_label_coords(-(left - 0.2) / (WIDTH - left - right), 0.5)
    found.set_title("", y=1)
    for axis in (found.xaxis, found.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda value, _: short_number(value)))
    return found


def over_k(y: str, below: float = 0) -> Axes:
    found = axes("number of clusters, k", y, below=below)
    found.xaxis.set_major_locator(MaxNLocator(12, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    found.grid(axis="y")
    return found


def legend(chart: Axes) -> None:
    """Above the plot, where it can cover nothing."""
    chart.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0, columnspacing=1)


def inches(labels: Iterable[str]) -> float:
    """The widest, in small type. Letters that matplotlib's font lacks may be full-width ones."""
    font = FontProperties(size=SMALL)
    measure = text_to_path.get_text_width_height_descent
    return max(max(measure(s, font, False)[0], cell_len(s) * SMALL / 2) for s in labels) / 72


class Key:
    """A legend under a chart, in as many columns as fit."""

    def __init__(self, labels: list[str]) -> None:
        self.labels = list(fitted(labels, WIDTH - 0.8).values())
        self.columns = max(int(WIDTH / (inches(self.labels) + 0.55)), 1) if labels else 1
        self.height = 0.2 * -(-len(labels) // self.columns)

    def draw(self, chart: Axes, handles: list[Any]) -> None:
        if self.labels:
            chart.figure.legend(
                handles, self.labels, loc="lower left", ncols=self.columns,
                borderpad=0, columnspacing=1, handlelength=1.2, handletextpad=0.5,
            )  # fmt: skip


def fitted(names: list[str], width: float) -> dict[str, str]:
    """Short enough for this many inches, yet told apart."""
    length, short = 70, {name: shorten(name, 1_000) for name in names}
    while names and length > 6 and inches(short.values()) > width:
        length = length * 9 // 10
        short = {name: shorten(own, 1_000) for name, own in short_names(names, length).items()}
    return short


def shorten(text: str, length: int) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= length else text[: length - 1] + "…"


def short_number(value: float) -> str:
    for size, suffix in ((1e15, None), (1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if abs(value) >= max(size, 1e4):
            return f"{value / size:.10g}{suffix}" if suffix else f"{value:.3g}"
    return f"{round(value, 12):.8g}".replace("-", "−")
