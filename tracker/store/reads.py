"""Everything that ktrack asks of the store."""

import json
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import msgspec
import sqlalchemy as sa

from tracker.core.candidate import Candidate
from tracker.core.curve import Evidence
from tracker.core.detector import Detector
from tracker.core.listing import Listed
from tracker.core.run import MEASURES, Run, Start
from tracker.core.segment import Moves, Profile, Sample, Segment
from tracker.core.sweep import Decision, History, Sweep
from tracker.core.verdict import Verdict
from tracker.errors import KtrackError, suggestion
from tracker.store import models
from tracker.store.database import Store
from tracker.store.models import Datasets, Decisions, Runs, SweepRuns, Sweeps, Verdicts

RUNS = sa.select(
    Runs.id.label("run_id"), *Runs.__table__.c["k", "init", "seed", *MEASURES, "created_at"]
)
SWEEPS = sa.select(Sweeps, Datasets.n_rows, Datasets.n_features, Datasets.total_ss).join(Datasets)


def values[Value](
    connection: sa.Connection, query: sa.Executable, kind: type[Value]
) -> list[Value]:
    """A query's rows as typed values, matched by name."""
    result = connection.execute(query)
    names = list(map(str, result.keys()))
    return [msgspec.convert(dict(zip(names, row, strict=True)), kind) for row in result]


def find_sweep(store: Store, reference: str | int | None) -> int:
    """The id of the sweep with this name, else with this id; without a reference, the latest."""
    with store.reading() as connection:
        query = sa.select(Sweeps.name, Sweeps.id).order_by(Sweeps.last_run_at.desc())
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


def list_sweeps(store: Store) -> list[Listed]:
    query = sa.text("""
        SELECT sweep_id AS id, recipe AS scale, finished_at IS NOT NULL AS finished, sweeps.*,
               (SELECT count(*) FROM kt_sweep_runs r WHERE r.sweep_id = sweeps.sweep_id) AS runs
        FROM sweeps ORDER BY sweep_id
    """).columns(last_run_at=models.UtcTime, finished=sa.Boolean)
    with store.reading() as connection:
        rows = connection.execute(query).mappings().all()
    return [msgspec.convert({**row, "tags": json.loads(row["tags"])}, Listed) for row in rows]


def swept_from(store: Store, source: str) -> str | None:
    """The name of a sweep that was made from the file with this digest of its path."""
    with store.reading() as connection:
        return connection.scalar(sa.select(Sweeps.name).filter_by(source=source).limit(1))


def tombstones(store: Store) -> list[str]:
    with store.reading() as connection:
        return list(connection.scalars(sa.select(models.Tombstones.uid)))


def sweep_state(store: Store, sweep_id: int) -> tuple[Sweep, int]:
    """A sweep, and its number of decisions."""
    count = sa.select(sa.func.count()).where(Decisions.sweep_id == sweep_id)
    with store.reading() as connection:
        return _sweep(connection, sweep_id), connection.execute(count).scalar_one()


def history(store: Store, sweep_id: int) -> History:
    runs = RUNS.join(SweepRuns).filter_by(sweep_id=sweep_id).order_by(Runs.k, Runs.init, Runs.seed)
    with store.reading() as connection:
        return History(
            _sweep(connection, sweep_id),
            values(connection, runs, Run),
            values(connection, _own(models.Candidates, sweep_id), Candidate),
            values(connection, _own(models.Evidence, sweep_id, but="sample_labels"), Evidence),
            values(connection, _own(models.Segments, sweep_id), Segment),
            next(iter(values(connection, _own(Verdicts, sweep_id), Verdict)), None),
            values(connection, _own(Decisions, sweep_id), Decision),
            cache(partial(_sample, store, sweep_id)),
            cache(partial(_profiles, store, sweep_id)),
            cache(partial(_detector, store, sweep_id)),
            next(iter(values(connection, _own(models.Moves, sweep_id), Moves)), None),
        )


def runs_of(store: Store, sweep_id: int, wanted: Callable[[Start], bool]) -> list[Run]:
    """Reads whole rows only for the wanted runs, which are mostly the newest few."""
    starts = sa.select(Runs.id, Runs.k, Runs.init, Runs.seed).join(SweepRuns)
    with store.reading() as connection:
        found = connection.execute(starts.filter_by(sweep_id=sweep_id)).all()
        ids = {run_id for run_id, k, init, seed in found if wanted(Start(k, init, seed))}
        # A range, since a list of ids could be longer than a statement may be.
        span = SweepRuns.run_id.between(min(ids, default=0), max(ids, default=0))
        query = RUNS.join(SweepRuns).filter_by(sweep_id=sweep_id).where(span)
        return [run for run in values(connection, query, Run) if run.run_id in ids]


def _profiles(store: Store, sweep_id: int, k: int) -> list[Profile]:
    with store.reading() as connection:
        return values(connection, _own(models.Profiles, sweep_id).filter_by(k=k), Profile)


def _detector(store: Store, sweep_id: int) -> Detector | None:
    query = sa.select(sa.cast(models.Detectors.detector, sa.Text)).filter_by(sweep_id=sweep_id)
    with store.reading() as connection:
        found = connection.scalar(query)
    return msgspec.json.decode(found, type=Detector) if found else None


def _sample(store: Store, sweep_id: int) -> Sample:
    labels = sa.select(models.Evidence.k, models.Evidence.sample_labels).order_by("k")
    with store.reading() as connection:
        _sweep(connection, sweep_id)
        row = connection.execute(_own(models.Samples, sweep_id)).one()
        by_k: Any = dict(connection.execute(labels.filter_by(sweep_id=sweep_id)).all())
    return Sample(row.axes, row.x, row.y, row._mapping["keys"], by_k)


def _sweep(connection: sa.Connection, sweep_id: int) -> Sweep:
    if not (found := values(connection, SWEEPS.where(Sweeps.id == sweep_id), Sweep)):
        raise KtrackError("The sweep has been deleted.")
    return found[0]


def _own(model: type[models.Base], sweep_id: int, but: str = "") -> sa.Select[Any]:
    """A sweep's rows of a table, in the order of their key."""
    table = model.__table__
    query = sa.select(*(column for column in table.c if column.name != but))
    return query.filter_by(sweep_id=sweep_id).order_by(*table.primary_key)
