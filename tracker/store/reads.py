"""Everything that ktrack asks of the store."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from tracker.arrays import Floats
from tracker.errors import KtrackError, suggestion
from tracker.measures import RUN_MEASURES
from tracker.specs import REFINED, History, Row, Start
from tracker.store import models
from tracker.store.database import Store
from tracker.store.models import datasets, evidence, runs, sweep_runs, sweeps

_RUN_COLUMNS = ("k", "init", "seed", *(measure.name for measure in RUN_MEASURES))


def find_sweep(store: Store, reference: str | int | None) -> int:
    """The id of the sweep with this name, else with this id; without a reference, the latest."""
    with store.reading() as connection:
        query = sa.select(sweeps.c.name, sweeps.c.id).order_by(sweeps.c.last_run_at.desc())
        ids: dict[str, int] = dict(connection.execute(query).all())
    if not ids:
        raise KtrackError(f"There are no sweeps at {store.location}. Start with `ktrack run DATA`.")
    if reference is None:
        return next(iter(ids.values()))
    by_id = {str(sweep_id): sweep_id for sweep_id in ids.values()}
    found = (by_id if isinstance(reference, int) else by_id | ids).get(str(reference))
    if found is None:
        raise KtrackError(f"There is no sweep '{reference}'. {suggestion(str(reference), ids)}")
    return found


def list_sweeps(store: Store) -> list[Row]:
    stored = sa.select(sa.func.count()).where(sweep_runs.c.sweep_id == sweeps.c.id)
    chosen = sa.select(models.decisions.c.k).where(models.decisions.c.sweep_id == sweeps.c.id)
    query = sa.select(
        sweeps.c.id,
        sweeps.c.name.label("sweep"),
        sweeps.c.dataset,
        datasets.c.n_rows,
        datasets.c.n_features,
        sweeps.c.options["scale"].as_string().label("scale"),
        stored.scalar_subquery().label("runs"),
        sweeps.c.finished_at.is_not(None).label("finished"),
        chosen.order_by(models.decisions.c.id.desc()).limit(1).scalar_subquery().label("chosen_k"),
        sweeps.c.last_run_at,
    )
    with store.reading() as connection:
        return _rows(connection, query.join_from(sweeps, datasets).order_by(sweeps.c.id))


def sweep_state(store: Store, sweep_id: int) -> tuple[Row, int]:
    """A sweep's own row, and its number of decisions."""
    count = sa.select(sa.func.count()).where(models.decisions.c.sweep_id == sweep_id)
    with store.reading() as connection:
        return _sweep(connection, sweep_id), connection.execute(count).scalar_one()


def history(store: Store, sweep_id: int) -> History:
    with store.reading() as connection:
        sweep = _sweep(connection, sweep_id)
        curve = _view(connection, "k_curve", sweep["name"], "k")
        valleys = sa.select(evidence.c.k, evidence.c.valleys).filter_by(sweep_id=sweep_id)
        by_k = {k: {"valleys": each} for k, each in connection.execute(valleys)}
        light = sa.select(*runs.c["k", "init", "seed", "inertia", "bcss", "converged"])
        light = light.join(sweep_runs).filter_by(sweep_id=sweep_id)
        return History(
            sweep,
            [row | {"converged": bool(row["converged"])} | by_k.get(row["k"], {}) for row in curve],
            _view(connection, "init_comparison", sweep["name"], "k, init"),
            _rows(connection, light.order_by(runs.c.k, runs.c.init, runs.c.seed)),
            _of_sweep(connection, models.segments, sweep_id),
            _of_sweep(connection, models.decisions, sweep_id),
        )


def sweep_runs_of(store: Store, sweep_id: int, wanted: Callable[[Start], bool]) -> list[Row]:
    starts = sa.select(*runs.c["id", "k", "init", "seed"]).join(sweep_runs)
    whole = sa.select(runs.c.id.label("run_id"), *runs.c[*_RUN_COLUMNS, "created_at"])
    with store.reading() as connection:
        found = connection.execute(starts.filter_by(sweep_id=sweep_id)).all()
        ids = {run_id for run_id, *start in found if wanted(Start(*start))}
        # A range, since a list of ids could be longer than a statement may be.
        query = whole.join(sweep_runs).filter_by(sweep_id=sweep_id)
        query = query.where(sweep_runs.c.run_id.between(min(ids, default=0), max(ids, default=0)))
        rows = _rows(connection, query.order_by(runs.c.k, runs.c.init, runs.c.seed))
    return [row for row in rows if row["run_id"] in ids]


def best_runs(store: Store, sweep_id: int, *, refined: bool = True) -> dict[int, Row]:
    """Each k's best run, as `k_curve` picks it; optionally among the grid's runs alone."""
    query = sa.select(*runs.c["id", "k", "inertia"]).join(sweep_runs).filter_by(sweep_id=sweep_id)
    query = query.where(sa.true() if refined else runs.c.init != REFINED)
    with store.reading() as connection:
        rows = _rows(connection, query.order_by(runs.c.k, runs.c.inertia, runs.c.init, runs.c.seed))
    return dict(sorted({row["k"]: row for row in reversed(rows)}.items()))


class Clusters(NamedTuple):
    centroids: Floats
    silhouettes: list[float | None]


def clusters(store: Store, run_id: int) -> Clusters:
    table = models.clusters
    query = sa.select(table.c.centroid, table.c.silhouette).filter_by(run_id=run_id)
    with store.reading() as connection:
        rows = connection.execute(query.order_by(table.c.cluster)).all()
    centroids, silhouettes = zip(*rows, strict=True)
    return Clusters(np.array(centroids), list(silhouettes))


def described_ks(store: Store, sweep_id: int) -> set[int]:
    with store.reading() as connection:
        return set(connection.scalars(sa.select(evidence.c.k).filter_by(sweep_id=sweep_id)))


def profiles(store: Store, sweep_id: int, k: int) -> list[Row]:
    with store.reading() as connection:
        return _of_sweep(connection, models.profiles, sweep_id, k=k)


def plot_sample(store: Store, sweep_id: int) -> Row:
    """The sample, with `labels`: k → each row's cluster."""
    labels = sa.select(evidence.c.k, evidence.c.sample_labels).filter_by(sweep_id=sweep_id)
    with store.reading() as connection:
        sample = _of_sweep(connection, models.plot_samples, sweep_id)[0]
        return sample | {"labels": dict(connection.execute(labels.order_by(evidence.c.k)).all())}


def _sweep(connection: sa.Connection, sweep_id: int) -> Row:
    query = sa.select(sweeps, datasets.c.n_rows).join(datasets).where(sweeps.c.id == sweep_id)
    if not (found := _rows(connection, query)):
        raise KtrackError("The sweep has been deleted.")
    return found[0]


def _rows(connection: sa.Connection, query: sa.Executable) -> list[Row]:
    result = connection.execute(query)
    names = list(map(str, result.keys()))
    return [dict(zip(names, row, strict=True)) for row in result]


def _of_sweep(connection: sa.Connection, table: sa.Table, sweep_id: int, **more: Any) -> list[Row]:
    query = sa.select(*(column for column in table.c if column.name != "sweep_id"))
    query = query.filter_by(sweep_id=sweep_id, **more)
    return _rows(connection, query.order_by(*table.primary_key))


def _view(connection: sa.Connection, view: str, sweep: str, order: str) -> list[Row]:
    query = sa.text(f"SELECT * FROM {view} WHERE sweep = :sweep ORDER BY {order}")
    return _rows(connection, query.bindparams(sweep=sweep))
