"""Writing reports to where they are wanted."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from tracker.errors import KtrackError
from tracker.files import write_text
from tracker.report import render
from tracker.report.material import Document
from tracker.specs import digest
from tracker.versions import library_versions

if TYPE_CHECKING:
    from tracker.result import Result


def folder_of(result: "Result") -> Path:
    """Where a sweep's own report is kept. The id keeps apart names that differ only in symbols."""
    slug = re.sub(r"[^\w-]+", "_", result.sweep)[:60]
    return result.settings.reports / f"{result.id}-{slug}"


def kept(result: "Result") -> Path:
    """The sweep's own report, with its charts beside it, written again only if out of date."""
    path, history = folder_of(result) / "report.html", result.history
    state = digest(history.sweep["uid"], len(history.decisions), library_versions())
    if not (path.exists() and state in path.read_text(encoding="utf-8")):
        document = _document(result)
        # Drafts stay out of the folder, which another process may be sending to MLflow.
        for chart in render.charts_in(document):
            write_text(
                path.parent / "charts" / f"{chart.name}.svg", chart.svg, result.settings.reports
            )
        write_text(path, render.html(document, state), result.settings.reports)
    return path


def write(result: "Result", path: Path) -> Path:
    check_extension(path)
    return save(_document(result), path)


def check_extension(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm", ".md"):
        raise KtrackError(f"Cannot write {path.name}: end the name in .html or .md.")


def save(document: Document, path: Path) -> Path:
    if path.suffix.lower() != ".md":
        write_text(path, render.html(document))
        return path
    images = f"{path.stem}_files"
    for chart in render.charts_in(document):
        write_text(path.parent / images / f"{chart.name}.svg", chart.svg)
    write_text(path, render.markdown(document, images))
    return path


def description(result: "Result") -> str:
    """The verdict in Markdown, for the top of the MLflow run."""
    analysis = result.analysis
    lines = [*analysis.verdict.reasons, f"Init: {analysis.init.reason}"]
    if decision := analysis.decision:
        lines.append(f"Chosen: k = {decision['k']}. {decision['why']}")
    bullets = "".join(f"\n- {render.markdown_text(line)}" for line in lines)
    return f"**{analysis.verdict.headline}**\n{bullets}"


def for_notebook(result: "Result") -> str:
    from tracker.report import sweep_document

    return render.html_fragment(sweep_document.glance(result.material(result.chosen_k)))


def _document(result: "Result") -> Document:
    from tracker.report import sweep_document

    return sweep_document.build(result.material())
