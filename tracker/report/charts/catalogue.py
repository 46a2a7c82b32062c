"""Every chart of a sweep, declared once for the report, the notebook and MLflow."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from matplotlib.axes import Axes

from tracker.core.curve import Reader, values_of
from tracker.core.sweep import Analysis
from tracker.report.blocks import Chart
from tracker.report.charts import curves, segments
from tracker.report.charts.canvas import Canvas, styled


@dataclass(frozen=True)
class Kind:
    title: str
    caption: str
    plot: Callable[[Analysis, int], Axes]
    needs: Reader = lambda p: p.inertia  # without which there is nothing to draw


EVIDENCE = {
    "inertia": Kind(
        "Inertia",
        "The best run of each k; the band shows how much worse a start can do. Past an elbow, more "
        "clusters gain little.",
        curves.inertia,
    ),
    "wcss_bcss": Kind(
        "Within against between",
        "The total sum of squares, split into what lies within clusters and between them.",
        curves.wcss_bcss,
    ),
    "silhouette": Kind(
        "Silhouette",
        "How much nearer rows are to their own cluster than to the next. Higher is better.",
        curves.silhouette,
        lambda p: p.silhouette,
    ),
    "separation": Kind(
        "Density valleys",
        "The weakest valley between neighbouring clusters. Above the line, all are parted by "
        "more than chance.",
        curves.separation,
        lambda p: p.separation,
    ),
    "gap": Kind(
        "Gap statistic",
        "How much tighter the clusters are than in uniform noise. The bars, often smaller than "
        "the dots, are one standard error.",
        curves.gap,
        lambda p: p.gap,
    ),
    "stability": Kind(
        "Stability",
        "How well refits on resampled rows find the same segments: the mean, and each segment "
        "as a dot. Below 0.6 a segment is not to be trusted.",
        curves.stability,
        lambda p: p.stability,
    ),
    "flow": Kind(
        "How rows flow as k grows",
        "A real segment runs on as one band; an arbitrary one is cut up again at every k.",
        segments.flow,
        lambda p: p.silhouette,
    ),
}
INITS = {
    "init_inertia": Kind(
        "Inertia by init",
        "Each mark is one start, as a percentage above the best start of its k. Lower is better.",
        curves.init_inertia,
    ),
    "init_chance": Kind(
        "Chance that one start finds the best",
        "The share of starts within 0.01% of the best start of their k.",
        curves.init_chance,
    ),
}
SEGMENTS = {
    "scatter": Kind(
        "Where the segments lie",
        "Up to 2,000 rows, with the middle of each segment numbered.",
        segments.scatter,
    ),
    "heatmap": Kind(
        "What sets each segment apart",
        "Standard deviations above (red) or below (blue) the mean of all rows; the deepest "
        "shade is 2.5 or more. The largest come first.",
        segments.heatmap,
    ),
    "silhouette_profile": Kind(
        "Silhouette profile",
        "The plotted rows of each segment, best placed first. Rows below zero sit nearer to "
        "another segment.",
        segments.silhouette_profile,
        lambda p: p.silhouette,
    ),
}
# For the values of k that nothing picked, of which there may be many.
OVERVIEW = {
    "scatter": replace(
        SEGMENTS["scatter"],
        caption="Up to 500 rows, with the middle of each segment numbered.",
        plot=partial(segments.scatter, most_rows=500),
    )
}
_ALL = EVIDENCE | INITS | SEGMENTS


def available(analysis: Analysis) -> list[str]:
    return [name for name, kind in _ALL.items() if values_of(analysis.history.curve, kind.needs)]


def draw(name: str, analysis: Analysis, k: int) -> Canvas:
    return _drawn(_ALL[name], analysis, k)


def rendered(kinds: dict[str, Kind], analysis: Analysis, k: int, suffix: str = "") -> list[Chart]:
    return [
        Chart(name + suffix, kind.title, kind.caption, _drawn(kind, analysis, k).svg())
        for name, kind in kinds.items()
        if values_of(analysis.history.curve, kind.needs)
    ]


def _drawn(kind: Kind, analysis: Analysis, k: int) -> Canvas:
    with styled():
        return cast(Canvas, kind.plot(analysis, k).figure)
