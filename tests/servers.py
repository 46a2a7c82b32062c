"""Real servers on loopback, started and stopped by the tests."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psycopg
import pytest
import requests

BIN = Path(sys.executable).parent
PASSWORD = "s3cret-Pa55"


def missing(what):
    """Skip, except in CI, where everything must run."""
    (pytest.fail if os.environ.get("KTRACK_TEST_EVERYTHING") else pytest.skip)(f"needs {what}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
    return found


def answers(url):
    with suppress(requests.RequestException):
        return requests.get(url, timeout=2).ok


@contextmanager
def running(command, user=None, **environment):
    """A program and its children, ended on leaving."""
    process = subprocess.Popen(
        [str(word) for word in command],
        env=os.environ | environment,
        user=user,
        cwd=tempfile.gettempdir(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def mlflow_server(folder, port=None):
    """Yields (URI, process)."""
    port = port or free_port()
    command = [BIN / "mlflow", "server", "--workers", 1, "--port", port]
    command += ["--backend-store-uri", f"sqlite:///{folder}/server.db"]
    command += ["--artifacts-destination", folder / "artifacts"]
    with running(command, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as process:
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/health"))
        # The first real request makes the server open its store.
        wait_for(
            lambda: answers(
                f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get?experiment_id=0"
            )
        )
        yield f"http://127.0.0.1:{port}", process


@contextmanager
def proxy(target, intercept):
    """Yields its URI. `intercept(method, path)` may take its time, or give (status, headers)."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if refusal := intercept(self.command, self.path):
                (status, headers), content = refusal, b""
            else:
                url = target + self.path
                answer = requests.request(self.command, url, data=body, headers=self.headers)
                status, headers, content = answer.status_code, {}, answer.content
            self.send_response(status)
            for header in (headers | {"Content-Length": len(content)}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_DELETE = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def s3():
    """Yields the variables that lead boto3 to it, and to nothing else."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    variables = {
        "AWS_ENDPOINT_URL": url,
        "MLFLOW_S3_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with running([BIN / "moto_server", "--host", "127.0.0.1", "--port", port], **variables):
        wait_for(lambda: answers(f"{url}/moto-api/"))
        yield variables


@contextmanager
def pgbouncer(postgres):
    """In transaction mode. Yields a function that turns a URL of `postgres` into its own."""
    if not (program := shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")):
        missing("PgBouncer")
    port, users, config = free_port(), postgres.folder / "users", postgres.folder / "pgbouncer.ini"
    users.write_text(f'"ktrack" "{PASSWORD}"')
    config.write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = scram-sha-256\nauth_file = {users}\npool_mode = transaction\n"
    )

    def pooled(url):
        return url.replace(f":{postgres.port}/", f":{port}/")

    def connects():
        with suppress(psycopg.OperationalError), psycopg.connect(pooled(postgres.url("postgres"))):
            return True

    with running([program, config], postgres.user):
        wait_for(connects, 20)
        yield pooled


class Postgres:
    def __init__(self):
        found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
        if not found[0]:
            missing("PostgreSQL")
        self.programs, self.port = Path(found[0]).parent, free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="ktrack-pg-"))
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)

    def __enter__(self):
        self._run(
            "initdb", "-U", "ktrack", "-A", "scram-sha-256", "--pwfile=password", "-N", "-E", "UTF8"
        )
        self.start()
        return self

    def __exit__(self, *_):
        with suppress(subprocess.CalledProcessError):
            self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync=off"
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def url(self, database):
        return f"postgresql://ktrack:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"db_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _run(self, program, *arguments):
        command = [self.programs / program, "-D", "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True)
