"""Handing the chosen model over to people who do not have ktrack."""

import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from tracker import pipeline
from tracker.errors import KtrackError
from tracker.mirror.model import save_model
from tracker.mirroring import PATIENT, Mirror
from tracker.progress import Progress
from tracker.specs import Row

if TYPE_CHECKING:
    from tracker.result import Result


def export(result: "Result", k: int, path: Path, *, log: bool, register: str | None) -> Row:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise KtrackError(f"{path} exists already. Name a new folder, or remove that one.")
    segmenter = result.segmenter(k)
    names = dict(zip(map(str, segmenter.numbers), segmenter.names, strict=True))
    about = {"sweep": result.sweep, "k": k, "segments": names, "no_segment": pipeline.NO_SEGMENT}
    outcome = {"sweep": result.sweep, "k": k, "path": str(path)}
    wanted = log or register is not None
    with (
        Mirror(result.settings, Progress(shown=True), enabled=wanted, patience=PATIENT) as mirror,
        tempfile.TemporaryDirectory() as folder,
    ):
        draft = Path(folder, "model")
        save_model(
            pipeline.build(segmenter), about | {"columns": segmenter.preparation.columns}, draft
        )
        if wanted:
            outcome |= mirror.ask(
                "log_model", sweep_id=result.id, k=k, folder=str(draft), name=register
            )
        shutil.copytree(draft, path, dirs_exist_ok=True)
    return outcome
