"""Everything that changes the store. Each function is one transaction."""

import uuid
from collections.abc import Collection, Sequence
from datetime import UTC, datetime

import sqlalchemy as sa

from tracker.errors import KtrackError
from tracker.fits import Fit
from tracker.measures import measure_run
from tracker.specs import Row, Start
from tracker.store import models
from tracker.store.database import Store
from tracker.store.models import runs, sweep_runs, sweeps


def begin_sweep(store: Store, sweep: Row, name: str | None, dataset: Row, sample: Row) -> int:
    """The id of the sweep with this fingerprint (and this name, if given), new if need be."""
    now = datetime.now(UTC)
    with store.writing() as connection:
        same = sweeps.c.name == name if name else sweeps.c.fingerprint == sweep["fingerprint"]
        found = connection.execute(sa.select(sweeps).where(same).order_by(sweeps.c.id)).first()
        if found and found.fingerprint != sweep["fingerprint"]:
            raise KtrackError(
                f"--name: '{name}' is a sweep of other data or options. Pick another name, or "
                "delete that sweep."
            )
        if found:
            connection.execute(sweeps.update().filter_by(id=found.id).values(last_run_at=now))
            return int(found.id)
        if not connection.scalar(sa.select(models.datasets.c.id).filter_by(id=dataset["id"])):
            connection.execute(models.datasets.insert(), dataset)
        row = sweep | {
            "name": name or _free_name(connection, sweep["name"]),
            "uid": uuid.uuid4().hex,
            "created_at": now,
            "last_run_at": now,
        }
        new = connection.execute(sweeps.insert().returning(sweeps.c.id), row).one()
        connection.execute(models.plot_samples.insert(), sample | {"sweep_id": new.id})
        return int(new.id)


def adopt_runs(store: Store, sweep_id: int, family: Row, plan: Collection[Start]) -> list[Start]:
    """Give the sweep the planned runs that are stored already, and return the rest.

    `family` is the part of a run's key that a sweep's runs have in common.
    """
    with store.writing() as connection:
        return _adopt(connection, sweep_id, family, plan)


def add_runs(store: Store, sweep_id: int, family: Row, fits: Sequence[Fit], versions: Row) -> None:
    """Store finished runs, except any that another process stored first."""
    shared = family | {"versions": versions, "created_at": datetime.now(UTC)}
    by_start = {fit.start: fit for fit in fits}
    rows = {fit.start: shared | fit.start._asdict() | measure_run(fit) for fit in fits}
    with store.writing() as connection:
        new = _adopt(connection, sweep_id, family, by_start)
        if not new:
            return
        insert = runs.insert().returning(runs.c.id, runs.c.k, runs.c.init, runs.c.seed)
        stored = connection.execute(insert, [rows[start] for start in new])
        ids = {Start(*start): run_id for run_id, *start in stored}
        clusters = [row for start in new for row in _cluster_rows(ids[start], by_start[start])]
        connection.execute(models.clusters.insert(), clusters)
        _link(connection, sweep_id, ids.values())


def add_evidence(
    store: Store, sweep_id: int, evidence: Row, segments: list[Row], profiles: list[Row]
) -> None:
    key = {"sweep_id": sweep_id, "k": evidence["k"]}
    with store.writing() as connection:
        _require(connection, sweep_id)
        if connection.scalar(sa.select(models.evidence.c.k).filter_by(**key)):
            return
        tables = {models.evidence: [evidence], models.segments: segments, models.profiles: profiles}
        for table, rows in tables.items():
            if rows:
                connection.execute(table.insert(), [row | key for row in rows])


def finish_sweep(store: Store, sweep_id: int) -> None:
    with store.writing() as connection:
        unfinished = sweeps.update().filter_by(id=sweep_id, finished_at=None)
        connection.execute(unfinished.values(finished_at=datetime.now(UTC)))


def add_decision(store: Store, sweep_id: int, k: int, why: str, names: dict[str, str]) -> None:
    row = {"sweep_id": sweep_id, "k": k, "why": why, "names": names}
    with store.writing() as connection:
        _require(connection, sweep_id)
        connection.execute(models.decisions.insert(), row | {"decided_at": datetime.now(UTC)})


def delete_sweep(store: Store, sweep_id: int) -> int:
    """Delete a sweep and the runs that no other sweep has; return how many runs went."""
    with store.writing() as connection:
        dataset_id = _require(connection, sweep_id)
        connection.execute(sweeps.delete().filter_by(id=sweep_id))
        unshared = ~sa.exists().where(sweep_runs.c.run_id == runs.c.id)
        gone = connection.execute(runs.delete().filter_by(dataset_id=dataset_id).where(unshared))
        unused = ~sa.exists().where(sweeps.c.dataset_id == dataset_id)
        connection.execute(models.datasets.delete().filter_by(id=dataset_id).where(unused))
        return gone.rowcount


def _require(connection: sa.Connection, sweep_id: int) -> str:
    dataset_id = connection.scalar(sa.select(sweeps.c.dataset_id).filter_by(id=sweep_id))
    if dataset_id is None:
        raise KtrackError("The sweep was deleted meanwhile.")
    return str(dataset_id)


def _free_name(connection: sa.Connection, stem: str) -> str:
    alike = sweeps.c.name.startswith(stem, autoescape=True)
    taken = set(connection.scalars(sa.select(sweeps.c.name).where(alike)))
    names = (f"{stem}-{number}" if number > 1 else stem for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


def _adopt(
    connection: sa.Connection, sweep_id: int, family: Row, plan: Collection[Start]
) -> list[Start]:
    _require(connection, sweep_id)
    seeds = {start.seed for start in plan}
    linked = sa.exists().where(sweep_runs.c.sweep_id == sweep_id, sweep_runs.c.run_id == runs.c.id)
    query = sa.select(runs.c.id, linked, runs.c.k, runs.c.init, runs.c.seed).select_from(runs)
    query = query.filter_by(**family).where(
        runs.c.k.in_({start.k for start in plan}),
        runs.c.init.in_({start.init for start in plan}),
        runs.c.seed.between(min(seeds, default=0), max(seeds, default=0)),
    )
    stored = {Start(*start): (run_id, own) for run_id, own, *start in connection.execute(query)}
    found = (stored[start] for start in plan if start in stored)
    _link(connection, sweep_id, [run_id for run_id, own in found if not own])
    return [start for start in plan if start not in stored]


def _link(connection: sa.Connection, sweep_id: int, run_ids: Collection[int]) -> None:
    if run_ids:
        links = [{"sweep_id": sweep_id, "run_id": run_id} for run_id in run_ids]
        connection.execute(sweep_runs.insert(), links)


def _cluster_rows(run_id: int, fit: Fit) -> list[Row]:
    silhouettes = dict(enumerate(fit.silhouette.per_cluster if fit.silhouette else []))
    columns = (fit.sizes, fit.centroids, fit.squares, fit.distances)
    return [
        {
            "run_id": run_id,
            "cluster": cluster,
            "size": size,
            "centroid": centroid,
            "sum_of_squares": squares,
            "mean_distance": distances / size if size else None,
            "silhouette": silhouettes.get(cluster),
        }
        for cluster, (size, centroid, squares, distances) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True)
        )
    ]
