"""The look that all charts share, and turning one into SVG."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

INK, MUTED, FAINT = "#1f2933", "#616e7c", "#e4e7eb"
WIDTH, HEIGHT = 5.4, 3.2

# matplotlib has one set of settings, which two threads must not swap at once.
_DRAWING = threading.RLock()
_STYLE: Any = {
    "font.size": 10,
    "text.color": INK,
    "text.parse_math": False,  # a column may be called $x^$
    "text.usetex": False,
    "svg.fonttype": "none",  # text stays text, so the browser's fonts draw any script
    "svg.hashsalt": "ktrack",
    "axes.edgecolor": "#9aa5b1",
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "legend.fontsize": 9,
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


def axes(
    x: str, y: str, *, height: float = HEIGHT, left: float = 0.85, right: float = 0.15
) -> Axes:
    """Margins are in inches and fixed: letting matplotlib find them draws each chart twice."""
    bottom, top = 0.5, 0.3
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


def over_k(y: str) -> Axes:
    found = axes("number of clusters, k", y)
    found.xaxis.set_major_locator(MaxNLocator(12, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    found.grid(axis="y")
    return found


def legend(chart: Axes) -> None:
    """Above the plot, where it can cover nothing."""
    chart.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0, columnspacing=1)


def shorten(text: str, length: int) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= length else text[: length - 1] + "…"


def short_number(value: float) -> str:
    for size, suffix in ((1e15, None), (1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if abs(value) >= max(size, 1e4):
            return f"{value / size:.10g}{suffix}" if suffix else f"{value:.3g}"
    return f"{round(value, 12):.6g}".replace("-", "−")
