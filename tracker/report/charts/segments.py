"""Charts of the segments at one k."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba
from matplotlib.path import Path

from tracker.core.arrays import Floats, Ints
from tracker.core.segment import Segment
from tracker.core.sweep import Analysis
from tracker.report import typical
from tracker.report.blocks import INK, MUTED, PAPER, colour, shade
from tracker.report.charts.canvas import SMALL, Key, axes, fitted, inches, over_k
from tracker.report.tables import segment_label

_MARKERS = "o^sDvP<X>"
_HEATMAP_ROWS = 16
_FLOW_COLUMNS = 8


def scatter(analysis: Analysis, k: int, most_rows: int | None = None) -> Axes:
    sample, history = analysis.history.sample(), analysis.history
    x, y = np.array(sample.x[:most_rows], float), np.array(sample.y[:most_rows], float)
    labels, names = np.array(sample.plotted(k)[:most_rows]), [*sample.axes, ""]
    if len(sample.axes) == 1:
        y = np.random.default_rng(0).uniform(-1, 1, len(x))  # one feature: spread out to be seen
    segments, dots = history.segments(k), []
    key = Key([segment_label(each) for each in segments if each.name])
    chart = axes(names[0], names[1], height=4.9, below=key.height)
    size, crowded = (4.5 if len(x) < 500 else 3), len(segments) > 15
    for segment in segments:
        rows, number = labels == segment.cluster, segment.number
        marker = _MARKERS[(number - 1) % len(_MARKERS)]
        drawn = chart.plot(
            x[rows], y[rows], marker, color=colour(number), ms=size, mew=0, alpha=0.65
        )
        dots += drawn * bool(segment.name)
        at = segment.x, segment.y
        if crowded:  # a badge would hide its whole cluster
            chart.plot(*at, ".", color=INK, ms=3, zorder=3)
            chart.annotate(str(number), at, (4, 4), textcoords="offset points", size=8)
        else:
            chart.plot(*at, "o", ms=17, mfc=PAPER, mec=colour(number), mew=2, zorder=3)
            chart.text(*at, str(number), ha="center", va="center_baseline", weight="bold")
    key.draw(chart, dots)
    if len(sample.axes) == 1:
        chart.set_yticks([])
    if small := history.outliers(k):
        _remark(chart, f"not shown: {sum(each.size for each in small):,} rows outside the segments")
    return chart


def silhouette_profile(analysis: Analysis, k: int) -> Axes:
    segments = analysis.history.segments(k)
    labels = _labels(segments, 1.8)
    height = max(2.5, 0.8 + 0.22 * len(segments))
    chart = axes("silhouette", "", height=height, left=0.25 + inches(labels))
    top, middles = 0.0, []
    for segment in segments:
        values = segment.silhouettes[::-1]
        height = max(segment.share, 1 / len(segments))
        rows = top + np.linspace(0, height, len(values))
        chart.fill_betweenx(rows, 0, values, color=colour(segment.number), lw=0)
        middles.append(top + height / 2)
        top += height + 0.1 / len(segments)
    _down_the_side(chart, middles, labels)
    if (mean := analysis.history.curve[k].silhouette) is not None:
        chart.axvline(mean, color=INK, ls="--", lw=1)
        where = chart.get_xaxis_transform()
        chart.text(
            mean, 1.02, f"mean {mean:.2f}", transform=where, ha="right" if mean > 0.8 else "center"
        )
    chart.set(ylim=(top, -0.02), xlim=(min(-0.1, chart.get_xlim()[0]), 1))
    return chart


def heatmap(analysis: Analysis, k: int) -> Axes:
    segments, profiles = analysis.history.segments(k), analysis.history.profiles(k)
    features = [row for row in profiles if row.is_feature] or profiles
    if not (shown := typical.telling(features, segments, _HEATMAP_ROWS, 1_000)):
        return axes("no column to profile, or too few rows", "", height=1.2)
    labels = list(fitted([each.label for each in shown], 2.5).values())
    step = -(-len(segments) // 13)
    names, is_named = _labels(segments, 1.3)[::step], any(each.name for each in segments)
    chart = axes(
        "" if is_named else "segment",
        "",
        height=0.8 + len(shown) * (0.5 if len(shown) < 6 else 0.25),
        left=max(0.2 + inches(labels), inches(names[:1]) * 0.7),
        below=max(inches(names) * 0.72 - 0.25, 0) * is_named,
    )
    cells = np.array([[to_rgba(shade(effect)) for effect in each.effects] for each in shown])
    chart.pcolormesh(cells, edgecolors=PAPER, lw=1.5 if len(segments) <= 20 else 0)
    for i, each in enumerate(shown if len(segments) <= 8 else ()):
        for j in np.flatnonzero(np.abs(each.effects) >= 0.25):
            text = f"{each.effects[j]:+.1f}".replace("-", "−")
            chart.text(j + 0.5, i + 0.5, text, ha="center", va="center", size=8)
    slanted: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_named else {}
    )
    chart.set_xticks(np.arange(len(segments))[::step] + 0.5, names, size=SMALL, **slanted)
    chart.set_ylim(len(shown), 0)
    _down_the_side(chart, [i + 0.5 for i in range(len(shown))], labels)
    if more := typical.left_out(analysis, shown, "feature"):
        _remark(chart, f"not shown: {more:,} features with smaller effects")
    chart.tick_params(length=0)
    chart.spines[:].set_visible(False)
    return chart


def _labels(segments: list[Segment], width: float) -> list[str]:
    names = fitted([each.name for each in segments if each.name], width - 0.2)
    return [f"{each.number} {names.get(each.name or '', '')}".strip() for each in segments]


def _down_the_side(chart: Axes, places: list[float], labels: list[str]) -> None:
    """As plain text, which takes a fraction of the time that ticks do."""
    chart.set_yticks([])
    for place, label in zip(places, labels, strict=True):
        where = chart.get_yaxis_transform()
        chart.text(-0.015, place, label, transform=where, ha="right", va="center", size=SMALL)


def _remark(chart: Axes, text: str) -> None:
    chart.text(1, 1.02, text, transform=chart.transAxes, ha="right", size=SMALL, color=MUTED)


def flow(analysis: Analysis, k: int) -> Axes:
    """Bands of rows from each k to the next, coloured by their segment at `k`."""
    labels = {
        each: np.array(analysis.history.sample().plotted(each)) for each in analysis.history.curve
    }
    ks = sorted(sorted(labels, key=lambda each: abs(each - k))[:_FLOW_COLUMNS])
    segments = np.zeros(k, int)
    for segment in analysis.history.segments(k):
        segments[segment.cluster] = segment.number
    own = segments[labels[k]]
    ranks = _ranks([labels[each] for each in ks], own)

    chart, bands, colours = over_k("rows"), [], []
    for (x0, left), (x1, right) in itertools.pairwise(zip(ks, ranks, strict=True)):
        streams, counts = np.unique(np.column_stack([left, right, own]), axis=0, return_counts=True)
        starts, ends = _stack(streams, counts, 0, x0), _stack(streams, counts, 1, x1)
        for stream, count, y0, y1 in zip(streams, counts / len(own), starts, ends, strict=True):
            if count > 0.0015:
                bands.append(_band(x0 + 0.05, x1 - 0.05, y0, y1, count))
                colours.append(colour(stream[2]))
    chart.add_collection(PathCollection(bands, facecolors=colours, lw=0, alpha=0.75))
    for x, rank in zip(ks, ranks, strict=True):
        nodes, counts = np.unique(rank, return_counts=True)
        tops = _stack(np.column_stack([nodes] * 3), counts, 0, x)
        chart.vlines([x] * len(nodes), tops, tops + counts / len(own), color=INK, lw=4)
    chart.set(xlim=(ks[0] - 0.2, ks[-1] + 0.2), ylim=(1.22, -0.02), yticks=[])
    chart.spines.left.set_visible(False)
    return chart


def _ranks(labelings: list[Ints], own: Ints) -> list[Ints]:
    """Each row's cluster, renumbered from the top down so that few bands cross."""
    ranks, height = [], own.astype(float)
    for labels in labelings:
        middles = np.bincount(labels, height) / np.maximum(np.bincount(labels), 1)
        ranks.append(np.argsort(np.argsort(middles, kind="stable"))[labels])
        height = own + ranks[-1] / len(middles)
    return ranks


def _stack(streams: Ints, counts: Ints, side: int, k: int) -> Floats:
    """Where each stream (left cluster, right cluster, segment) starts on one side."""
    order = np.lexsort((streams[:, 2], streams[:, 1 - side], streams[:, side]))
    tops = np.empty(len(streams))
    tops[order] = (np.cumsum(counts[order]) - counts[order]) / counts.sum()
    gaps: Floats = 0.2 * (streams[:, side] + 0.5) / k
    return tops + gaps


def _band(x0: float, x1: float, y0: float, y1: float, height: float) -> Path:
    middle = (x0 + x1) / 2
    top = [(x0, y0), (middle, y0), (middle, y1), (x1, y1)]
    bottom = [(x, y + height) for x, y in reversed(top)]
    curve = [Path.CURVE4] * 3
    return Path([*top, *bottom, top[0]], [Path.MOVETO, *curve, Path.LINETO, *curve, Path.CLOSEPOLY])
