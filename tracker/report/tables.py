"""Tables that the terminal and the report share."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from tracker.report.material import Block, Table, Text
from tracker.specs import Analysis, InitVerdict, Row

# Header → (key, how to write the value).
_Columns = dict[str, tuple[str, Callable[[Any], str]]]


def number(value: float) -> str:
    """Enough digits to compare, and no exponent for the sizes that people meet."""
    size = abs(value)
    if size >= 1e12 or 0 < size < 1e-3:
        return f"{value:.3g}"
    if size >= 1_000:
        return f"{value:,.0f}" if size >= 10_000 else f"{value:.0f}"
    return f"{value:.3g}" if size >= 1 or size == 0 else f"{value:.2g}"


def precise(value: float) -> str:
    return f"{value:,.3f}" if 0.1 <= value < 1e4 else number(value)


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"


def segment_label(segment: Row) -> str:
    return f"{segment['segment']} {segment['name']}" if segment["name"] else str(segment["segment"])


def _decimals(places: int) -> Callable[[float], str]:
    return lambda value: f"{value:,.{places}f}"


def _table(rows: Sequence[Row], columns: _Columns, marked: int | None = None) -> Table:
    """Columns that no row has a value for are left out."""
    shown = {h: c for h, c in columns.items() if any(row.get(c[0]) is not None for row in rows)}
    cells = [
        ["" if row.get(key) is None else write(row[key]) for key, write in shown.values()]
        for row in rows
    ]
    words = frozenset(i for i, (_, write) in enumerate(shown.values()) if write is str)
    return Table(list(shown), cells, words, marked)


def k_table(analysis: Analysis, most_rows: int | None = None, *, labels: bool = False) -> Table:
    verdict, picked = analysis.verdict, defaultdict(list)
    for name, pick in verdict.criteria.items():
        picked[pick.k].append(pick.label if labels else name)
    rows: list[Row] = [
        row | {"picked": ", ".join(picked[row["k"]])} for row in analysis.history.curve
    ]
    if most_rows and len(rows) > most_rows:
        rows.sort(
            key=lambda row: (not row["picked"] and row["k"] != verdict.k, abs(row["k"] - verdict.k))
        )
        rows = sorted(rows[:most_rows], key=lambda row: row["k"])
    columns: _Columns = {
        "k": ("k", _decimals(0)),
        "inertia": ("inertia", precise),
        "explained": ("explained", "{:.1%}".format),
        "silhouette": ("silhouette", _decimals(3)),
        "stability": ("stability", _decimals(2)),
        "smallest": ("smallest_cluster", _decimals(0)),
        "ARI": ("adjusted_rand", _decimals(3)),
        "picked by": ("picked", str),
    }
    table = _table(rows, columns, [row["k"] for row in rows].index(verdict.k))
    hidden = len(analysis.history.curve) - len(rows)
    return (
        replace(table, caption=f"{hidden} more k are in `--json` and the report.")
        if hidden
        else table
    )


def criteria_table(analysis: Analysis) -> Table:
    rows = [
        {"label": pick.label, "k": pick.k or "–", "reason": pick.reason}
        for pick in analysis.verdict.criteria.values()
    ]
    return _table(rows, {"criterion": ("label", str), "k": ("k", format), "why": ("reason", str)})


def init_table(
    overall: InitVerdict, at_k: InitVerdict | None = None, k: int | None = None
) -> Table:
    """Over all k, with the inertias at one k beside it."""
    local = {row["init"]: row for row in at_k.table} if at_k else {}
    rows = [local.get(row["init"], {}) | row for row in overall.table]
    columns: _Columns = {
        "init": ("init", str),
        "finds best": ("share_best", percent),
        "above best": ("mean_excess", "{:.2%}".format),
        "iterations": ("mean_iterations", _decimals(1)),
        "ms/fit": ("mean_seconds", lambda seconds: number(seconds * 1000)),
        f"best, k={k}": ("best_inertia", precise),
        "mean": ("mean_inertia", precise),
        "spread": ("inertia_spread", precise),
    }
    return _table(rows, columns)


def init_by_k_table(analysis: Analysis) -> Table:
    rows = []
    for k, verdict in analysis.init_by_k.items():
        row: Row = {"k": k, "winner": "tie" if verdict.tie else verdict.init, "p": verdict.p_value}
        for each in verdict.table:
            needed = each["starts_for_99"]
            row[each["init"]] = f"{needed:,}" if needed else "never found"
        rows += [row] if k > 1 else []
    columns: _Columns = {
        "k": ("k", _decimals(0)),
        "winner": ("winner", str),
        "p": ("p", _decimals(3)),
    }
    for init in analysis.history.sweep["options"]["init"]:
        columns[f"{init}: starts for 99%"] = (init, format)
    return _table(rows, columns)


def segment_table(analysis: Analysis, k: int) -> Table:
    rows = [row | {"label": segment_label(row)} for row in analysis.history.segments(k)]
    columns: _Columns = {
        "segment": ("label", str),
        "rows": ("size", _decimals(0)),
        "share": ("share", percent),
        "silhouette": ("silhouette", _decimals(2)),
        "stability": ("stability", _decimals(2)),
        "what sets it apart": ("description", str),
    }
    return _table(rows, columns)


def against_truth(analysis: Analysis, k: int) -> list[Block]:
    history, segments = analysis.history, analysis.history.segments(k)
    if not (segments and (truth := history.sweep["options"]["truth"])):
        return []
    values = list(segments[0]["truth"])
    rows = [[segment_label(s), *(f"{s['truth'][value]:,}" for value in values)] for s in segments]
    heading = f"Against {truth}: adjusted Rand index {history.at(k)['adjusted_rand']:.3f}"
    return [Text(heading, "heading"), Table(["segment", *values], rows, frozenset({0}))]


def series_label(profile: Row) -> str:
    is_share = profile["kind"] == "share"
    return f"{profile['column_name']} = {profile['value']}" if is_share else profile["column_name"]


def profile_table(analysis: Analysis, k: int, profiles: list[Row]) -> Table:
    segments = analysis.history.segments(k)
    series = defaultdict(list)
    for row in profiles:
        series[not row["is_feature"], row["position"]].append(row)
    rows = []
    for (describes, _), own in sorted(series.items()):
        # Where a segment has mostly one value, as in a 0/1 column, only means tell segments apart.
        as_means = any(map(_is_mostly_one_value, own))
        cells = {r["segment"]: number(r["mean"]) if as_means else _typical(r) for r in own}
        label = series_label(own[0]) + " (mean)" * as_means + " *" * describes
        rows.append([label, *(cells.get(s["segment"], "") for s in segments)])
    caption = "Median, with the middle half of the rows in brackets; shares for text."
    caption += " * Not clustered on." * any(describes for describes, _ in series)
    headers = ["segment", *map(segment_label, segments)]
    sizes = ["rows", *(f"{segment['size']:,}" for segment in segments)]
    grid = [headers, sizes, *rows]
    if len(segments) > max(len(rows), 5):  # a long table reads better than a wide one
        grid = [list(column) for column in zip(*grid, strict=True)]
    return Table(grid[0], grid[1:], frozenset({0}), caption=caption)


def _typical(profile: Row) -> str:
    if profile["kind"] == "share":
        return percent(profile["mean"])
    if profile["kind"] == "date":
        return str(date(1970, 1, 1) + timedelta(days=int(profile["median"])))
    low, median, high = (number(profile[key]) for key in ("q1", "median", "q3"))
    return median if low == high else f"{median} ({low} to {high})"


def _is_mostly_one_value(profile: Row) -> bool:
    if profile["kind"] != "number":
        return False
    return number(profile["q1"]) == number(profile["q3"]) != number(profile["mean"])


def roles_table(analysis: Analysis) -> Table:
    """Columns that were treated alike share a row."""
    groups = defaultdict(list)
    for row in analysis.history.sweep["roles"]:
        groups[row["role"], row["reason"]].append(row["column"])
    order = ["feature", "id", "describe", "truth", "set aside"]
    rows = [
        [role, ", ".join(names), reason]
        for (role, reason), names in sorted(groups.items(), key=lambda g: order.index(g[0][0]))
    ]
    return Table(["role", "columns", "why"], rows, frozenset({0, 1, 2}))
