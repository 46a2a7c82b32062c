"""The main job: table → matrix → runs → store → verdict → report."""

from functools import partial
from typing import Any

from tracker import options as parse
from tracker.mirroring import Mirror
from tracker.options import Codes, Ks, Names, Options
from tracker.progress import Progress
from tracker.result import Result, load
from tracker.settings import Settings
from tracker.specs import INITS, FitSettings, Overrides, Reading
from tracker.store import writes
from tracker.store.schema import open_store


def run(
    data: Any,
    *,
    k: Ks = None,
    init: Names = INITS,
    seeds: int = 10,
    scale: str = "standard",
    features: Names = None,
    ignore: Names = None,
    id: Names = None,
    truth: str | None = None,
    name: str | None = None,
    quick: bool = False,
    mlflow: bool = True,
    algorithm: str = FitSettings.algorithm,
    max_iter: int = FitSettings.max_iter,
    align: str | None = None,
    sheet: str | None = None,
    missing: Codes = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_bad_rows: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Result:
    """Sweep a frame, array, file or built-in table. The arguments are `ktrack run`'s options.

    Calling it again with the same data and options resumes the sweep, or just loads it.
    """
    options = Options(
        parse.parse_ks(k),
        tuple(sorted(parse.names(init))),
        seeds,
        scale,
        FitSettings(algorithm, max_iter),
        quick,
        Reading(sheet, parse.codes(missing), decimal, header, skip_bad_rows),
        Overrides(parse.names(features), parse.names(ignore), parse.names(id), truth),
        align,
        name,
    )
    parse.require_positive("--workers", 1 if workers is None else workers)
    settings, shown = Settings.from_env(), Progress(progress)
    earlier = None if align is None else load(align).segmenter()

    # MLflow takes seconds to start, so it does that in its own process while this one works.
    with Mirror(settings, shown, enabled=mlflow) as mirror:
        from tracker.data.roles import read_table
        from tracker.data.sources import open_source

        table = read_table(open_source(data, options.reading), options.reading, options.overrides)
        mirror.begin("open")  # only now, so that a bad table leaves nothing behind
        from tracker import evidence, fitting, planning

        with planning.plan(table, options, earlier, workers, shown) as job:
            del table  # the job keeps the matrix and a few samples
            with fitting.fitter(job, scheduler) as fit:
                store = open_store(settings.db_url, create=True)
                sweep_id = writes.begin_sweep(store, job.sweep, name, job.dataset, job.sample)
                follow = partial(mirror.begin, "sync", sweep_id=sweep_id, finish=False)
                computed = fitting.fit_grid(job, store, sweep_id, fit, follow)
            if not quick:
                computed += fitting.refine(job, store, sweep_id)
            evidence.gather(job, store, sweep_id)
            writes.finish_sweep(store, sweep_id)

        result = Result(settings, store, sweep_id, new_runs=computed)
        if not quick:
            result.report()
        result.mirrored = mirror.sync_or_defer(sweep_id)
        return result
