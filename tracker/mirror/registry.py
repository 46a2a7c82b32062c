"""Putting a model on a run and in the registry, wholly or not at all."""

import json
import uuid
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from tracker.mirror.artifacts import Artifacts
from tracker.mirror.connect import is_server, mlflow_client
from tracker.report.render import markdown_text
from tracker.settings import Settings

MODEL_PREFIX = "model-k"
_LONGEST = 5_000  # of a description


def publish(
    artifacts: Artifacts, run_id: str, folder: Path, about: Mapping[str, Any], name: str | None
) -> dict[str, str]:
    # A new place each time, so that no registered version ever changes.
    under = f"{MODEL_PREFIX}{about['k']}-{uuid.uuid4().hex[:8]}"
    uris = {"model_uri": f"runs:/{run_id}/{under}"}
    with ExitStack() as undo:
        undo.callback(artifacts.erase, [under])
        artifacts.add(folder, under)
        if name is not None:
            # Another server refuses the address of files on a run that it does not know.
            elsewhere = _is_another_server(artifacts.settings)
            source = uris["model_uri"] if elsewhere else f"{artifacts.location}/{under}"
            version = _register(mlflow_client(artifacts.settings), name, source, run_id, about)
            uris["registered_uri"] = f"models:/{name}/{version}"
        undo.pop_all()
    return uris


def versions(client: Any, run_id: str) -> list[Any]:
    return list(client.search_model_versions(f"run_id = '{run_id}'"))


def _is_another_server(settings: Settings) -> bool:
    registry = settings.registry_uri or settings.mlflow_uri
    return is_server(registry) and registry.rstrip("/") != settings.mlflow_uri.rstrip("/")


def _register(client: Any, name: str, source: str, run_id: str, about: Mapping[str, Any]) -> str:
    from mlflow.exceptions import MlflowException

    tags = {key: str(about[key]) for key in ("sweep", "k", "decision")}
    tags["names"] = json.dumps(about["segments"], ensure_ascii=False)
    is_new = True
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
        is_new = False
    try:
        made = client.create_model_version(name, source, run_id, tags, description=_summary(about))
    except MlflowException:
        with suppress(MlflowException):  # the version may be there although its answer was lost
            for each in versions(client, run_id):
                if each.source == source:
                    client.delete_model_version(name, each.version)
            if is_new and not client.get_registered_model(name).latest_versions:
                client.delete_registered_model(name)
        raise
    return str(made.version)


def _summary(about: Mapping[str, Any]) -> str:
    sweep, decision = markdown_text(about["sweep"]), markdown_text(about["decision"])
    named = (f"- {n}: {markdown_text(name)}" for n, name in about["segments"].items() if name)
    return "\n".join([f"**k = {about['k']}** of {sweep}. {decision}\n", *named])[:_LONGEST]
