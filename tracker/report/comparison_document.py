"""What a comparison of sweeps says. It never ranks them by inertia or silhouette."""

from typing import cast

from tracker.core.display import percent
from tracker.core.sweep import Comparison
from tracker.report import tables
from tracker.report.blocks import Block, Chart, Document, Gallery, Table, Text


def _one_matrix(compared: Comparison) -> bool:
    return len({analysis.sweep.dataset_id for analysis in compared.analyses}) == 1


def summary_blocks(compared: Comparison) -> list[Block]:
    """Everything but the charts, so the terminal can show it too."""
    names = [analysis.sweep.name for analysis in compared.analyses]
    differences = [[name, *values] for name, values in compared.differences.items()]
    blocks: list[Block] = [Text("Verdicts", "heading"), _verdicts(compared)]
    if not _one_matrix(compared):
        caution = (
            "These sweeps differ in their rows, columns or scaling, so their inertias and "
            "silhouettes cannot be compared. Go by stability and agreement."
        )
        blocks.append(Text(caution, "note"))
    return [
        *blocks,
        Text("What differs", "heading"),
        Table(["", *names], differences, frozenset(range(len(names) + 1)))
        if differences
        else Text("Nothing in the clustered data or the options."),
        Text("How far their segments agree", "heading"),
        _agreement(compared),
        Text("Init, across all of them", "heading"),
        Text(compared.inits.reason),
        tables.init_table(compared.inits),
    ]


def build(compared: Comparison) -> Document:
    from tracker.report.charts import curves
    from tracker.report.charts.canvas import Canvas, styled

    analyses = compared.analyses
    with styled():
        plots = {
            f"inertia-{i}": (
                f"{i}: {a.sweep.name}",
                "Inertia, on its own scale.",
                curves.inertia_alone(a),
            )
            for i, a in enumerate(analyses, 1)
        }
        if any(row.stability for analysis in analyses for row in analysis.history.curve.values()):
            caption = "How well refits find the same segments. This can be compared."
            plots["stability"] = "Stability", caption, curves.stabilities(analyses)
    charts = [
        Chart(n, title, text, cast(Canvas, p.figure).svg()) for n, (title, text, p) in plots.items()
    ]

    names = ", ".join(analysis.sweep.name for analysis in analyses)
    return Document(
        "Comparison",
        names,
        _headline(compared),
        "",
        summary_blocks(compared),
        {"Curves": [Gallery(charts)]},
    )


def _headline(compared: Comparison) -> str:
    found = [a.chosen_k for a in compared.analyses if a.decision or a.verdict.structure != "none"]
    ks, count = " or ".join(map(str, sorted(set(found)))), len(compared.analyses)
    if not found:
        return "None of these sweeps finds natural clusters."
    if len(found) < count:
        return f"Clusters show in {len(found)} of the {count} sweeps, at k = {ks}."
    if len(set(found)) > 1:
        return f"The sweeps differ: k = {ks}."
    known = [row.adjusted_rand for row in compared.agreement if row.adjusted_rand is not None]
    differently = ", but group the rows differently" if min(known, default=1) < 0.8 else ""
    return f"{'Both' if count == 2 else f'All {count}'} sweeps have k = {ks}{differently}."


def _verdicts(compared: Comparison) -> Table:
    rows = []
    for analysis in compared.analyses:
        best, verdict = analysis.history.curve[analysis.chosen_k], analysis.verdict
        rows.append([
            analysis.sweep.name,
            f"{analysis.chosen_k}{' (chosen)' if analysis.decision else ''}",
            analysis.verdict.structure,
            "" if best.stability is None else f"{best.stability:.2f}",
            percent(best.smallest_cluster / analysis.sweep.n_rows),
            "" if verdict.init_p_value is None else "tie" if verdict.init_tie else verdict.init,
            *[tables.precise(best.inertia)] * _one_matrix(compared),
        ])  # fmt: skip
    headers = ["sweep", "k", "structure", "stability", "smallest", "init"]
    return Table(headers + ["inertia"] * _one_matrix(compared), rows, frozenset({0, 2, 5}))


def _agreement(compared: Comparison) -> Table:
    def shown(index: float | None) -> str:
        return "too few rows" if index is None else f"{index:.2f}"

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
