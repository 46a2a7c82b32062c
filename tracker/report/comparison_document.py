"""What a comparison of sweeps says. It never ranks them by inertia or silhouette."""

from dataclasses import replace
from typing import cast

from tracker.core.display import percent
from tracker.core.sweep import Analysis, Comparison
from tracker.report import tables
from tracker.report.blocks import DEEPEST, Block, Chart, Document, Gallery, Table, Text, shade


def _one_matrix(compared: Comparison) -> bool:
    return len({analysis.sweep.dataset_id for analysis in compared.analyses}) == 1


def summary_blocks(compared: Comparison) -> list[Block]:
    """For the terminal."""
    return [
        Text(_headline(compared), "heading"),
        *_opening(compared),
        Text(f"The segments of {compared.leading.sweep.name}", "heading"),
        tables.segment_table(compared.leading, compared.leading.chosen_k),
        *_mapping(compared),
        *_method(compared),
    ]


def build(compared: Comparison) -> Document:
    in_order = sorted(compared.analyses, key=lambda each: each is not compared.leading)
    segments: list[Block] = []
    for each in in_order:
        title = Text(f"{each.sweep.name} · {each.chosen.headline}", "heading")
        segments += [title, tables.segment_bars(each, each.chosen_k)]
    sections: dict[str, list[Block]] = {
        "Segments": segments,
        "How they map onto each other": _mapping(compared),
        "Curves": [Gallery(_curves(compared.analyses))],
        "Method": _method(compared),
    }
    names = ", ".join(analysis.sweep.name for analysis in compared.analyses)
    return Document("Comparison", names, _headline(compared), "", _opening(compared), sections)


def _headline(compared: Comparison) -> str:
    if winner := compared.winner:
        count = len(winner.history.segments(winner.chosen_k))
        advice = f"{winner.sweep.name}, with {count} segment{'s' * (count > 1)}."
        if winner.verdict.structure == "none":
            return (
                f"None of these sweeps finds natural clusters. If you need segments, use {advice}"
            )
        return f"Use {advice}"
    found = sum(each.verdict.structure != "none" for each in compared.analyses)
    return f"Clusters show in {found or 'none'} of the {len(compared.analyses)} sweeps."


def _opening(compared: Comparison) -> list[Block]:
    return [Text(compared.reason), _verdicts(compared)]


def _mapping(compared: Comparison) -> list[Block]:
    blocks: list[Block] = []
    for other in compared.analyses:
        if table := _overlap(compared, other):
            title = f"{compared.leading.sweep.name} (down) in {other.sweep.name} (across)"
            blocks += [Text(title, "heading"), table]
    return [*blocks, Text("How far their segments agree", "heading"), _agreement(compared)]


def _overlap(compared: Comparison, other: Analysis) -> Table | None:
    own = (each for each in compared.overlaps if each.sweep == other.sweep.name)
    if not (counts := {(each.leading_segment, each.segment): each.rows for each in own}):
        return None

    def labels(analysis: Analysis, side: int) -> dict[int | None, str]:
        segments = analysis.history.segments(analysis.chosen_k)
        known = {each.segment: tables.segment_label(each) for each in segments} | {None: "none"}
        return {n: label for n, label in known.items() if any(pair[side] == n for pair in counts)}

    down, across = labels(compared.leading, 0), labels(other, 1)
    rows, shades = [], dict[tuple[int, int], str]()
    for i, (was, label) in enumerate(down.items()):
        sizes = [counts.get((was, now), 0) for now in across]
        rows.append([label, *(percent(size / sum(sizes)) if size else "" for size in sizes)])
        shades |= {(i, j): shade(-DEEPEST * n / sum(sizes)) for j, n in enumerate(sizes, 1) if n}
    caption = "Where the rows of each segment lie in the other sweep."
    return Table(["segment", *across.values()], rows, frozenset({0}), None, caption, shades)


def _method(compared: Comparison) -> list[Block]:
    names = [analysis.sweep.name for analysis in compared.analyses]
    differences = [[name, *values] for name, values in compared.differences.items()]
    caution = "Inertias and silhouettes cannot be compared across rows, columns or recipes."
    return [
        Text("What differs", "heading"),
        Table(
            ["", *names],
            differences,
            frozenset(range(len(names) + 1)),
            None,
            caution * (not _one_matrix(compared)),
        )
        if differences
        else Text("Nothing in the clustered data or the options."),
        Text("Init, across all of them", "heading"),
        Text(compared.inits.reason),
        tables.init_table(compared.inits),
    ]


def _curves(analyses: list[Analysis]) -> list[Chart]:
    from tracker.report.charts import curves
    from tracker.report.charts.canvas import Canvas, styled

    with styled():
        plots = {
            f"inertia-{i}": (a.sweep.name, "Inertia, on its own scale.", curves.inertia_alone(a))
            for i, a in enumerate(analyses, 1)
        }
        if any(row.stability for analysis in analyses for row in analysis.history.curve.values()):
            caption = "How well refits find the same segments."
            plots["stability"] = "Stability", caption, curves.stabilities(analyses)
    return [
        Chart(n, title, text, cast(Canvas, p.figure).svg()) for n, (title, text, p) in plots.items()
    ]


def _verdicts(compared: Comparison) -> Table:
    analyses, support = compared.analyses, compared.support
    best = [each.history.curve[each.chosen_k] for each in analyses]

    def k(each: Analysis) -> str:
        overruled = each.chosen_k != each.verdict.k
        return f"{each.chosen_k}" + f" (chosen; recommended {each.verdict.k})" * overruled

    table = tables.table_of(range(len(analyses)), {
        "sweep": (lambda i: analyses[i].sweep.name, str),
        "recipe": (lambda i: analyses[i].sweep.recipe.method, str),
        "k": (lambda i: k(analyses[i]), format),
        "structure": (lambda i: analyses[i].chosen.structure, str),
        "agreement with votes": (lambda i: support and support[i], "{:.2f}".format),
        "stability": (lambda i: best[i].stability, "{:.2f}".format),
        "smallest": (lambda i: best[i].smallest_cluster / analyses[i].sweep.n_rows, percent),
        "inertia": (lambda i: best[i].inertia if _one_matrix(compared) else None, tables.precise),
    })  # fmt: skip
    won = (i for i, each in enumerate(analyses) if each is compared.winner)
    return replace(table, marked=next(won, None))


def _agreement(compared: Comparison) -> Table:
    def shown(index: float | None) -> str:
        return "too few rows" if index is None else f"{index:z.2f}"

    rows = [[r.a, r.b, f"{r.shared_rows:,}", shown(r.adjusted_rand)] for r in compared.agreement]
    caption = (
        "Adjusted Rand index: 1 is the same, 0 is chance. It uses the sampled rows that have the "
        "same id, or the same numbers, in both tables."
    )
    if len({":" in each.history.sample().keys[0] for each in compared.analyses}) > 1:
        caption += (
            " Sweeps from ktrack 0.1.0 hashed their rows differently, and match only each other."
        )
    return Table(
        ["sweep", "other sweep", "rows compared", "agreement"],
        rows,
        frozenset({0, 1}),
        caption=caption,
    )
