"""One description of a sweep and its runs as MLflow runs, for either transport."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple, Protocol

from tracker.core.candidate import Candidate
from tracker.core.curve import EVIDENCE
from tracker.core.run import MEASURES, Run, Start
from tracker.core.sweep import Analysis, Sweep

# Tags by which runs are found again.
SWEEP_UID, RUN_KEY, STATE = "ktrack.sweep_uid", "ktrack.run_key", "ktrack.state"
PARENT = "mlflow.parentRunId"
# Without this, the UI shows an experiment in its view for language models.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
_RESERVED = r"(mlflow|ktrack|verdict|criterion|chosen)\b"
# What MLflow accepts.
_LONGEST_PARAM, LONGEST_TAG, _LONGEST_NAME = 6_000, 8_000, 250
_CURVES = "inertia", "bcss", "explained", "silhouette", "calinski_harabasz", "davies_bouldin", "bic"
# k is a metric too, because MLflow sorts params as text.
_CHILD_METRICS = ("k", *MEASURES)

type Metric = tuple[str, float, int]  # key, value, step


class Dataset(NamedTuple):
    name: str
    digest: str
    source_type: str
    source: str
    profile: str


class Found(NamedTuple):
    """A run that MLflow has."""

    key: str
    id: str
    status: str
    deleted: bool
    state: str | None = None

    @property
    def finished(self) -> bool:
        return self.status == "FINISHED"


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


class Transport(Protocol):
    """A way of reaching MLflow."""

    experiment_id: str

    def find(self, tag: str, value: str, *, everywhere: bool = False) -> list[Found]:
        """ktrack's runs that have this tag, in its experiment or in all."""

    def write(self, records: Sequence[Record], known: Mapping[str, Found]) -> list[str]:
        """Create each run, or complete it if it is `known`. Returns their ids."""

    def mark(self, run_ids: Iterable[str], killed_at: int | None) -> None:
        """Call unfinished runs KILLED or, without a time, RUNNING."""

    def tags(self, run_id: str) -> dict[str, str]: ...

    def set_tags(self, run_id: str, tags: Mapping[str, str]) -> None: ...

    def tag_experiment(self, tags: Mapping[str, str]) -> None: ...

    def location(self, run_id: str) -> str:
        """The URI of a run's artifacts."""

    def remove(self, run_ids: Iterable[str]) -> None:
        """Delete runs as MLflow does: into its bin, until `mlflow gc`."""


def experiment_names(stem: str) -> Iterator[str]:
    """A deleted experiment keeps its name and takes no runs, so the next name is used."""
    return itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))


def key(sweep: Sweep, start: Start) -> str:
    return f"{sweep.uid}/{start.k}/{start.init}/{start.seed}"


def child(sweep: Sweep, run: Run, parent_id: str) -> Record:
    own, ended = key(sweep, run.start), milliseconds(run.created_at or sweep.created_at)
    start = f"k={run.k} {run.init} seed={run.seed} · "
    return Record(
        own,
        (start + sweep.name)[:_LONGEST_NAME],
        ended - int(run.seconds * 1000),
        ended,
        {"k": str(run.k), "init": run.init, "seed": str(run.seed), "dataset": sweep.dataset},
        {PARENT: parent_id, RUN_KEY: own, "ktrack.sweep": sweep.name},
        _metrics(run, _CHILD_METRICS),
    )


def running_parent(sweep: Sweep) -> Record:
    options = sweep.options
    params = {
        "dataset": sweep.dataset,
        "n_rows": sweep.n_rows,
        "features": ", ".join(sweep.recipe.columns),
        "k_values": ",".join(map(str, options.k)),
        "inits": ",".join(options.init),
        **options.plain,
        "recipe": sweep.recipe.method,
    }
    shape = json.dumps({"num_rows": sweep.n_rows, "num_features": sweep.n_features})
    source = json.dumps({"tags": {"sha256": sweep.dataset_id}})
    return Record(
        sweep.uid,
        sweep.name,
        milliseconds(sweep.created_at),
        None,
        {name: str(value)[:_LONGEST_PARAM] for name, value in params.items()},
        {SWEEP_UID: sweep.uid, RUN_KEY: sweep.uid, "ktrack.sweep": sweep.name},
        [("sweep_id", float(sweep.id), 0)],
        Dataset(sweep.dataset, sweep.dataset_id[:32], "code", source, shape),
    )


def finished_parent(analysis: Analysis) -> Record:
    history, verdict, sweep = analysis.history, analysis.verdict, analysis.sweep
    base, best = running_parent(sweep), history.curve[verdict.k]
    tags = {
        "ktrack.command": sweep.command,
        "ktrack.note": sweep.note or "",
        "ktrack.fingerprint": sweep.fingerprint,
        "ktrack.options": json.dumps(sweep.given, ensure_ascii=False),
        "ktrack.versions": json.dumps(sweep.versions),
        "ktrack.source": sweep.location or "",
        "mlflow.source.git.commit": sweep.git_commit or "",
        "verdict": verdict.headline,
        "verdict.k": verdict.k,
        "verdict.finest": verdict.finest or "none",
        "verdict.structure": verdict.structure,
        "verdict.init": verdict.init,
        "verdict.init_tie": verdict.init_tie,
        **{f"criterion.{name}": pick.k or "none" for name, pick in verdict.criteria.items()},
    }
    if decision := analysis.decision:
        names = json.dumps(decision.names, ensure_ascii=False)
        tags |= {"chosen.k": decision.k, "chosen.why": decision.why, "chosen.names": names}
    metrics = base.metrics + _metrics(best, ("k", "inertia", "silhouette"))
    for k, point in history.curve.items():
        metrics += _metrics(point, (*_CURVES, *EVIDENCE), "{}_by_k", k)
    for each in history.candidates:  # a slash in the key would put them above the sweep's curves
        metrics += _metrics(each, ("agreement", "votes"), f"vote.{each.recipe}.{{}}", each.k)
    if analysis.recipe_reason:
        tags["verdict.recipe"] = analysis.recipe_reason
    # A user's tag never takes the place of one that ktrack or MLflow relies on.
    own = {f"tag.{key}" if re.match(_RESERVED, key) else key: v for key, v in sweep.tags.items()}
    texts = own | base.tags | {name: str(v)[:LONGEST_TAG] for name, v in tags.items() if v != ""}
    ended = milliseconds(sweep.finished_at or sweep.created_at)
    return replace(base, ended=ended, tags=texts, metrics=metrics)


def _metrics(
    run: Run | Candidate, names: Iterable[str], key: str = "{}", step: int = 0
) -> list[Metric]:
    values = vars(run)
    return [
        (key.format(name), float(values[name]), step) for name in names if values[name] is not None
    ]


def milliseconds(time: datetime) -> int:
    return int(time.timestamp() * 1000)
