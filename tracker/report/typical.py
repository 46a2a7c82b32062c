"""The typical values of the segments of one k, in original units."""

from collections import defaultdict
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from tracker.core.arrays import Floats, most_telling
from tracker.core.display import number, percent, resolution, short_names
from tracker.core.segment import Profile, Segment
from tracker.core.sweep import Analysis
from tracker.report.blocks import Table, shade
from tracker.report.tables import segment_label


class Series(NamedTuple):
    """A column, or one value of a text column, across the segments."""

    label: str
    by_segment: dict[int, Profile]
    effects: Floats  # in the order of the segments


def telling(
    profiles: list[Profile], segments: list[Segment], count: int, name_length: int
) -> list[Series]:
    """Those with the largest effects, the largest first."""
    found: dict[int, dict[int, Profile]] = defaultdict(dict)
    for row in profiles:
        found[row.position][row.segment] = row
    labels = {at: _label(next(iter(own.values()))) for at, own in found.items()}
    short = short_names(labels.values(), name_length)
    series = [
        Series(
            short[labels[at]],
            own,
            np.array([own[s.number].effect if s.number in own else 0 for s in segments]),
        )
        for at, own in found.items()
    ]
    effects = np.array([each.effects for each in series]).T
    return [series[j] for j in most_telling(effects, count)] if series else []


def left_out(analysis: Analysis, shown: list[Series], *roles: str) -> int:
    """How many columns of these roles are not among them."""
    names = {row.column_name for each in shown for row in each.by_segment.values()}
    return sum(each.role in roles and each.column not in names for each in analysis.sweep.roles)


def table(analysis: Analysis, k: int, most_cells: int) -> Table:
    segments = analysis.history.segments(k)
    series = telling(
        analysis.history.profiles(k), segments, max(most_cells // len(segments), 3), 60
    )
    grid = [
        ["", *map(segment_label, segments)],
        ["rows", *(f"{s.size:,}" for s in segments)],
    ]
    for name in ("stability", "silhouette"):
        values = [getattr(each, name) for each in segments]
        grid += [[name, *("" if v is None else f"{v:.2f}" for v in values)]] * any(values)
    shades = {
        (i, j): shade(effect)
        for i, each in enumerate(series, len(grid))
        for j, effect in enumerate(each.effects.tolist(), 1)
        if abs(effect) >= 0.25
    }
    grid += [_row(each, segments) for each in series]
    if len(segments) > max(len(grid), 6):  # a long table reads better than a wide one
        grid = [list(column) for column in zip(*grid, strict=True)]
        grid[0][0], shades = "segment", {(j, i): each for (i, j), each in shades.items()}
    more = left_out(analysis, series, "feature", "describe")
    sentences = [
        "Median, with the middle half of the rows in brackets; shares for text and flags. Red is "
        "above the average, blue below; the largest differences come first.",
        "* Not clustered on." * any(not _first(each).is_feature for each in series),
        f"Columns left out, which differ less or have no typical value: {more:,}." * bool(more),
    ]
    return Table(
        grid[0],
        grid[1:],
        frozenset({0}),
        caption=" ".join(filter(None, sentences)),
        shades={(i - 1, j): each for (i, j), each in shades.items()},
    )


def _first(series: Series) -> Profile:
    return next(iter(series.by_segment.values()))


def _label(profile: Profile) -> str:
    return f"{profile.column_name} = {profile.value}" if profile.value else profile.column_name


def _row(series: Series, segments: list[Segment]) -> list[str]:
    own = series.by_segment.values()
    spreads = [(each.q3 or 0) - (each.q1 or 0) for each in own]
    step = resolution((each.mean for each in own), spreads)
    # Where a segment has mostly one value, as in a rare count, only means tell segments apart.
    as_means = _first(series).kind == "number" and any(
        each.q1 is not None
        and each.q1 == each.q3
        and number(each.q1, step) != number(each.mean, step)
        for each in own
    )
    cells = {r.segment: number(r.mean, step) if as_means else _typical(r, step) for r in own}
    label = series.label + " (mean)" * as_means + " *" * (not _first(series).is_feature)
    return [label, *(cells.get(each.number, "") for each in segments)]


def _typical(profile: Profile, step: float) -> str:
    if profile.kind == "share":
        return percent(profile.mean)
    if profile.kind == "date":
        return str(date(1970, 1, 1) + timedelta(days=int(profile.median or profile.mean)))
    if profile.q1 is None or profile.median is None or profile.q3 is None:
        return f"{number(profile.mean, step)} (mean)"
    low, median, high = (number(each, step) for each in (profile.q1, profile.median, profile.q3))
    return median if low == high else f"{median} ({low} to {high})"
