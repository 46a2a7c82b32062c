"""One description of a sweep and its runs as MLflow runs, for either transport."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, TypeAlias

from tracker.measures import EVIDENCE, RUN_MEASURES
from tracker.specs import Analysis, Row, Start, digest

# Tags by which runs are found again.
SWEEP_UID, RUN_KEY, STATE = "ktrack.sweep_uid", "ktrack.run_key", "ktrack.state"
PARENT = "mlflow.parentRunId"
# Without this, the UI shows an experiment in its view for language models.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
# The UI's saved view that `ktrack ui` links to. It loads 100 runs at a time, so sorting by a metric
# that only parents have keeps one sweep's children from hiding all other sweeps.
VIEW = "ktrack"
VIEW_STATE = {
    "orderByKey": "metrics.`sweep_id`",
    "orderByAsc": False,
    "selectedColumns": [
        *(f"metrics.`{name}`" for name in ("k", "inertia", "silhouette")),
        *(f"params.`{name}`" for name in ("init", "seed")),
        *(f"tags.`{name}`" for name in ("ktrack.sweep", "verdict.structure")),
    ],
}
# What MLflow accepts.
_LONGEST_PARAM, _LONGEST_TAG = 6_000, 5_000
_CURVES = (
    "inertia",
    "bcss",
    "explained",
    "silhouette",
    "calinski_harabasz",
    "davies_bouldin",
    "bic",
)
# k is a metric too, because MLflow sorts params as text.
_CHILD_METRICS = ("k", *(measure.name for measure in RUN_MEASURES))

Metric: TypeAlias = tuple[str, float, int]  # key, value, step


class Dataset(NamedTuple):
    name: str
    digest: str
    source_type: str
    source: str
    profile: str


class Found(NamedTuple):
    """A run that MLflow has."""

    id: str
    finished: bool
    deleted: bool
    state: str | None = None


@dataclass(frozen=True)
class Record:
    key: str  # unique among all sweeps and stores
    name: str
    started: int  # milliseconds; also the metrics' timestamp, so that a replay adds no rows
    ended: int | None  # None while it is running
    params: dict[str, str]
    tags: dict[str, str]
    metrics: list[Metric] = field(default_factory=list)
    dataset: Dataset | None = None


def run_key(sweep: Row, start: Start) -> str:
    return f"{sweep['uid']}/{start.k}/{start.init}/{start.seed}"


def child(sweep: Row, run: Row, parent_id: str) -> Record:
    key = run_key(sweep, Start(run["k"], run["init"], run["seed"]))
    ended = _milliseconds(run["created_at"])
    return Record(
        key,
        f"k={run['k']} {run['init']} seed={run['seed']}",
        ended - int(run["seconds"] * 1000),
        ended,
        {name: str(run[name]) for name in ("k", "init", "seed")} | {"dataset": sweep["dataset"]},
        {PARENT: parent_id, RUN_KEY: key, "ktrack.sweep": sweep["name"]},
        [(name, float(run[name]), 0) for name in _CHILD_METRICS if run[name] is not None],
    )


def running_parent(sweep: Row) -> Record:
    options, features = sweep["options"], sweep["preparation"]["features"]
    params = {
        "dataset": sweep["dataset"],
        "n_rows": sweep["n_rows"],
        "features": ", ".join(dict.fromkeys(feature["column"] for feature in features)),
        "k_values": ",".join(map(str, options["k"])),
        "inits": ",".join(options["init"]),
        **{name: options[name] for name in ("seeds", "scale", "algorithm", "max_iter", "quick")},
    }
    shape = json.dumps({"num_rows": sweep["n_rows"], "num_features": len(features)})
    source = json.dumps({"tags": {"sha256": sweep["dataset_id"]}})
    return Record(
        sweep["uid"],
        sweep["name"],
        _milliseconds(sweep["created_at"]),
        None,
        {name: str(value)[:_LONGEST_PARAM] for name, value in params.items()},
        {SWEEP_UID: sweep["uid"], RUN_KEY: sweep["uid"], "ktrack.sweep": sweep["name"]},
        [("sweep_id", float(sweep["id"]), 0)],
        Dataset(sweep["dataset"], sweep["dataset_id"][:32], "code", source, shape),
    )


def finished_parent(analysis: Analysis, description: str) -> Record:
    history, verdict, sweep = analysis.history, analysis.verdict, analysis.history.sweep
    base, best = running_parent(sweep), history.at(verdict.k)
    tags = {
        "mlflow.note.content": description,
        "ktrack.command": sweep["command"],
        "verdict": verdict.headline,
        "verdict.k": verdict.k,
        "verdict.structure": verdict.structure,
        "verdict.init": analysis.init.init,
        "verdict.init_tie": analysis.init.tie,
        **{f"criterion.{name}": pick.k or "none" for name, pick in verdict.criteria.items()},
    }
    if decision := analysis.decision:
        names = json.dumps(decision["names"], ensure_ascii=False)
        tags |= {"chosen.k": decision["k"], "chosen.why": decision["why"], "chosen.names": names}
    metrics = [
        (f"{name}_by_k", float(row[name]), row["k"])
        for name in (*_CURVES, *EVIDENCE)
        for row in history.curve
        if row[name] is not None
    ]
    metrics += [
        (n, float(best[n]), 0) for n in ("k", "inertia", "silhouette") if best[n] is not None
    ]
    return Record(
        base.key,
        base.name,
        base.started,
        _milliseconds(sweep["finished_at"]),
        base.params,
        base.tags | {name: str(value)[:_LONGEST_TAG] for name, value in tags.items()},
        base.metrics + metrics,
        base.dataset,
    )


def state(sweep: Row, decisions: int) -> str:
    """Changes whenever a finished sweep's parent needs to be written again."""
    return digest(sweep["uid"], decisions)[:16]


def _milliseconds(time: datetime) -> int:
    return int(time.timestamp() * 1000)
