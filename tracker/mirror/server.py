"""Starting the MLflow UI."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable
from http.client import HTTPConnection
from tempfile import TemporaryFile

from tracker.errors import KtrackError
from tracker.mirror.connect import database_uri, environment, is_database
from tracker.mirror.records import VIEW
from tracker.settings import Settings

HOST = "127.0.0.1"
_START_SECONDS = 90


def serve(
    settings: Settings, port: int | None, experiment: str, ready: Callable[[str], None]
) -> None:
    """Call `ready` with the link to the runs. Unless MLflow is a server, be one until stopped."""
    runs = f"#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={VIEW}"
    if not is_database(settings.mlflow_uri):
        scheme, _, rest = settings.mlflow_uri.partition("://")
        ready(f"{scheme}://{rest.rpartition('@')[2].rstrip('/')}/{runs}")
        return
    port = _free_port(port)
    variables = environment() | {
        "MLFLOW_BACKEND_STORE_URI": database_uri(settings.mlflow_uri),
        # With its job runners and four workers, the server takes six times the memory.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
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
            ready(f"http://{HOST}:{port}/{runs}")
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
