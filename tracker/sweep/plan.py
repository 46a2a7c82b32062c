"""Everything that is settled before the first run: the matrix, the grid, the sweep's identity."""

from dataclasses import replace
from functools import partial

import numpy as np

from tracker.core.arrays import sample_rows
from tracker.core.candidate import AUTO
from tracker.core.identity import ENGINE, digest, git_commit, library_versions
from tracker.core.limits import DEFAULT_MAX_K, WIDEST_DEFAULT_K
from tracker.core.options import FRAME, Options
from tracker.core.recipe import SCALES
from tracker.core.run import SAMPLED, Family
from tracker.core.sweep import Grid, Plan
from tracker.data import discrete, profiles
from tracker.data.pieces import Pieces
from tracker.data.plot_sample import Plot
from tracker.data.prepare import (
    Prepared,
    distinct_rows,
    prepare,
    roles_in,
    usable_part,
    with_rare_groups,
)
from tracker.data.table import Table
from tracker.errors import KtrackError, spell
from tracker.numerics import silhouette
from tracker.numerics.evidence import blob, shape
from tracker.numerics.evidence.shape import Shapes
from tracker.numerics.kmeans import Points
from tracker.numerics.sketch import Sketch
from tracker.segments import usual
from tracker.segments.align import Alignment, Earlier
from tracker.segments.known import Known
from tracker.selection.ranges import most_peaks, widened_range
from tracker.selection.structure import is_lumpy
from tracker.sweep import search
from tracker.sweep.big import Big
from tracker.sweep.job import Job
from tracker.system.progress import Progress
from tracker.system.threads import in_parallel, usable_cores

_PROBES = (16, 32, WIDEST_DEFAULT_K)
_ROWS_PER_PROBED_CLUSTER = 8
# Of a big table's sample, one row in so many gets a silhouette.
_SILHOUETTE_SHARE = 4


def plan(table: Table, pieces: Pieces | None, options: Options, earlier: Earlier | None) -> Job:
    """With `pieces`, the table is a uniform sample of them."""
    workers, progress = options.workers or usable_cores(), Progress(options.progress)
    table, choice, lumpiness = _recipe(table, options, earlier, workers)
    known, usual_rows = Known(table), table.rows(sample_rows(len(table), usual.ROWS))
    voted = table.rows(choice.ballot[0]) if choice.ballot else None
    recipe, big = choice.recipe, None
    if pieces:
        rescale = recipe.method in ("standard", "log") and not choice.is_inherited
        big = Big(pieces, table, recipe, known, options, rescale=rescale)
        # Only the sample can show a group that is too rare for the pilot.
        if (wider := with_rare_groups(big.recipe, big.sample)) != big.recipe:
            big.census.kept.clear()
            big = Big(pieces, table, wider, known, options, rescale=False)
    prepared = (
        prepare(big.sample, big.recipe) if big else prepare(table, with_rare_groups(recipe, table))
    )
    rows, values = prepared.table, known.values(prepared.table)
    points, shapes = Points(prepared.matrix, rows.weights), _shapes(prepared)
    probe = _probe(shapes, max(options.k or [0]), workers)
    ks, notes = _ks(
        points, options, probe, max(choice.k, earlier.analysis.chosen_k if earlier else 0)
    )

    if big:
        n_rows, total, dataset_id = big.census.rows, big.total, big.dataset_id
        roles, labels = roles_in(table, big.recipe, big.census.filled), big.census.known
        scored = (uniform := big.uniform_rows())[
            sample_rows(
                len(uniform), min(len(uniform) // _SILHOUETTE_SHARE, silhouette.SAMPLE_ROWS)
            )
        ]
        family = Family(
            SAMPLED,
            options.max_iter,
            dataset_id=dataset_id,
            engine=ENGINE,
            lineage=digest(prepared.dataset_id())[:16],
        )
        notes.append(
            f"Starts were compared, and segments described, on a sample of {points.n:,} rows. The "
            f"best of each k was polished on all {n_rows:,}, so its sizes and inertia are exact."
        )
    else:
        n_rows, total, dataset_id = points.n, points.total, prepared.dataset_id()
        roles, labels, scored = (
            prepared.roles,
            known.digest(values),
            silhouette.scored_rows(points.n),
        )
        algorithm = "lloyd" if options.algorithm == AUTO else options.algorithm
        family = Family(algorithm, options.max_iter, dataset_id=dataset_id, engine=ENGINE)
    if len(scored) < n_rows:
        notes.append(f"Silhouettes use a seeded sample of {len(scored):,} of {n_rows:,} rows.")

    profiler = profiles.Profiler(
        rows, sample_rows(points.n, points.n if big else profiles.sample_size(rows))
    )
    outcome, recipe = known.outcome, prepared.recipe
    grid = Grid(
        k=ks, init=list(options.init), seeds=options.seeds,
        scale=recipe.method if choice.is_inherited else options.method,
        quick=options.quick, truth=known.truth.column if known.truth else None,
        algorithm=family.algorithm, max_iter=options.max_iter, aligned=bool(earlier),
        outcome=outcome.label if outcome else None,
        outcome_is_share=bool(outcome and outcome.is_share),
    )  # fmt: skip
    aligned = earlier and (earlier.sweep.uid, earlier.segmenter.segments)
    refined = len(ks) if big else sum(k > 1 and not options.quick for k in ks)
    planned = Plan(
        fingerprint=digest(
            dataset_id, ENGINE, grid, recipe, roles, profiler.digest(), labels, aligned
        ),
        dataset=table.name,
        dataset_id=dataset_id,
        n_rows=n_rows,
        n_features=points.width,
        total_ss=total,
        source=table.source,
        options=grid,
        recipe=recipe,
        roles=roles,
        notes=rows.notes + notes,
        probe=probe,
        lumpiness=lumpiness,
        command=options.command(table.label),
        location=None if table.label == FRAME else table.label,
        given=options.given(),
        git_commit=git_commit(),
        tags={key: value for key, _, value in (each.partition("=") for each in options.tag)},
        note=options.note,
        versions=library_versions(),
        planned_runs=len(ks) * len(grid.init) * grid.seeds + refined,
    )
    return Job(
        plan=planned, options=options, family=family, points=points, scored=scored, big=big,
        sketch=Sketch(points) if big else None, workers=workers, progress=progress,
        choice=choice, voted=prepared.transformer(voted.features) if voted else None,
        shapes=shapes, profiler=profiler, plot=Plot(prepared, profiler.rows),
        known=known, known_values=values, earlier=earlier,
        alignment=Alignment(earlier, rows, profiler.rows) if earlier else None,
        detector=partial(usual.detector, usual_rows, prepared.transformer),
        ids=rows.ids() if rows.is_embedding else None,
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
        notes = [*table.remarks, f"The recipe and the columns are those of '{earlier.sweep.name}'."]
        return (
            replace(table, remarks=notes),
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
