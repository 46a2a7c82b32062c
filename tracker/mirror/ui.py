"""The link to the runs in MLflow's UI, and a server for it."""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from http.client import HTTPConnection
from tempfile import TemporaryFile

from tracker.errors import KtrackError
from tracker.mirror.connect import environment, for_mlflow, is_database, is_databricks, is_server
from tracker.settings import Settings

HOST = "127.0.0.1"
_START_SECONDS = 90
# The saved view that the link opens. Only sweeps have the metric `sweep_id`.
_VIEW, _NAME = "ktrack", "attributes.`Run Name`"
_VIEW_STATE = {
    "searchFilter": "metrics.sweep_id > 0",
    "orderByKey": "metrics.`sweep_id`",
    "orderByAsc": False,
    "columnOrder": [_NAME],
    "columnWidths": {_NAME: 320},
    "selectedColumns": [
        *(f"metrics.`{name}`" for name in ("k", "inertia", "silhouette")),
        *(f"params.`{name}`" for name in ("dataset", "recipe", "init", "seed")),
        *(f"tags.`{name}`" for name in ("verdict.structure", "chosen.k", "ktrack.note")),
    ],
}
VIEW_TAGS = {f"mlflow.sharedViewState.{_VIEW}": json.dumps(_VIEW_STATE)}


def link(uri: str, experiment: str) -> str:
    """For a database or a file store, it begins with "/": `serve` supplies the rest."""
    if is_databricks(uri):
        from mlflow.utils.databricks_utils import get_databricks_host_creds

        return f"{get_databricks_host_creds(uri).host.rstrip('/')}/ml/experiments/{experiment}"
    scheme, _, rest = uri.partition("://")
    server = f"{scheme}://{rest.rpartition('@')[2].rstrip('/')}" if is_server(uri) else ""
    view = f"workflowType=machine_learning&viewStateShareKey={_VIEW}"
    return f"{server}/#/experiments/{experiment}/runs?{view}"


def serve(settings: Settings, port: int | None, runs: str, ready: Callable[[str], None]) -> None:
    """Call `ready` with the link to the runs. Unless MLflow is a server, be one until stopped."""
    if not runs.startswith("/"):
        ready(runs)
        return
    port = _free_port(port)
    variables = environment() | {
        "MLFLOW_BACKEND_STORE_URI": for_mlflow(settings.mlflow_uri),
        # With its job runners and four workers, the server takes six times the memory.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    if settings.registry_uri and is_database(settings.registry_uri):
        variables["MLFLOW_REGISTRY_STORE_URI"] = for_mlflow(settings.registry_uri)
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1", "--host", HOST]
    command += ["--port", str(port), "--artifacts-destination", str(settings.artifacts)]
    with TemporaryFile() as log:
        server = subprocess.Popen(command, env=variables, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _answers(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                    raise KtrackError(f"The MLflow server did not start: {last}")
                time.sleep(0.2)
            ready(f"http://{HOST}:{port}{runs}")
            server.wait()
        finally:
            server.terminate()
            server.wait()


def _free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else range(5000, 5100):
        try:
            socket.create_server((HOST, port)).close()
        except OSError:
            continue
        return port
    raise KtrackError(f"Port {wanted or 5000} is in use; choose another with --port.")


def _answers(port: int) -> bool:
    connection = HTTPConnection(HOST, port, timeout=2)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
