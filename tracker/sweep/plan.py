"""Everything that is settled before the first run: the matrix, the grid, the sweep's identity."""

import hashlib
from dataclasses import dataclass

import numpy as np

from tracker.core.arrays import Ints, sample_rows
from tracker.core.identity import ENGINE, digest, library_versions
from tracker.core.limits import DEFAULT_MAX_K, WIDEST_DEFAULT_K
from tracker.core.options import Options
from tracker.core.recipe import SCALES
from tracker.core.run import Family, Start
from tracker.core.segment import Segment
from tracker.core.sweep import Grid, Plan
from tracker.data import discrete, profiles
from tracker.data.plot_sample import Plot
from tracker.data.prepare import Prepared, distinct_rows, fit_recipe, prepare, usable_part
from tracker.data.table import Column, Table
from tracker.errors import KtrackError, spell
from tracker.numerics import kernels, silhouette
from tracker.numerics.evidence import blob, shape
from tracker.numerics.evidence.shape import Shapes
from tracker.numerics.kmeans import Points, nearest
from tracker.numerics.threads import in_parallel, usable_cores
from tracker.segments.segmenter import Segmenter
from tracker.selection.ranges import most_peaks, widened_range
from tracker.selection.structure import is_lumpy
from tracker.sweep import search
from tracker.system.progress import Progress

_PROBES = (16, 32, WIDEST_DEFAULT_K)
_ROWS_PER_PROBED_CLUSTER = 8
_MOST_TRUTH_VALUES = 30
_TYPICAL_ROWS = 3


@dataclass(frozen=True)
class Job:
    plan: Plan
    options: Options
    points: Points
    workers: int
    progress: Progress
    # What the evidence for each k is gathered from.
    choice: search.Choice
    shapes: Shapes
    profiler: profiles.Profiler
    plot: Plot
    truth: tuple[list[str], Ints] | None
    earlier: tuple[Ints, int] | None  # to align with: each row's segment, and the highest number
    ids: Column | None  # of an embedding's rows

    @property
    def ks(self) -> list[int]:
        return self.plan.options.k

    @property
    def grid(self) -> list[Start]:
        inits, seeds = self.options.init, range(self.options.seeds)
        # Largest k first: its seeding serves the smaller ones, and short fits end a sweep evenly.
        return [Start(k, init, seed) for k in self.ks[::-1] for seed in seeds for init in inits]

    def typical_rows(self, segments: list[Segment]) -> dict[int, list[str]]:
        """An embedding's coordinates describe nothing; the rows nearest to each centroid do."""
        if self.ids is None:
            return {}
        labels, distances, _ = nearest(self.points.matrix, np.array([s.centroid for s in segments]))
        order = np.argsort(distances, kind="stable")
        return {
            segment.number: self.ids.rows(order[labels[order] == at][:_TYPICAL_ROWS])
            .labels()
            .drop_null()
            .to_pylist()
            for at, segment in enumerate(segments)
        }

    def family(self, lineage: str = "") -> Family:
        fit = vars(self.options.fit)
        return Family(dataset_id=self.plan.dataset_id, engine=ENGINE, lineage=lineage, **fit)


def plan(table: Table, options: Options, earlier: Segmenter | None) -> Job:
    workers, progress = options.workers or usable_cores(), Progress(options.progress)
    if not kernels.are_compiled():
        progress.note("First run: compiling the numerics, which takes ten seconds or so, once.")
    searching = options.scale not in SCALES
    table = usable_part(discrete.admit(table, choosing=searching and not options.features))
    lumpiness = _lumpiness(table) if searching or not options.quick else None
    if searching:
        table, choice = search.choose(table, options, is_lumpy(lumpiness), workers)
    else:
        choice = search.Choice(fit_recipe(table, options.scale), [])
    prepared = prepare(table, choice.recipe)
    points, shapes = Points(prepared.matrix, table.weights), _shapes(prepared)
    probe = _probe(shapes, max(options.k or [0]), workers)
    ks, notes = _ks(points, options, probe, choice.k)
    if (scored := len(silhouette.scored_rows(points.n))) < points.n:
        notes.append(f"Silhouettes use a seeded sample of {scored:,} of {points.n:,} rows.")

    profiler = profiles.Profiler(table, sample_rows(points.n, profiles.sample_size(table)))
    known = next(iter(table.with_role("truth")), None)
    truth = profiles.categories(known, _MOST_TRUTH_VALUES) if known else None
    aligned = (earlier.segments_of(table), int(earlier.numbers.max())) if earlier else None
    grid = Grid(
        k=ks, init=list(options.init), seeds=options.seeds, scale=options.scale,
        quick=options.quick, truth=known.name if known else None, algorithm=options.algorithm,
        max_iter=options.max_iter, aligned=bool(earlier),
    )  # fmt: skip
    labels = [truth and (truth[0], _hash(truth[1])), aligned and (_hash(aligned[0]), aligned[1])]
    dataset_id, recipe, roles = prepared.dataset_id(), prepared.recipe, prepared.roles
    planned = Plan(
        fingerprint=digest(dataset_id, ENGINE, grid, recipe, roles, profiler.digest(), labels),
        dataset=table.name,
        dataset_id=dataset_id,
        n_rows=points.n,
        n_features=points.width,
        total_ss=points.total,
        source=table.source,
        options=grid,
        recipe=recipe,
        roles=roles,
        notes=table.notes + notes,
        probe=probe,
        lumpiness=lumpiness,
        command=options.command(table.label),
        versions=library_versions(),
        planned_runs=sum(len(grid.init) * grid.seeds + (k > 1 and not grid.quick) for k in ks),
    )
    ids = table.ids() if table.is_embedding else None
    plot = Plot(prepared, profiler.rows)
    return Job(
        planned,
        options,
        points,
        workers,
        progress,
        choice,
        shapes,
        profiler,
        plot,
        truth,
        aligned,
        ids,
    )


def _lumpiness(table: Table) -> float | None:
    sample = table.rows(sample_rows(len(table), blob.ROWS))
    return blob.lumpiness(*discrete.encoded(sample))


def _shapes(prepared: Prepared) -> Shapes:
    transformer, columns = prepared.transformer, prepared.table.features
    rows = sample_rows(len(prepared.matrix), shape.ROWS)
    filled = np.isnan(transformer.encode(columns, rows))
    return Shapes(transformer.scaled(columns, rows), filled, transformer.place)


def _hash(codes: Ints) -> str:
    return hashlib.sha256(codes.data).hexdigest()


def _probe(shapes: Shapes, largest_k: int, workers: int) -> list[float]:
    """The valleys of whichever quick fit past the range shows the most peaks."""
    rows = shapes.points.n
    most = min(rows // _ROWS_PER_PROBED_CLUSTER, distinct_rows(shapes.points.matrix, rows))
    sizes = sorted({min(k, most) for k in _PROBES}, reverse=True)
    sizes = [k for k in sizes if k > (largest_k or DEFAULT_MAX_K)]
    return most_peaks(in_parallel(shapes.probe, sizes, workers))


def _ks(
    points: Points, options: Options, probe: list[float], voted: int
) -> tuple[list[int], list[str]]:
    wanted, notes = options.k or range(1, widened_range(probe, voted) + 1), []
    if not options.k and wanted[-1] > DEFAULT_MAX_K:
        notes.append(
            f"k was widened to {wanted[-1]}, since a first look found many possible groups."
        )
    distinct = distinct_rows(points.matrix, wanted[-1])
    if distinct < wanted[0]:
        raise KtrackError(f"{spell('k')}: the table has only {distinct} distinct rows.")
    if distinct < wanted[-1]:
        notes.append(f"k stops at {distinct}, the number of distinct rows.")
    ks = [k for k in wanted if k <= distinct]
    options.check_size(len(ks))
    return ks, notes
