"""The transport for any tracking URI: MLflow's public client."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from mlflow import MlflowClient, entities
from mlflow.exceptions import MlflowException

from tracker.mirror.records import EXPERIMENT_TAGS, RUN_KEY, STATE, Found, Record, experiment_names


class ClientTransport:
    def __init__(
        self, client: MlflowClient, name: str, artifacts: str | None, alive: Callable[[], None]
    ) -> None:
        self.client, self.alive = client, alive
        self.experiment_id = self._experiment(name, artifacts)

    def find(self, tag: str, value: str, *, everywhere: bool = False) -> list[Found]:
        every, ids = entities.ViewType.ALL, [self.experiment_id]
        if everywhere:
            ids = [e.experiment_id for e in self._pages(self.client.search_experiments, every)]
        found = []
        for run in self._pages(self.client.search_runs, ids, f"tags.`{tag}` = '{value}'", every):
            info, tags = run.info, run.data.tags
            state = info.status, info.lifecycle_stage == "deleted", tags.get(STATE)
            found += [Found(tags[RUN_KEY], info.run_id, *state)] if RUN_KEY in tags else []
        return found

    def _pages(self, search: Callable[..., Any], *arguments: object) -> Iterator[Any]:
        yield from (page := search(*arguments))
        while page.token:
            self.alive()
            yield from (page := search(*arguments, page_token=page.token))

    def write(self, records: Sequence[Record], known: Mapping[str, Found]) -> list[str]:
        return [self._write(record, known.get(record.key)) for record in records]

    def mark(self, run_ids: Iterable[str], killed_at: int | None) -> None:
        for run_id in run_ids:
            if killed_at:
                self.client.set_terminated(run_id, "KILLED", killed_at)
            else:
                self.client.update_run(run_id, "RUNNING")

    def tags(self, run_id: str) -> dict[str, str]:
        return dict(self.client.get_run(run_id).data.tags)

    def set_tags(self, run_id: str, tags: Mapping[str, str]) -> None:
        for key, value in tags.items():
            self.client.set_tag(run_id, key, value, synchronous=True)

    def tag_experiment(self, tags: Mapping[str, str]) -> None:
        for key, value in tags.items():
            self.client.set_experiment_tag(self.experiment_id, key, value)

    def location(self, run_id: str) -> str:
        return str(self.client.get_run(run_id).info.artifact_uri)

    def remove(self, run_ids: Iterable[str]) -> None:
        for run_id in run_ids:
            self.client.delete_run(run_id)
            self.alive()

    def _write(self, record: Record, found: Found | None) -> str:
        """FINISHED is set last and so is the commit: anything before it can be repeated."""
        client, tags = self.client, record.tags
        if found:
            run_id = found.id
        else:
            run = client.create_run(self.experiment_id, record.started, tags, record.name)
            run_id, tags = str(run.info.run_id), {}
        metrics = [
            entities.Metric(key, value, record.started, step) for key, value, step in record.metrics
        ]
        client.log_batch(
            run_id,
            metrics,
            [entities.Param(*item) for item in record.params.items()],
            [entities.RunTag(*item) for item in tags.items()],
            synchronous=True,
        )
        if dataset := record.dataset:
            described = entities.Dataset(*dataset[:4], profile=dataset.profile)
            client.log_inputs(run_id, [entities.DatasetInput(described)])
        if record.ended:
            client.set_terminated(run_id, end_time=record.ended)
        self.alive()
        return run_id

    def _experiment(self, stem: str, artifacts: str | None) -> str:
        for name in experiment_names(stem):
            if self.client.get_experiment_by_name(name) is None:
                try:
                    return str(self.client.create_experiment(name, artifacts, EXPERIMENT_TAGS))
                except MlflowException as error:  # another process may have been first
                    if error.error_code != "RESOURCE_ALREADY_EXISTS":
                        raise
            experiment = self.client.get_experiment_by_name(name)
            if experiment.lifecycle_stage == "active":
                return str(experiment.experiment_id)
        raise AssertionError("the names never run out")
