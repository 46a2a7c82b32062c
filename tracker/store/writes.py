"""Everything that changes the store. Each function is one transaction."""

import uuid
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime
from itertools import chain
from typing import Any, NamedTuple

import sqlalchemy as sa

from tracker.core.fit import Fit
from tracker.core.identity import library_versions
from tracker.core.limits import FEWEST_ROWS_KEPT
from tracker.core.listing import default_names
from tracker.core.run import Family, Run, Start
from tracker.core.segment import Moves
from tracker.core.sweep import Outcome, Plan, Sweep
from tracker.errors import KtrackError, spell
from tracker.store import models, reads
from tracker.store.database import Store
from tracker.store.models import Datasets, Decisions, Runs, SweepRuns, Sweeps


class Deleted(NamedTuple):
    runs_deleted: int
    runs_kept: int  # for the other sweeps that share them


def begin_sweep(store: Store, plan: Plan, name: str | None) -> Sweep:
    """The sweep of this plan (and with this name, if given), new if need be."""
    now = datetime.now(UTC)
    alike = Sweeps.fingerprint.in_([plan.fingerprint, ""]) & (Sweeps.dataset_id == plan.dataset_id)
    query = reads.SWEEPS.where(Sweeps.name == name if name else alike).order_by(Sweeps.id)
    with store.writing() as connection:
        found = reads.values(connection, query, Sweep)
        if same := next((sweep for sweep in found if _follows(sweep, plan)), None):
            seen = {
                "last_run_at": now,
                "fingerprint": plan.fingerprint,
                "source": same.source or plan.source,
                "tags": same.tags | plan.tags,
                "note": plan.note or same.note,
            }
            connection.execute(sa.update(Sweeps).filter_by(id=same.id).values(seen))
            return same
        if name and found:
            raise KtrackError(
                f"{spell('name')}: '{name}' is a sweep of other data or options. Pick another "
                "name, or delete that sweep."
            )
        if not connection.scalar(sa.select(Datasets.id).filter_by(id=plan.dataset_id)):
            _insert(connection, Datasets, [plan], id=plan.dataset_id)
        name, uid = name or _free_name(connection, plan), uuid.uuid4().hex
        _insert(connection, Sweeps, [plan], name=name, uid=uid, created_at=now, last_run_at=now)
        return reads.values(connection, reads.SWEEPS.where(Sweeps.name == name), Sweep)[0]


def adopt_runs(store: Store, sweep_id: int, family: Family, starts: Collection[Start]) -> list[Run]:
    """Give the sweep those of the runs that are stored already, and return them."""
    with store.writing() as connection:
        return _adopt(connection, sweep_id, family, starts)


def add_runs(store: Store, sweep_id: int, family: Family, batch: Sequence[tuple[Run, Fit]]) -> None:
    """Store finished runs, except any that are there already."""
    shared = vars(family) | {"versions": library_versions(), "created_at": datetime.now(UTC)}
    fits = {fit.start: fit for _, fit in batch}
    with store.writing() as connection:
        known = {run.start for run in _adopt(connection, sweep_id, family, fits)}
        if rows := [vars(run) | shared for run, fit in batch if fit.start not in known]:
            insert = sa.insert(Runs).returning(Runs.id, Runs.k, Runs.init, Runs.seed)
            ids = {
                run_id: Start._make(start) for run_id, *start in connection.execute(insert, rows)
            }
            clusters = [row for i, start in ids.items() for row in _cluster_rows(i, fits[start])]
            connection.execute(sa.insert(models.Clusters), clusters)
            _link(connection, sweep_id, ids)


def finish_sweep(store: Store, sweep_id: int, outcome: Outcome) -> None:
    """Store the verdict with all that it rests on, unless another process was first."""
    unfinished = sa.update(Sweeps).filter_by(id=sweep_id, finished_at=None)
    with store.writing() as connection:
        _require(connection, sweep_id)
        if not connection.execute(unfinished.values(finished_at=datetime.now(UTC))).rowcount:
            return
        for each in outcome.evidence:
            labels = outcome.sample.labels[each.k]
            _insert(connection, models.Evidence, [each], sweep_id=sweep_id, sample_labels=labels)
        _insert(connection, models.Candidates, outcome.candidates, sweep_id=sweep_id)
        _insert(connection, models.Segments, outcome.clusters, sweep_id=sweep_id)
        _insert(connection, models.Profiles, outcome.profiles, sweep_id=sweep_id)
        _insert(connection, models.Samples, [outcome.sample], sweep_id=sweep_id)
        _insert(connection, models.Verdicts, [outcome.verdict], sweep_id=sweep_id)
        _insert(connection, models.Detectors, [outcome] * bool(outcome.detector), sweep_id=sweep_id)
        _insert(connection, Decisions, filter(None, [outcome.decision]), sweep_id=sweep_id)


def keep_moves(store: Store, sweep_id: int, moves: Moves) -> None:
    with store.writing() as connection:
        _require(connection, sweep_id)
        connection.execute(sa.delete(models.Moves).filter_by(sweep_id=sweep_id))
        _insert(connection, models.Moves, [moves], sweep_id=sweep_id)


def add_decision(
    store: Store, sweep_id: int, k: int, why: str, rename: Callable[[Any], dict[str, str]]
) -> None:
    """`rename` is given the names that this k has at the moment of writing."""
    own = sa.select(Decisions.names).filter_by(sweep_id=sweep_id, k=k)
    with store.writing() as connection:
        _require(connection, sweep_id)
        names = rename(connection.scalar(own.order_by(Decisions.id.desc()).limit(1)) or {})
        row = sa.insert(Decisions).values(sweep_id=sweep_id, k=k, why=why, names=names)
        connection.execute(row.values(decided_at=datetime.now(UTC)))


def delete_sweep(store: Store, sweep_id: int, *, tombstone: bool) -> Deleted:
    """Delete a sweep and the runs that no other sweep has."""
    count = sa.select(sa.func.count()).where(SweepRuns.sweep_id == sweep_id)
    with store.writing() as connection:
        dataset_id, total = _require(connection, sweep_id), connection.execute(count).scalar_one()
        uid = connection.scalar(sa.delete(Sweeps).filter_by(id=sweep_id).returning(Sweeps.uid))
        if tombstone:
            connection.execute(sa.insert(models.Tombstones).values(uid=uid))
        unshared = ~sa.exists().where(SweepRuns.run_id == Runs.id)
        gone = connection.execute(sa.delete(Runs).filter_by(dataset_id=dataset_id).where(unshared))
        unused = ~sa.exists().where(Sweeps.dataset_id == dataset_id)
        connection.execute(sa.delete(Datasets).filter_by(id=dataset_id).where(unused))
        return Deleted(gone.rowcount, total - gone.rowcount)


def drop_tombstone(store: Store, uid: str) -> None:
    with store.writing() as connection:
        connection.execute(sa.delete(models.Tombstones).filter_by(uid=uid))


def _follows(sweep: Sweep, plan: Plan) -> bool:
    """A sweep from schema 0001 has no fingerprint, and is known by what it stored."""
    if sweep.fingerprint:
        return sweep.fingerprint == plan.fingerprint
    parts = ("dataset_id", "options", "roles")
    same = all(getattr(sweep, part) == getattr(plan, part) for part in parts)
    return same and sweep.recipe.features == plan.recipe.features


def _insert(
    connection: sa.Connection, model: type[models.Base], values: Iterable[object], **more: object
) -> None:
    """A row per value, from those of its fields that the table has."""
    if rows := [vars(value) | more for value in values]:
        names = rows[0].keys() & model.__table__.c.keys()
        connection.execute(sa.insert(model), [{name: row[name] for name in names} for row in rows])


def _require(connection: sa.Connection, sweep_id: int) -> str:
    dataset_id = connection.scalar(sa.select(Sweeps.dataset_id).filter_by(id=sweep_id))
    if dataset_id is None:
        raise KtrackError("The sweep was deleted meanwhile.")
    return dataset_id


def _free_name(connection: sa.Connection, plan: Plan) -> str:
    alike = Sweeps.name.startswith(plan.dataset, autoescape=True)
    taken = set(connection.scalars(sa.select(Sweeps.name).where(alike)))
    first = reads.values(connection, reads.SWEEPS.where(Sweeps.name == plan.dataset), Sweep)
    names = chain(default_names(plan, next(iter(first), None)), [uuid.uuid4().hex])
    return next(name for name in names if name not in taken)


def _adopt(
    connection: sa.Connection, sweep_id: int, family: Family, starts: Collection[Start]
) -> list[Run]:
    _require(connection, sweep_id)
    seeds, wanted = {start.seed for start in starts}, set(starts)
    query = reads.RUNS.filter_by(**vars(family)).where(
        Runs.k.in_({start.k for start in starts}),
        Runs.init.in_({start.init for start in starts}),
        Runs.seed.between(min(seeds, default=0), max(seeds, default=0)),
    )
    found = [run for run in reads.values(connection, query, Run) if run.start in wanted]
    if found:
        own = set(connection.scalars(sa.select(SweepRuns.run_id).filter_by(sweep_id=sweep_id)))
        _link(connection, sweep_id, {run.run_id for run in found} - own)
    return found


def _link(connection: sa.Connection, sweep_id: int, run_ids: Iterable[int | None]) -> None:
    if links := [{"sweep_id": sweep_id, "run_id": run_id} for run_id in run_ids]:
        connection.execute(sa.insert(SweepRuns), links)


def _cluster_rows(run_id: int, fit: Fit) -> list[dict[str, object]]:
    silhouettes = dict(enumerate(fit.silhouette.per_cluster if fit.silhouette else []))
    arrays = fit.sizes, fit.masses, fit.centroids, fit.squares, fit.distances
    clusters = zip(*(array.tolist() for array in arrays), strict=True)
    return [
        {
            "run_id": run_id,
            "cluster": cluster,
            "size": size,
            "centroid": centroid if size >= FEWEST_ROWS_KEPT else [],
            "sum_of_squares": squares,
            "mean_distance": distances / mass if size else None,
            "silhouette": silhouettes.get(cluster),
        }
        for cluster, (size, mass, centroid, squares, distances) in enumerate(clusters)
    ]
