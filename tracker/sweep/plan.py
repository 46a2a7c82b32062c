"""Everything that is settled before the first run: the matrix, the grid, the sweep's identity."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tracker.core.arrays import Floats, Ints, sample_rows
from tracker.core.detector import Detector
from tracker.core.identity import ENGINE, digest, git_commit, library_versions
from tracker.core.limits import DEFAULT_MAX_K, WIDEST_DEFAULT_K
from tracker.core.options import FRAME, Options
from tracker.core.recipe import SCALES
from tracker.core.run import Family, Start
from tracker.core.segment import Segment
from tracker.core.sweep import Grid, Plan
from tracker.data import discrete, profiles
from tracker.data.plot_sample import Plot
from tracker.data.prepare import Prepared, distinct_rows, prepare, usable_part
from tracker.data.table import Column, Table
from tracker.errors import KtrackError, spell
from tracker.numerics import kernels, silhouette
from tracker.numerics.evidence import blob, shape
from tracker.numerics.evidence.shape import Shapes
from tracker.numerics.kmeans import Points, nearest
from tracker.numerics.threads import in_parallel, usable_cores
from tracker.segments import outcomes, usual
from tracker.segments.align import Alignment, Earlier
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
    outcome: outcomes.Measured | None
    earlier: Earlier | None
    alignment: Alignment | None
    detector: Callable[[], Detector | None]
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


def plan(table: Table, options: Options, earlier: Earlier | None) -> Job:
    workers, progress = options.workers or usable_cores(), Progress(options.progress)
    if not kernels.are_compiled():
        progress.note("First run: compiling the numerics, which takes ten seconds or so, once.")
    table, choice, lumpiness = _recipe(table, options, earlier, workers)
    prepared = prepare(table, choice.recipe)
    points, shapes = Points(prepared.matrix, table.weights), _shapes(prepared)
    probe = _probe(shapes, max(options.k or [0]), workers)
    ks, notes = _ks(
        points, options, probe, max(choice.k, earlier.analysis.chosen_k if earlier else 0)
    )
    if (scored := len(silhouette.scored_rows(points.n))) < points.n:
        notes.append(f"Silhouettes use a seeded sample of {scored:,} of {points.n:,} rows.")

    profiler = profiles.Profiler(table, sample_rows(points.n, profiles.sample_size(table)))
    known = next(iter(table.with_role("truth")), None)
    truth = profiles.categories(known, _MOST_TRUTH_VALUES) if known else None
    outcome = next(map(outcomes.measured, table.with_role("outcome")), None)
    alignment = Alignment(earlier, table, profiler.rows) if earlier else None
    grid = Grid(
        k=ks, init=list(options.init), seeds=options.seeds,
        scale=choice.recipe.method if choice.is_inherited else options.method,
        quick=options.quick, truth=known.name if known else None, algorithm=options.algorithm,
        max_iter=options.max_iter, aligned=bool(earlier),
        outcome=outcome.label if outcome else None, outcome_is_share=bool(outcome and
        outcome.is_share),
    )  # fmt: skip
    labels = [
        truth and (truth[0], _hash(truth[1])),
        outcome and _hash(outcome.values),
        earlier and (earlier.sweep.uid, earlier.segmenter.segments),
    ]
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
        location=None if table.label == FRAME else table.label,
        given=options.given(),
        git_commit=git_commit(),
        tags={key: value for key, _, value in (each.partition("=") for each in options.tag)},
        note=options.note,
        versions=library_versions(),
        planned_runs=sum(len(grid.init) * grid.seeds + (k > 1 and not grid.quick) for k in ks),
    )
    sample = table.rows(sample_rows(points.n, usual.ROWS))
    return Job(
        plan=planned, options=options, points=points, workers=workers, progress=progress,
        choice=choice, shapes=shapes, profiler=profiler, plot=Plot(prepared, profiler.rows),
        truth=truth, outcome=outcome, earlier=earlier, alignment=alignment,
        detector=partial(usual.detector, sample, prepared.transformer),
        ids=table.ids() if table.is_embedding else None,
    )  # fmt: skip


def _recipe(
    table: Table, options: Options, earlier: Earlier | None, workers: int
) -> tuple[Table, search.Choice, float | None]:
    """The rows and columns that take part, their recipe, and how lumpy they are."""
    searching, are_named = options.method not in SCALES, bool(options.features or earlier)
    table = usable_part(discrete.admit(table, choosing=searching and not are_named))
    inherited = earlier.recipe(table, options) if earlier else None
    is_judged = not options.quick or (inherited.distilled if inherited else searching)
    lumpiness = _lumpiness(table) if is_judged else None
    if earlier and inherited:
        notes = [*table.notes, f"The recipe and the columns are those of '{earlier.sweep.name}'."]
        return (
            replace(table, notes=notes),
            search.Choice(inherited, [], is_inherited=True),
            lumpiness,
        )
    if searching:
        return *search.choose(table, options, is_lumpy(lumpiness), workers), lumpiness
    return table, search.named(table, options, workers), lumpiness


def _lumpiness(table: Table) -> float | None:
    sample = table.rows(sample_rows(len(table), blob.ROWS))
    return blob.lumpiness(*discrete.encoded(sample))


def _shapes(prepared: Prepared) -> Shapes:
    transformer, columns = prepared.transformer, prepared.table.features
    rows = sample_rows(len(prepared.matrix), shape.ROWS)
    filled = np.isnan(transformer.encode(columns, rows))
    return Shapes(transformer.scaled(columns, rows), filled, transformer.place)


def _hash(codes: Ints | Floats) -> str:
    return hashlib.sha256(codes.tobytes()).hexdigest()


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
