"""`tracker.run`: the engine, with the store and MLflow as its sink."""

import inspect
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from typing import Any, Self

from tracker.core.fit import Fit
from tracker.core.options import Options
from tracker.core.run import Family, Run, Start
from tracker.core.sweep import Outcome, Plan
from tracker.errors import KtrackError
from tracker.mirror.actions import Actions
from tracker.mirror.process import BRIEF, Mirror
from tracker.report import output
from tracker.result import Result, load
from tracker.settings import Settings
from tracker.store import writes
from tracker.store.schema import open_store
from tracker.sweep.sink import Sink
from tracker.system.progress import Progress

# Beyond this, mirroring beside the fits saves more time than starting a process takes.
_MANY_RUNS = 2_000


def run(data: Any, *, settings: Settings | None = None, **options: Any) -> Result:
    """Sweep a frame, array, file or built-in table. The keywords are `ktrack run`'s options.

    Calling it again with the same data and options resumes the sweep, or just loads it.
    """
    given, settings = Options(**options), settings or Settings()
    with Recorder(settings, given) as recorder:
        from tracker.numerics.compiling import share_if_needed

        if share_if_needed():
            Progress(given.progress).note("First run: compiling the numerics, once.")
        from tracker.segments.align import Earlier
        from tracker.sweep import engine

        earlier = Earlier(load(given.align, settings).finished().analysis) if given.align else None
        job = engine.sweep(data, given, recorder, earlier)
        result = Result(settings, recorder.store, recorder.id, recorder.new_runs)
        result.typical_rows = job.typical_rows(result.history.segments(result.chosen_k))
        del job  # and its matrix
        if output.is_wanted(result.history.sweep, settings):
            result.report()
        result.mirrored = recorder.mirror.sync_or_defer(result.id)
        return result


_OWN = list(inspect.signature(run).parameters.values())[:-1]
run.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [*_OWN, *inspect.signature(Options).parameters.values()], return_annotation=Result
)


class Recorder(Sink):
    def __init__(self, settings: Settings, given: Options) -> None:
        self.settings, self.given, self.held = settings, given, ExitStack()
        self.id = self.new_runs = 0

    def __enter__(self) -> Self:
        mirror = Mirror(self.settings, BRIEF, enabled=self.given.mlflow, shown=self.given.progress)
        self.mirror = self.held.enter_context(mirror)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.held.close()
        if failure and self.id and self.given.mlflow:
            # A new mirror, since the first may have had minutes of runs left to send.
            with suppress(KtrackError), Mirror(self.settings, BRIEF, shown=False) as mirror:
                mirror.ask(Actions.stop, self.id)

    def opened(self) -> None:
        self.mirror.begin(Actions.open)  # only now, so that a bad table leaves nothing behind

    def begin(self, plan: Plan) -> bool:
        if plan.planned_runs > _MANY_RUNS:
            self.mirror.detach()
        self.store = open_store(self.settings.db_url, create=True)
        sweep = writes.begin_sweep(self.store, plan, self.given.name)
        self.id = sweep.id
        self.held.enter_context(self.store.running(self.id))
        return sweep.finished_at is None

    def adopt(self, family: Family, starts: Collection[Start]) -> list[Run]:
        found = writes.adopt_runs(self.store, self.id, family, starts)
        self.new_runs += len(starts) - len(found)
        return found

    def add(self, family: Family, batch: Sequence[tuple[Run, Fit]]) -> None:
        writes.add_runs(self.store, self.id, family, batch)
        self.mirror.begin(Actions.sync, self.id, False)

    def finish(self, outcome: Outcome) -> None:
        writes.finish_sweep(self.store, self.id, outcome)
