"""What a comparison of sweeps says. It never ranks them by inertia or silhouette."""

from dataclasses import dataclass
from typing import cast

from tracker.report import tables
from tracker.report.material import Block, Chart, Document, Gallery, Table, Text
from tracker.specs import Analysis, InitVerdict, Row


@dataclass(frozen=True)
class Compared:
    analyses: list[Analysis]
    differences: dict[str, list[str]]
    agreement: list[Row]
    init: InitVerdict

    @property
    def one_matrix(self) -> bool:
        return "prepared matrix" not in self.differences


def summary_blocks(compared: Compared) -> list[Block]:
    """Everything but the charts, so the terminal can show it too."""
    names = [analysis.name for analysis in compared.analyses]
    differences = [[name, *values] for name, values in compared.differences.items()]
    blocks: list[Block] = [Text("Verdicts", "heading"), _verdicts(compared)]
    if not compared.one_matrix:
        caution = "These sweeps measure distance differently, so their inertias and silhouettes"
        blocks.append(Text(f"{caution} cannot be compared. Go by stability and agreement.", "note"))
    return [
        *blocks,
        Text("What differs", "heading"),
        Table(["", *names], differences, frozenset(range(len(names) + 1)))
        if differences
        else Text("Nothing in the clustered data or the options."),
        Text("How far their segments agree", "heading"),
        _agreement(compared),
        Text("Init, across all of them", "heading"),
        Text(compared.init.reason),
        tables.init_table(compared.init),
    ]


def build(compared: Compared) -> Document:
    from tracker.report import curve_charts
    from tracker.report.canvas import Canvas, styled

    analyses = compared.analyses
    with styled():
        plots = {
            f"inertia-{i}": (
                f"{i}: {a.name}",
                "Inertia, on its own scale.",
                curve_charts.alone(a, "inertia"),
            )
            for i, a in enumerate(analyses, 1)
        }
        if any(row["stability"] for analysis in analyses for row in analysis.history.curve):
            caption = "How well refits find the same segments. This can be compared."
            plots["stability"] = "Stability", caption, curve_charts.together(analyses, "stability")
    charts = [
        Chart(n, title, text, cast(Canvas, p.figure).svg()) for n, (title, text, p) in plots.items()
    ]

    ks = sorted({analysis.chosen_k for analysis in analyses})
    if all(analysis.verdict.structure == "none" for analysis in analyses):
        headline = "None of these sweeps finds natural clusters."
    elif len(ks) == 1:
        headline = f"All {len(analyses)} sweeps settle on k = {ks[0]}."
    else:
        headline = f"The sweeps differ: k = {', '.join(map(str, ks[:-1]))} or {ks[-1]}."
    names = ", ".join(analysis.name for analysis in analyses)
    return Document(
        "Comparison", names, headline, "", summary_blocks(compared), {"Curves": [Gallery(charts)]}
    )


def _verdicts(compared: Compared) -> Table:
    rows = []
    for analysis in compared.analyses:
        best, init = analysis.history.at(analysis.chosen_k), analysis.init
        rows.append([
            analysis.name,
            f"{analysis.chosen_k}{' (chosen)' if analysis.decision else ''}",
            analysis.verdict.structure,
            "" if best["stability"] is None else f"{best['stability']:.2f}",
            tables.percent(best["smallest_cluster"] / analysis.history.sweep["n_rows"]),
            "tie" if init.tie else init.init,
            *[tables.precise(best["inertia"])] * compared.one_matrix,
        ])  # fmt: skip
    headers = ["sweep", "k", "structure", "stability", "smallest", "init"]
    return Table(headers + ["inertia"] * compared.one_matrix, rows, frozenset({0, 2, 5}))


def _agreement(compared: Compared) -> Block:
    rows = [
        [row["a"], row["b"], f"{row['shared_rows']:,}", f"{row['adjusted_rand']:.2f}"]
        for row in compared.agreement
        if row["adjusted_rand"] is not None
    ]
    if not rows:
        return Text("They share too few rows to tell.")
    caption = "Adjusted Rand index on the sampled rows that both have: 1 is the same, 0 is chance."
    return Table(["sweep", "and", "rows", "agreement"], rows, frozenset({0, 1}), caption=caption)
