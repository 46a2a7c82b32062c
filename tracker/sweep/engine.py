"""The whole job: table → recipe → matrix → runs → verdict."""

from typing import Any

from threadpoolctl import threadpool_limits

from tracker.core.options import Options
from tracker.segments.align import Earlier
from tracker.sweep.fit import Runs
from tracker.sweep.job import Job
from tracker.sweep.opening import opened
from tracker.sweep.plan import plan
from tracker.sweep.sink import Sink
from tracker.sweep.weigh import weigh
from tracker.system.dask import workers_at
from tracker.system.progress import Progress


def sweep(data: Any, options: Options, sink: Sink, earlier: Earlier | None = None) -> Job:
    """`earlier` is the sweep to align with."""
    # ktrack spreads the work over the cores itself; BLAS threads would only make sums vary.
    with (
        threadpool_limits(1, "blas"),
        workers_at(options.scheduler, options.workers, Progress(options.progress)) as workers,
    ):
        table, pieces = opened(data, options, earlier, workers)
        sink.opened()
        job = plan(table, pieces, options, earlier)
        table.columns.clear()  # the job keeps the matrix and a few samples
        if not sink.begin(job.plan):
            return job
        runs = Runs(job, sink)
        runs.fit_grid(workers)
        if job.big:
            runs.polish(job.big)
        elif not options.quick:
            runs.refine()
        sink.finish(weigh(job, list(runs.all.values()), runs.best))
        return job
