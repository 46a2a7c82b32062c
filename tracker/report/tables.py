"""Tables that the terminal and the report share."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from tracker.core import candidate
from tracker.core.display import number, percent
from tracker.core.segment import Segment
from tracker.core.sweep import Analysis
from tracker.core.verdict import InitComparison
from tracker.report.blocks import Bar, Bars, Block, Table, Text, colour


def precise(value: float) -> str:
    return f"{value:,.3f}" if 0.1 <= value < 1e4 else number(value)


def segment_label(segment: Segment) -> str:
    return f"{segment.segment} {segment.name}" if segment.name else str(segment.segment)


def segment_bars(analysis: Analysis, k: int) -> Bars:
    """With one more for the clusters that are too small to be segments, so that they add up."""
    rows = [
        (segment_label(s), s.description, s.size, s.share, s.number)
        for s in analysis.history.segments(k)
    ]
    if small := analysis.history.outliers(k):
        what = f"{len(small)} cluster{'s' * (len(small) > 1)} too small to count"
        rows.append(("–", what, sum(c.size for c in small), sum(c.share for c in small), 0))
    largest = max(row[3] for row in rows)
    return Bars([
        Bar(label, text, f"{size:,} ({percent(share)})", share / largest, colour(number))
        for label, text, size, share, number in rows
    ])  # fmt: skip


def table_of[Row](
    rows: Sequence[Row], columns: dict[str, tuple[Callable[[Row], Any], Callable[[Any], str]]]
) -> Table:
    """Header → how to read a value, and how to write it. Columns without values are left out."""
    shown = {h: c for h, c in columns.items() if any(c[0](row) is not None for row in rows)}
    cells = [
        ["" if (value := read(row)) is None else write(value) for read, write in shown.values()]
        for row in rows
    ]
    words = frozenset(i for i, (_, write) in enumerate(shown.values()) if write is str)
    return Table(list(shown), cells, words)


def k_table(
    analysis: Analysis, marked: int, most_rows: int | None = None, *, labels: bool = False
) -> Table:
    verdict, curve, picked = analysis.verdict, analysis.history.curve, defaultdict(list)
    for name, pick in verdict.criteria.items():
        picked[pick.k].append(pick.label if labels else name)
    if marked != verdict.k:
        picked[marked].insert(0, "the decision")
        picked[verdict.k].insert(0, "the recommendation")
    telling = sorted(
        curve, key=lambda k: (k not in (marked, verdict.k), not picked[k], abs(k - marked))
    )
    ks = sorted(telling[:most_rows])
    has_small = any(analysis.history.outliers(k) for k in ks)
    table = table_of([curve[k] for k in ks], {
        "k": (lambda p: p.k, format),
        "segments": (lambda p: p.n_segments if has_small else None, format),
        "inertia": (lambda p: p.inertia, precise),
        "explained": (lambda p: p.explained, "{:.1%}".format),
        "silhouette": (lambda p: p.silhouette, "{:.3f}".format),
        "stability": (lambda p: p.stability, "{:.2f}".format),
        "agreement": (lambda p: p.agreement, "{:.2f}".format),
        "smallest": (lambda p: p.smallest_cluster, "{:,}".format),
        "ARI": (lambda p: p.adjusted_rand, "{:.3f}".format),
        "outcome explained": (lambda p: p.outcome_explained, "{:.1%}".format),
        "picked by": (lambda p: ", ".join(picked[p.k]), str),
    })  # fmt: skip
    caption = f"{len(curve) - len(ks)} more k are in `--json` and the report."
    return replace(table, marked=ks.index(marked), caption=caption * (len(ks) < len(curve)))


def candidate_table(analysis: Analysis) -> Table:
    """Each recipe at its best k."""
    ranked = candidate.ranked(analysis.history.candidates)
    best = {each.recipe: each for each in reversed(ranked)}
    rows = [each for each in ranked if best[each.recipe] is each]
    table = table_of(rows, {
        "recipe": (lambda c: c.recipe, str),
        "k": (lambda c: c.k, format),
        "agreement": (lambda c: c.agreement, "{:.3f}".format),
        "votes": (lambda c: sum(e.votes for e in ranked if e.recipe == c.recipe), format),
        "what it is": (lambda c: c.description, str),
    })  # fmt: skip
    caption = "Each recipe at its best k. Agreement is the mean adjusted Rand index to all votes."
    return replace(table, marked=[each.chosen for each in rows].index(True), caption=caption)


def criteria_table(analysis: Analysis) -> Table:
    rows = [[p.label, str(p.k or "–"), p.reason] for p in analysis.verdict.criteria.values()]
    return Table(["criterion", "k", "why"], rows, frozenset({0, 2}))


def init_table(overall: InitComparison, at_k: InitComparison | None = None, k: int = 0) -> Table:
    """Over all k, with the inertias at one k beside it."""
    local = {row.init: row for row in (at_k or overall).table}
    return table_of(overall.table, {
        "init": (lambda row: row.init, str),
        "finds best": (lambda row: row.share_best, percent),
        "above best": (lambda row: row.mean_excess, "{:.2%}".format),
        "iterations": (lambda row: row.mean_iterations, "{:,.1f}".format),
        "ms/fit": (lambda row: row.mean_seconds * 1000, number),
        f"best, k={k}": (lambda row: local.get(row.init, row).best_inertia, precise),
        "mean": (lambda row: local.get(row.init, row).mean_inertia, precise),
        "spread": (lambda row: local.get(row.init, row).inertia_spread, precise),
    })  # fmt: skip


def init_by_k_table(analysis: Analysis) -> Table:
    inits, rows = analysis.sweep.options.init, []
    for k, found in analysis.inits_by_k.items():
        needed = {row.init: row.starts_for_99 for row in found.table}
        p_value = "" if found.p_value is None else f"{found.p_value:.3f}"
        starts = (f"{needed[init]:,}" if needed[init] else "never found" for init in inits)
        rows += [[str(k), "tie" if found.tie else found.init, p_value, *starts]] * (k > 1)
    headers = ["k", "winner", "p", *(f"{init}: starts for 99%" for init in inits)]
    return Table(headers, rows, frozenset({1}))


def segment_table(analysis: Analysis, k: int) -> Table:
    return table_of(analysis.history.segments(k), {
        "segment": (segment_label, str),
        "rows": (lambda s: s.size, "{:,}".format),
        "share": (lambda s: s.share, percent),
        "silhouette": (lambda s: s.silhouette, "{:.2f}".format),
        "stability": (lambda s: s.stability, "{:.2f}".format),
        "what sets it apart": (lambda s: s.description, str),
    })  # fmt: skip


def against_truth(analysis: Analysis, k: int) -> list[Block]:
    history, segments = analysis.history, analysis.history.segments(k)
    if not (segments and (truth := history.sweep.options.truth)):
        return []
    values = list(segments[0].truth or {})
    rows = [[segment_label(s), *map("{:,}".format, (s.truth or {}).values())] for s in segments]
    heading = f"Against {truth}: adjusted Rand index {history.curve[k].adjusted_rand:.3f}"
    return [Text(heading, "heading"), Table(["segment", *values], rows, frozenset({0}))]


def roles_table(analysis: Analysis) -> Table:
    """Columns that were treated alike share a row."""
    groups = defaultdict(list)
    for row in analysis.sweep.roles:
        groups[row.role, row.reason].append(row.column)
    order = ["feature", "id", "describe", "truth", "weight", "outcome", "set aside"]
    rows = [
        [role, ", ".join(names), reason]
        for (role, reason), names in sorted(groups.items(), key=lambda g: order.index(g[0][0]))
    ]
    return Table(["role", "columns", "why"], rows, frozenset({0, 1, 2}))
