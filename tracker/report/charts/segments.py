"""Charts of the segments at one k."""

import itertools

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path
from rich.cells import cell_len

from tracker.core.arrays import Floats, Ints
from tracker.core.sweep import Analysis
from tracker.report.blocks import colour
from tracker.report.charts.canvas import INK, MUTED, axes, over_k, shorten
from tracker.report.tables import series_label

_MARKERS = "o^sDvP<X>"
_HEATMAP_ROWS = 16
_FLOW_COLUMNS = 8


def scatter(analysis: Analysis, k: int) -> Axes:
    sample, history = analysis.history.sample(), analysis.history
    x, y, labels = np.array(sample.x, float), np.array(sample.y, float), np.array(sample.plotted(k))
    names = [*sample.axes, ""]
    if len(sample.axes) == 1:
        y = np.random.default_rng(0).uniform(-1, 1, len(x))  # one feature: spread out to be seen
    chart = axes(names[0], names[1], height=4.9)
    segments = history.segments(k)
    size, crowded = (4.5 if len(x) < 500 else 3), len(segments) > 15
    for segment in segments:
        rows, number = labels == segment.cluster, segment.number
        marker = _MARKERS[(number - 1) % len(_MARKERS)]
        chart.plot(x[rows], y[rows], marker, color=colour(number), ms=size, mew=0, alpha=0.65)
        at = segment.x, segment.y
        if crowded:  # a badge would hide its whole cluster
            chart.plot(*at, ".", color=INK, ms=3, zorder=3)
            chart.annotate(str(number), at, (4, 4), textcoords="offset points", size=8)
        else:
            chart.plot(*at, "o", ms=17, mfc="white", mec=colour(number), mew=2, zorder=3)
            chart.text(*at, str(number), ha="center", va="center_baseline", weight="bold")
    if len(sample.axes) == 1:
        chart.set_yticks([])
    if history.outliers(k):
        chart.text(
            1, 1.02, "outliers not shown", transform=chart.transAxes, ha="right", color=MUTED
        )
    return chart


def silhouette_profile(analysis: Analysis, k: int) -> Axes:
    segments = analysis.history.segments(k)
    chart = axes("silhouette", "segment", height=max(2.5, min(0.16 * len(segments), 8)))
    top, middles = 0.0, []
    for segment in segments:
        values = segment.silhouettes[::-1]
        height = max(segment.share, 0.6 / len(segments))
        rows = top + np.linspace(0, height, len(values))
        chart.fill_betweenx(rows, 0, values, color=colour(segment.number), lw=0)
        middles.append(top + height / 2)
        top += height + 0.1 / len(segments)
    for segment, middle in zip(segments, middles, strict=True):
        where = chart.get_yaxis_transform()
        chart.text(
            -0.015,
            middle,
            str(segment.number),
            transform=where,
            ha="right",
            va="center",
            color=MUTED,
        )
    if (mean := analysis.history.curve[k].silhouette) is not None:
        chart.axvline(mean, color=INK, ls="--", lw=1)
        chart.text(
            mean, 1.02, f"mean {mean:.2f}", transform=chart.get_xaxis_transform(), ha="center"
        )
    chart.set(ylim=(top, -0.02), yticks=[], xlim=(min(-0.1, chart.get_xlim()[0]), 1))
    return chart


def heatmap(analysis: Analysis, k: int) -> Axes:
    numbers = [segment.number for segment in analysis.history.segments(k)]
    profiles = analysis.history.profiles(k)
    features = [row for row in profiles if row.is_feature] or profiles
    if not features:
        return axes("no column to profile, or too few rows", "", height=1.2)
    names = {row.position: series_label(row) for row in features}
    effects = {position: np.zeros(len(numbers)) for position in names}
    for row in features:
        effects[row.position][numbers.index(row.segment)] = row.effect
    shown = sorted(names, key=lambda p: -np.minimum(np.abs(effects[p]), 2).sum())[:_HEATMAP_ROWS]
    labels = [shorten(names[position], 26) for position in shown]
    grid = np.array([effects[position] for position in shown])

    left = min(0.25 + 0.075 * max(map(cell_len, labels)), 2.6)
    height = 0.8 + len(shown) * (0.5 if len(shown) < 6 else 0.25)
    chart = axes("segment", "", height=height, left=left)
    edge = 1.5 if len(numbers) <= 20 else 0
    chart.pcolormesh(grid, cmap="RdBu_r", vmin=-2.5, vmax=2.5, edgecolors="white", lw=edge)
    if len(numbers) <= 8:
        for (i, j), effect in np.ndenumerate(grid):
            if abs(effect) >= 0.25:
                ink = "white" if abs(effect) > 1.4 else INK
                text = f"{effect:+.1f}".replace("-", "−")
                chart.text(j + 0.5, i + 0.5, text, ha="center", va="center", size=8.5, color=ink)
    step = -(-len(numbers) // 13)
    chart.set_xticks(np.arange(len(numbers))[::step] + 0.5, map(str, numbers[::step]))
    chart.set(ylim=(len(shown), 0), yticks=[])
    for i, label in enumerate(labels):
        where = chart.get_yaxis_transform()
        chart.text(-0.015, i + 0.5, label, transform=where, ha="right", va="center", size=9)
    if len(names) > len(shown):
        text = f"the {len(shown)} most telling features"
        chart.text(1, 1.02, text, transform=chart.transAxes, ha="right", size=9, color=MUTED)
    chart.tick_params(length=0)
    chart.spines[:].set_visible(False)
    return chart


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
                colours.append(colour(stream[2]) if stream[2] else MUTED)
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
