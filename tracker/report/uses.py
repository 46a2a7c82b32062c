"""What there is to do with the segments: rules, outcomes, moves and anomalies."""

from dataclasses import replace

from tracker.core.display import number, percent, resolution
from tracker.core.segment import Moves, Segment
from tracker.core.sweep import Analysis
from tracker.report.blocks import Block, Table, Text
from tracker.report.summary import of_moves
from tracker.report.tables import segment_label, table_of


def rule_blocks(analysis: Analysis, k: int) -> list[Block]:
    segments = [each for each in analysis.history.segments(k) if each.rule]
    table = table_of(segments, {
        "segment": (segment_label, str),
        "rule": (lambda s: s.rule, str),
        "precision": (lambda s: s.rule_precision, percent),
        "coverage": (lambda s: s.rule_coverage, percent),
    })  # fmt: skip
    caption = (
        "Precision: of the rows that meet the rule, how many are in the segment. Coverage: of the "
        "segment, how many meet it."
    )
    return [Text("Rules of thumb", "heading"), replace(table, caption=caption)] if segments else []


def outcome_blocks(analysis: Analysis, k: int) -> list[Block]:
    options, explained = analysis.sweep.options, analysis.history.curve[k].outcome_explained
    segments = [each for each in analysis.history.segments(k) if each.outcome is not None]
    if not segments:
        return []
    margins = ((s.outcome_high or 0) - (s.outcome_low or 0) for s in segments)
    step = resolution((s.outcome or 0 for s in segments), margins)

    def shown(value: float | None) -> str:
        return percent(value or 0) if options.outcome_is_share else number(value or 0, step)

    table = table_of(sorted(segments, key=lambda s: -(s.outcome or 0)), {
        "segment": (segment_label, str),
        "rate" if options.outcome_is_share else "mean": (lambda s: s.outcome, shown),
        "95% interval": (lambda s: f"{shown(s.outcome_low)} to {shown(s.outcome_high)}", format),
        "rows": (lambda s: s.size, "{:,}".format),
    })  # fmt: skip
    caption = (
        f"It had no part in making the segments, which explain {percent(explained or 0)} of its "
        f"variance."
    )
    return [Text(f"Ranked by {options.outcome}", "heading"), replace(table, caption=caption)]


def moves_table(analysis: Analysis, moves: Moves) -> Table:
    labels = {str(each.segment): segment_label(each) for each in analysis.history.segments(moves.k)}
    counts, (old, new) = {(m.was, m.now): f"{m.size:,}" for m in moves.counts}, moves.sides()
    rows = [[labels.get(was, was), *(counts.get((was, now), "") for now in new)] for was in old]
    totals = of_moves(moves)
    said = ", ".join(
        f"{totals[kind]:,} {kind}" for kind in ("stayed", "moved", "arrived", "departed")
    )
    caption = f"From {moves.old} (down) to {moves.new} (across), at k = {moves.k}: {said}."
    return Table(
        ["from \\ to", *(labels.get(now, now) for now in new)],
        rows,
        frozenset({0}),
        caption=caption,
    )


def origin_blocks(analysis: Analysis, k: int) -> list[Block]:
    segments = [each for each in analysis.history.segments(k) if each.earlier]
    old = sorted({was for each in segments for was in each.earlier or ()}, key=int)

    def shares(segment: Segment) -> list[str]:
        counts = segment.earlier or {}
        return [percent(counts[was] / sum(counts.values())) if was in counts else "" for was in old]

    rows = [[segment_label(each), *shares(each)] for each in segments]
    caption = "Each segment's rows, by the segment that the earlier sweep gives them."
    table = Table(
        ["segment", *(f"was {was}" for was in old)], rows, frozenset({0}), caption=caption
    )
    return [Text("Against the sweep aligned with", "heading"), table] if segments else []


def anomaly_blocks(analysis: Analysis) -> list[Block]:
    if not (detector := analysis.history.detector()):
        return []
    count, columns = detector.flagged
    said = (
        f"Scored as if they were new, {count:,} of {detector.rows:,} rows are flagged, which is "
        "how the default rate of 1% is set. `ktrack predict` flags new rows, and gives a "
        "reason for each."
    )
    rows = [[name, f"{rows:,}"] for name, rows in list(columns.items())[:8]]
    watched = ", ".join(each.column for each in detector.watched[:12])
    return [
        Text(said),
        Table(["strangest column", "flagged rows"], rows, frozenset({0})),
        *[Text(f"A value not seen before also counts, in: {watched}.")] * bool(watched),
    ]
