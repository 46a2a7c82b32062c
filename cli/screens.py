"""What the commands show a person."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tracker.core.sweep import Analysis
from tracker.report import tables, uses
from tracker.report.blocks import Block, Table, Text
from tracker.report.comparison_document import summary_blocks
from tracker.result import Result

from . import printing

if TYPE_CHECKING:
    from tracker.comparison import Compared

_MOST_ROWS = 12


def after_run(results: list[Result], as_json: bool) -> None:
    documents = []
    for result in results:
        report = None if result.history.sweep.options.quick else result.report()
        _columns(result)
        if as_json:
            notes(result.analysis)
            extra = {
                "new_runs": result.new_runs,
                "typical_rows": result.typical_rows,
                "report": report,
                "mlflow_synced": result.mirrored,
            }
            documents.append(result.to_dict() | extra)
            continue
        verdict(result.analysis)
        if result.typical_rows:
            rows = [[str(number), ", ".join(ids)] for number, ids in result.typical_rows.items()]
            printing.line()
            printing.table(
                Table(["segment", "most typical rows (not stored)"], rows, frozenset({0, 1}))
            )
        name = shlex.quote(result.sweep)
        printing.line()
        printing.line(f"Report: {_near(report) if report else f'ktrack report {name}'}")
        printing.line(f"Next:   ktrack ui  ·  ktrack predict {name} DATA -o labelled.csv")
    if as_json:
        printing.json(documents if len(documents) > 1 else documents[0])
    elif len(results) > 1:
        from tracker.comparison import compare

        _blocks(summary_blocks(compare(*results).comparison))


def after_report(subject: Result | Compared, path: Path, as_json: bool) -> None:
    if as_json:
        printing.json(subject.to_dict() | {"report": path})
        return
    if not isinstance(subject, Result):
        _blocks(summary_blocks(subject.comparison))
        printing.line()
    printing.line(f"Report: {_near(path)}")


def verdict(analysis: Analysis) -> None:
    found, history = analysis.verdict, analysis.history
    k = analysis.chosen_k if found == history.verdict else found.k
    notes(analysis)
    standing = analysis.standing(k)
    runner_up = f"; runner-up k = {found.runner_up}" * (k == found.k and bool(found.runner_up))
    printing.paragraph(
        f"{analysis.sweep.name}: {standing.headline} (structure: {standing.structure}{runner_up})"
    )
    for reason in standing.reasons:
        printing.paragraph(reason, "  ")
    if analysis.recipe_reason:
        printing.paragraph(f"Recipe: {analysis.recipe_reason}", "  ")
    if decision := analysis.decision:
        follow = "Report, predict and export use the chosen"
        printing.paragraph(f"{follow} k = {decision.k}: {decision.why}", "  ")
    if k != found.k:
        printing.paragraph(f"The recommendation was different. {found.headline}", "  ")
    printing.line()
    printing.table(tables.k_table(analysis, k, _MOST_ROWS))
    if 1 < len(history.segments(k)) <= _MOST_ROWS:
        printing.line()
        printing.table(tables.segment_table(analysis, k))
    _blocks(uses.rule_blocks(analysis, k) * (len(history.segments(k)) <= _MOST_ROWS))
    _blocks(uses.outcome_blocks(analysis, k))
    _blocks(tables.against_truth(analysis, k))
    if (
        found.structure == "weak"
        and not decision
        and k < (finest := found.finest or 0) <= _MOST_ROWS
    ):
        printing.line()
        printing.line(f"The finest stable cut, which `ktrack choose --k {finest}` adopts:")
        printing.table(tables.segment_table(analysis, finest))
    printing.line()
    printing.paragraph(analysis.verdict.init_reason, "Init: ")
    printing.table(tables.init_table(analysis.inits, analysis.inits_by_k[k], k))


def notes(analysis: Analysis) -> None:
    for text in analysis.notes + analysis.cautions:
        printing.paragraph(text, "Note: ", to_stderr=True)


def _columns(result: Result) -> None:
    sweep, runs = result.history.sweep, len(result.history.runs)
    counts = f"{sweep.n_rows:,} rows, scale {sweep.recipe.method}, {runs:,} runs"
    printing.note(f"{sweep.dataset}: {counts} ({result.new_runs:,} new)")
    for role, names, reason in tables.roles_table(result.analysis).rows:
        names = names if len(names) < 600 else names[:600].rpartition(", ")[0] + ", …"
        printing.paragraph(names + f" ({reason})" * bool(reason), f"  {role:<10}", to_stderr=True)
    printing.note("")


def _blocks(blocks: list[Block]) -> None:
    for block in blocks:
        if isinstance(block, Table):
            cut = [[c if len(c) <= 200 else c[:199] + "…" for c in row] for row in block.rows]
            printing.table(replace(block, rows=cut))
        elif isinstance(block, Text) and block.style == "heading":
            printing.line()
            printing.line(f"{block.text}")
        elif isinstance(block, Text):
            printing.paragraph(block.text)


def _near(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
