"""Everything that is settled before the first run: the matrix, the grid, the sweep's identity."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from tracker.arrays import Ints
from tracker.data import plot_sample, profiles
from tracker.data.prepare import distinct_rows, prepare
from tracker.data.roles import Table
from tracker.errors import KtrackError
from tracker.limits import DEFAULT_MAX_K, WIDEST_DEFAULT_K
from tracker.numerics import kernels, silhouette
from tracker.numerics.kmeans import Points, sample_rows
from tracker.numerics.shape import Shapes
from tracker.numerics.threads import in_parallel, usable_cores
from tracker.options import Options
from tracker.progress import Progress
from tracker.selection.ranges import most_peaks, widened_range
from tracker.specs import ENGINE, Row, Start, digest
from tracker.versions import library_versions

if TYPE_CHECKING:
    from tracker.segmenter import Segmenter

_PROBES = (16, 32, WIDEST_DEFAULT_K)
_ROWS_PER_PROBED_CLUSTER = 8
_MOST_TRUTH_VALUES = 30


@dataclass(frozen=True)
class Job:
    options: Options
    points: Points
    ks: list[int]
    workers: int
    progress: Progress
    # Rows for the store.
    sweep: Row
    dataset: Row
    sample: Row
    # What the evidence for each k is gathered from.
    shapes: Shapes
    profiler: profiles.Profiler
    projection: plot_sample.Projection
    plot_rows: Ints
    truth: tuple[list[str], Ints] | None
    earlier: tuple[Ints, int] | None  # to align with: each row's segment, and the highest number

    @property
    def grid(self) -> list[Start]:
        inits, seeds = self.options.inits, range(self.options.seeds)
        # Largest k first: its seeding serves the smaller ones, and short fits end a sweep evenly.
        return [Start(k, init, seed) for k in self.ks[::-1] for seed in seeds for init in inits]

    def family(self, lineage: str = "") -> Row:
        """The part of a run's key that is not its k, init and seed."""
        key = {"dataset_id": self.dataset["id"], "engine": ENGINE, "lineage": lineage}
        return key | asdict(self.options.fit)


@contextmanager
def plan(
    table: Table,
    options: Options,
    earlier: "Segmenter | None",
    workers: int | None,
    progress: Progress,
) -> Iterator[Job]:
    if not kernels.are_compiled():
        progress.note("First run: compiling the numerics, which takes ten seconds or so, once.")
    # ktrack spreads the work over the cores itself; BLAS threads would only make sums vary.
    with threadpool_limits(1, "blas"):
        job = _job(table, options, earlier, workers or usable_cores(), progress)
        del table
        yield job


def _job(
    table: Table, options: Options, earlier: "Segmenter | None", workers: int, progress: Progress
) -> Job:
    prepared = prepare(table, options.scale, options.reading.missing)
    table, preparation, points = prepared.table, prepared.preparation, Points(prepared.matrix)
    shapes = Shapes(points)
    probe = _probe(shapes, max(options.ks or [0]), workers)
    ks, notes = _ks(points, options, probe)
    if (scored := len(silhouette.scored_rows(points.n))) < points.n:
        notes.append(f"Silhouettes use a seeded sample of {scored:,} of {points.n:,} rows.")

    profiler = profiles.Profiler(table, sample_rows(points.n, profiles.sample_size(table)))
    plot_rows, keys = plot_sample.choose(table)
    projection = plot_sample.Projection(points.matrix[plot_rows], preparation)
    truth = next(
        (profiles.categories(c, _MOST_TRUTH_VALUES) for c in table.with_role("truth")), None
    )
    aligned = (earlier.segments_of(table), int(earlier.numbers.max())) if earlier else None

    dataset: Row = {"id": prepared.dataset_id(), "n_rows": points.n, "n_features": points.width}
    settled = {
        "k": ks,
        "init": list(options.inits),
        "seeds": int(options.seeds),
        "scale": options.scale,
        "quick": options.quick,
        "truth": next((column.name for column in table.with_role("truth")), None),
        **asdict(options.fit),
    }
    labels = [truth and (truth[0], _hash(truth[1])), aligned and (_hash(aligned[0]), aligned[1])]
    identity = (
        dataset["id"],
        ENGINE,
        settled,
        asdict(preparation),
        prepared.roles,
        profiler.digest(),
        labels,
    )
    sweep = {
        "name": table.name,
        "fingerprint": digest(*identity),
        "dataset_id": dataset["id"],
        "dataset": table.name,
        "options": settled,
        "preparation": asdict(preparation),
        "roles": prepared.roles,
        "notes": prepared.notes + notes,
        "probe": probe,
        "command": options.command(table.label),
        "versions": library_versions(),
        "planned_runs": len(ks) * len(options.inits) * options.seeds
        + (0 if options.quick else sum(k > 1 for k in ks)),
    }
    dataset["total_ss"] = points.total
    sample = projection.stored(points.matrix[plot_rows], keys)
    return Job(
        options, points, ks, workers, progress, sweep, dataset, sample,
        shapes, profiler, projection, plot_rows, truth, aligned,
    )  # fmt: skip


def _hash(codes: Ints) -> str:
    return hashlib.sha256(codes.data).hexdigest()


def _probe(shapes: Shapes, largest_k: int, workers: int) -> list[float]:
    """The valleys of whichever quick fit past the range shows the most peaks."""
    rows = shapes.points.n
    most = min(rows // _ROWS_PER_PROBED_CLUSTER, distinct_rows(shapes.points.matrix, rows))
    sizes = sorted({min(k, most) for k in _PROBES}, reverse=True)
    sizes = [k for k in sizes if k > (largest_k or DEFAULT_MAX_K)]
    return most_peaks(in_parallel(shapes.probe, sizes, workers))


def _ks(points: Points, options: Options, probe: list[float]) -> tuple[list[int], list[str]]:
    wanted, notes = options.ks or range(1, widened_range(probe) + 1), []
    if not options.ks and wanted[-1] > DEFAULT_MAX_K:
        notes.append(f"The table shows many density peaks, so k was widened to {wanted[-1]}.")
    distinct = distinct_rows(points.matrix, wanted[-1])
    if distinct < wanted[0]:
        raise KtrackError(f"--k: the table has only {distinct} distinct rows, so k stops there.")
    if distinct < wanted[-1]:
        notes.append(f"k stops at {distinct}, the number of distinct rows.")
    ks = [k for k in wanted if k <= distinct]
    options.check_size(len(ks))
    return ks, notes
