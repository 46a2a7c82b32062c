"""`Result.export`: a sweep's model, written for use without ktrack."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracker.errors import KtrackError, spell
from tracker.system.files import PathLike, require_unused, user_path, write_text

if TYPE_CHECKING:
    from tracker.result import Result


def export(
    result: Result,
    path: PathLike,
    k: int,
    log: bool,
    register: str | None,
    dialect: str | None,
    table: str | None,
) -> dict[str, Any]:
    done, log = {"sweep": result.sweep, "k": k}, log or register is not None
    if user_path(path).suffix.lower() == ".sql":
        if log:
            raise KtrackError("Only a model in a folder can be logged or registered.")
        dialect = dialect or result.history.sweep.recipe.dialect or "postgres"
        write_text(result.output(path), result.sql(dialect, table, k))
        return done | {"path": str(path), "dialect": dialect}
    if dialect or table:
        raise KtrackError(
            f"{spell('dialect')} and {spell('table')} are for a name that ends in .sql."
        )
    from tracker.mirror.actions import Actions
    from tracker.mirror.model import save_model
    from tracker.mirror.process import Mirror

    segmenter = result.segmenter(k)
    names = {str(segment.number): segment.name for segment in segmenter.segments}
    about = done | {"decision": _decision(result, k), "segments": names}
    # Registering comes last, since it is what others see. MLflow's process has let go of the
    # folder before that is cleared.
    with _filling(user_path(path)) as folder, Mirror(result.settings, enabled=log) as mirror:
        save_model(segmenter, about, folder)
        uris = mirror.ask(Actions.log_model, result.id, folder, about, register) if log else {}
    return done | {"path": str(folder)} | uris


def _decision(result: Result, k: int) -> str:
    if k != result.chosen_k:
        return f"Not the chosen k, which is {result.chosen_k}."
    decision = result.analysis.decision
    return decision.why if decision else "Recommended by ktrack; nobody has chosen a k."


@contextmanager
def _filling(folder: Path) -> Iterator[Path]:
    """An empty folder. If the block fails, it is as it was, so that the command can be repeated."""
    require_unused(folder)
    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield folder
    except BaseException:
        if existed:
            for file in folder.iterdir():
                file.unlink()
        else:
            shutil.rmtree(folder)
        raise
