"""The whole job: table → recipe → matrix → runs → verdict."""

from threadpoolctl import threadpool_limits

from tracker.core.options import Options
from tracker.data.table import Table
from tracker.segments.align import Earlier
from tracker.sweep.fit import Runs, fitter
from tracker.sweep.plan import Job, plan
from tracker.sweep.sink import Sink
from tracker.sweep.weigh import weigh


def sweep(table: Table, options: Options, sink: Sink, earlier: Earlier | None = None) -> Job:
    """`earlier` is the sweep to align with."""
    # ktrack spreads the work over the cores itself; BLAS threads would only make sums vary.
    with threadpool_limits(1, "blas"):
        job = plan(table, options, earlier)
        table.columns.clear()  # the job keeps the matrix and a few samples
        runs = Runs(job, sink)
        with fitter(job) as fit:
            if not sink.begin(job.plan):
                return job
            runs.fit_grid(fit)
        if not options.quick:
            runs.refine()
        sink.finish(weigh(job, list(runs.all.values()), runs.best))
        return job
