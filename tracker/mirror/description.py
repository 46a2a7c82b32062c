"""A sweep's description in MLflow, which ktrack writes and users may edit."""

import re
from collections.abc import Mapping
from dataclasses import replace

from tracker.core.sweep import Analysis
from tracker.mirror.records import LONGEST_TAG
from tracker.report import output

SHOWN, WRITTEN = "mlflow.note.content", "ktrack.description"


def tags(analysis: Analysis, present: Mapping[str, str]) -> dict[str, str]:
    """Renew ktrack's part of the text. What a user wrote around it stays; so does all of it, once
    they have changed that part."""
    new = output.description(analysis)[:LONGEST_TAG]
    if shown := present.get(SHOWN):
        old = present.get(WRITTEN) or _unrecorded(analysis, shown)
        shown = shown.replace(old, new, 1) if old and old in shown else None
    else:
        shown = new
    return {SHOWN: shown, WRITTEN: new} if shown and len(shown) <= LONGEST_TAG else {}


def _unrecorded(analysis: Analysis, shown: str) -> str | None:
    """ktrack 0.1 kept no copy. It wrote the verdict, and a line on the decision."""
    verdict = output.description(replace(analysis, history=replace(analysis.history, decisions=[])))
    found = re.search(rf"{re.escape(verdict)}(\n- Chosen: .*)?", shown)
    return found[0] if found else None
