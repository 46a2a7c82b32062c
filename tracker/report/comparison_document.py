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
        return len({analysis.history.sweep["dataset_id"] for analysis in self.analyses}) == 1


def summary_blocks(compared: Compared) -> list[Block]:
    """Everything but the charts, so the terminal can show it too."""
    names = [analysis.name for analysis in compared.analyses]
    differences = [[name, *values] for name, values in compared.differences.items()]
    blocks: list[Block] = [Text("Verdicts", "heading"), _verdicts(compared)]
    if not compared.one_matrix:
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

    names = ", ".join(analysis.name for analysis in analyses)
    return Document(
        "Comparison",
        names,
        _headline(compared),
        "",
        summary_blocks(compared),
        {"Curves": [Gallery(charts)]},
    )


def _headline(compared: Compared) -> str:
    found = [a.chosen_k for a in compared.analyses if a.decision or a.verdict.structure != "none"]
    ks, count = " or ".join(map(str, sorted(set(found)))), len(compared.analyses)
    if not found:
        return "None of these sweeps finds natural clusters."
    if len(found) < count:
        return f"Clusters show in {len(found)} of the {count} sweeps, at k = {ks}."
    if len(set(found)) > 1:
        return f"The sweeps differ: k = {ks}."
    known = [row["adjusted_rand"] for row in compared.agreement if row["adjusted_rand"] is not None]
    differently = ", but group the rows differently" if min(known, default=1) < 0.8 else ""
    return f"{'Both' if count == 2 else f'All {count}'} sweeps have k = {ks}{differently}."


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
            "" if init.p_value is None else "tie" if init.tie else init.init,
            *[tables.precise(best["inertia"])] * compared.one_matrix,
        ])  # fmt: skip
    headers = ["sweep", "k", "structure", "stability", "smallest", "init"]
    return Table(headers + ["inertia"] * compared.one_matrix, rows, frozenset({0, 2, 5}))


def _agreement(compared: Compared) -> Table:
    def shown(index: float | None) -> str:
        return "too few rows" if index is None else f"{index:.2f}"

    rows = [
        [r["a"], r["b"], f"{r['shared_rows']:,}", shown(r["adjusted_rand"])]
        for r in compared.agreement
    ]
    caption = (
        "Adjusted Rand index: 1 is the same, 0 is chance. It uses the sampled rows that have the "
        "same numbers in both tables."
    )
    return Table(
        ["sweep", "other sweep", "rows compared", "agreement"],
        rows,
        frozenset({0, 1}),
        caption=caption,
    )
