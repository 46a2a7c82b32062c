"""MLflow's own process. It starts while the sweep computes, can be given up on when it hangs, and
leaves the MLflow state of a user's notebook alone. A sweep of few runs into a local SQLite file
needs none of that, and is spared the process's 80 MB.

Not `multiprocessing`, whose fresh processes run the user's script again.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from typing import IO, Any, Concatenate, Self, cast

from tracker.errors import KtrackError, first_line, printable
from tracker.mirror import connect, network
from tracker.mirror.actions import Actions
from tracker.mirror.records import Transport
from tracker.settings import Settings
from tracker.system.progress import Progress

# Seconds of silence after which MLflow counts as hanging: when it is a side effect, and when it
# is what the user asked for.
BRIEF, PATIENT = 5, 30
# By each, the longest pause that a busy server may ask for. Rate limits can last over a minute.
_LONGEST_PAUSE = {BRIEF: 5, PATIENT: 300}


class _Nearby(Actions):
    """In the caller's process. Whatever fails here is tried again in MLflow's."""

    @cached_property
    def mlflow(self) -> Transport:
        return connect.nearby(self.settings)


class Mirror:
    def __init__(
        self,
        settings: Settings,
        patience: int = PATIENT,
        *,
        enabled: bool = True,
        shown: bool = True,
    ) -> None:
        self.settings, self.patience, self.progress = settings, patience, Progress(shown)
        self.process: subprocess.Popen[bytes] | None = None
        self.nearby: Actions | None = None
        if enabled:
            connect.require_apart(settings)
            self.nearby = _Nearby(settings, lambda: None)
            if patience != BRIEF or not settings.mlflow_uri.startswith("sqlite"):
                self.detach()

    def detach(self) -> None:
        """Leave all that follows to MLflow's process."""
        if self.nearby:
            self.nearby = None
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                env=connect.environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for this process, which then ends that one
            )
            _send((self.settings, self.patience), self.process.stdin)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.process:
            self.process.kill()
            with suppress(OSError):
                self.process.__exit__(None, None, None)

    def begin(self, action: Callable[..., object], *arguments: object) -> None:
        """Start an action without waiting. If it fails, a later one finds that out again."""
        if self.nearby:
            with suppress(Exception):
                action(self.nearby, *arguments)
                return
        self.detach()
        if self.process:
            _send((action, arguments, False), self.process.stdin)

    def ask[**Given, Answer](
        self,
        action: Callable[Concatenate[Actions, Given], Answer],
        *arguments: Given.args,
        **_: Given.kwargs,
    ) -> Answer:
        if self.nearby:
            with suppress(Exception):
                found: Answer = cast(Any, action)(self.nearby, *arguments)
                _show(self.nearby.notes)
                return found
        self.detach()
        assert self.process
        _send((action, arguments, True), self.process.stdin)
        with self.progress.bar("Writing to MLflow", None):
            try:
                answer, failure, notes = pickle.load(cast(IO[bytes], self.process.stdout))
            except EOFError:
                failure, notes = "its process ended unexpectedly", []
        _show(notes)
        if failure:
            raise KtrackError(f"MLflow could not be updated: {failure.rstrip('.')}.")
        return cast(Answer, answer)

    def sync_or_defer(self, sweep_id: int) -> bool:
        """Whether MLflow is now up to date. If not, nothing is lost: the store is the record."""
        try:
            return bool((self.nearby or self.process) and self.ask(Actions.sync, sweep_id))
        except KtrackError as error:
            print(f"{error} Everything is in the store; `ktrack sync` is due.", file=sys.stderr)
            return False


def serve() -> None:
    gc.set_threshold(200_000)  # importing and building rows make many objects, and little garbage
    answers, progressed = os.fdopen(os.dup(1), "wb"), threading.Event()
    os.dup2(2, 1)  # MLflow prints
    settings, patience = pickle.load(sys.stdin.buffer)
    actions, worker = Actions(settings, progressed.set), ThreadPoolExecutor(1)
    network.prepare(settings, progressed.set, _LONGEST_PAUSE[patience])

    def reply(result: object, failure: str | None) -> None:
        notes, actions.notes[:] = actions.notes[:], []
        _send((result, failure, notes), answers)

    def answer(task: Future[object]) -> None:
        """MLflow hangs if it reports no progress and uses no processor time either."""
        while True:
            progressed.clear()
            used = time.process_time()
            if wait([task], patience).done:
                error = task.exception()
                return reply(None, _cause(error)) if error else reply(task.result(), None)
            if not progressed.is_set() and time.process_time() - used < 0.1:
                reply(None, f"no answer for {patience} seconds")
                os._exit(1)

    if not connect.is_database(settings.mlflow_uri):  # get ahead, but touch nothing yet
        worker.submit(import_module, "tracker.mirror.client")
    task: Future[object] = Future()
    with suppress(EOFError):
        while True:
            action, arguments, awaited = pickle.load(sys.stdin.buffer)
            task.cancel()  # if it is still waiting, it was only to get ahead
            task = worker.submit(action, actions, *arguments)
            if awaited:
                threading.Thread(target=answer, args=[task]).start()
    os._exit(0)  # ktrack has gone


def _show(notes: list[str]) -> None:
    while notes:
        print(printable(notes.pop(0)), file=sys.stderr)


def _send(message: object, pipe: Any) -> None:
    with suppress(OSError):  # if the other side has given up, its last answer says why
        pickle.dump(message, pipe)
        pipe.flush()


def _cause(error: BaseException) -> str:
    """The innermost error says what happened; the outer ones say where, at length."""
    while inner := error.__cause__ or (not error.__suppress_context__ and error.__context__):
        error = inner
    return first_line(error)[:300]
