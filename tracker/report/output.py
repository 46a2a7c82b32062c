"""Writing reports to where they are wanted. Jinja and matplotlib load only when one is written."""

import re
from collections.abc import Callable
from pathlib import Path

from tracker.core.identity import digest, library_versions
from tracker.core.sweep import Analysis, Sweep
from tracker.errors import KtrackError
from tracker.report import render
from tracker.report.blocks import Document
from tracker.settings import Settings
from tracker.system.files import mode_of, write_text


def folder_of(sweep: Sweep, settings: Settings) -> Path:
    """Where a sweep's own report is kept. The id keeps apart names that differ only in symbols."""
    slug = re.sub(r"[^\w-]+", "_", sweep.name)[:60]
    return settings.reports / f"{sweep.id}-{slug}"


def is_wanted(sweep: Sweep, settings: Settings) -> bool:
    """A quick sweep has a report only once somebody has asked for one."""
    return not sweep.options.quick or folder_of(sweep, settings).exists()


def kept(analysis: Analysis, settings: Settings) -> Path:
    """The sweep's own report, with its charts beside it, written again only if out of date."""
    path = folder_of(analysis.sweep, settings) / "report.html"
    state = digest(analysis.history.state, library_versions())
    if not (path.exists() and state in path.read_text(encoding="utf-8")):
        built = document(analysis)
        # Drafts stay out of the folder, which another process may be sending to MLflow.
        for chart in render.charts_in(built):
            write_text(path.parent / "charts" / f"{chart.name}.svg", chart.svg, settings.reports)
        write_text(path, render.html(built, state), settings.reports)
    return path


def save(build: Callable[[], Document], path: Path) -> Path:
    if path.suffix.lower() in (".html", ".htm"):
        write_text(path, render.html(build()))
    elif path.suffix.lower() == ".md":
        built, images = build(), f"{path.stem}_files"
        for chart in render.charts_in(built):
            write_text(path.parent / images / f"{chart.name}.svg", chart.svg, mode=mode_of(path))
        write_text(path, render.markdown(built, images))
    else:
        raise KtrackError(f"Cannot write {path.name}: end the name in .html or .md.")
    return path


def description(analysis: Analysis) -> str:
    """The verdict in Markdown, for the top of the MLflow run."""
    chosen, verdict = analysis.chosen, analysis.verdict
    lines = [*chosen.reasons, f"Init: {verdict.init_reason}"]
    if decision := analysis.decision:
        lines.append(f"Chosen: k = {decision.k}. {decision.why}")
    if chosen.k != verdict.k:
        lines.append(f"The recommendation was different. {verdict.headline}")
    bullets = "".join(f"\n- {render.markdown_text(line)}" for line in lines)
    return f"**{chosen.headline}**\n{bullets}"


def for_notebook(analysis: Analysis) -> str:
    from tracker.report import sweep_document

    return render.html_fragment(sweep_document.glance(analysis))


def document(analysis: Analysis) -> Document:
    from tracker.report import sweep_document

    return sweep_document.build(analysis)
