"""Every chart of a sweep, declared once for the report, the notebook and MLflow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from matplotlib.axes import Axes

from tracker.report import curve_charts, segment_charts
from tracker.report.canvas import Canvas, styled
from tracker.report.material import Chart, Material
from tracker.specs import Analysis


@dataclass(frozen=True)
class Kind:
    title: str
    caption: str
    plot: Callable[[Material, int], Axes]
    needs: str = "inertia"  # a measure without which there is nothing to draw


EVIDENCE = {
    "inertia": Kind(
        "Inertia",
        "The best run of each k; the band reaches up to the worst seed. Past an elbow, more "
        "clusters gain little.",
        curve_charts.inertia,
    ),
    "wcss_bcss": Kind(
        "Within against between",
        "The total sum of squares, split into what lies within clusters and between them.",
        curve_charts.wcss_bcss,
    ),
    "silhouette": Kind(
        "Silhouette",
        "How much nearer rows are to their own cluster than to the next. Higher is better.",
        curve_charts.silhouette,
        "silhouette",
    ),
    "separation": Kind(
        "Density valleys",
        "The weakest valley between neighbouring clusters. Above the line, all are parted by "
        "more than chance.",
        curve_charts.separation,
        "separation",
    ),
    "gap": Kind(
        "Gap statistic",
        "How much tighter the clusters are than in uniform noise. The bars, often smaller than "
        "the dots, are one standard error.",
        curve_charts.gap,
        "gap",
    ),
    "stability": Kind(
        "Stability",
        "How well refits on resampled rows find the same segments: the mean, and each segment "
        "as a dot. Below 0.6 a segment is not to be trusted.",
        curve_charts.stability,
        "stability",
    ),
    "flow": Kind(
        "How rows flow as k grows",
        "A real segment runs on as one band; an arbitrary one is cut up again at every k.",
        segment_charts.flow,
        "silhouette",
    ),
}
INITS = {
    "init_inertia": Kind(
        "Inertia by init",
        "Each mark is one start, as a percentage above the best start of its k. Lower is better.",
        curve_charts.init_inertia,
    ),
    "init_chance": Kind(
        "Chance that one start finds the best",
        "The share of starts within 0.01% of the best start of their k.",
        curve_charts.init_chance,
    ),
}
SEGMENTS = {
    "scatter": Kind(
        "Where the segments lie",
        "Up to 2,000 rows, with each centroid numbered.",
        segment_charts.scatter,
    ),
    "heatmap": Kind(
        "What sets each segment apart",
        "Standard deviations above (red) or below (blue) the mean of all rows; the darkest is "
        "2.5 or more.",
        segment_charts.heatmap,
    ),
    "silhouette_profile": Kind(
        "Silhouette profile",
        "The plotted rows of each segment, best placed first. Rows below zero sit nearer to "
        "another segment.",
        segment_charts.silhouette_profile,
        "silhouette",
    ),
}
_ALL = EVIDENCE | INITS | SEGMENTS


def available(analysis: Analysis) -> list[str]:
    curve = analysis.history.curve
    return [
        name for name, kind in _ALL.items() if any(row[kind.needs] is not None for row in curve)
    ]


def draw(name: str, material: Material, k: int) -> Canvas:
    with styled():
        return cast(Canvas, _ALL[name].plot(material, k).figure)


def rendered(kinds: dict[str, Kind], material: Material, k: int, suffix: str = "") -> list[Chart]:
    names = [name for name in available(material.analysis) if name in kinds]
    return [
        Chart(name + suffix, kinds[name].title, kinds[name].caption, draw(name, material, k).svg())
        for name in names
    ]
