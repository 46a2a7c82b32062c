"""Talking to the process that talks to MLflow.

MLflow runs in a process of its own (`mirror_process`): it can start while the sweep computes, be
given up on when it hangs, and leave the MLflow state of a user's notebook alone.
"""

import json
import subprocess
import sys
from contextlib import suppress
from typing import Any, Self

from tracker.errors import KtrackError
from tracker.progress import Progress
from tracker.settings import Settings
from tracker.specs import Row

# Seconds of silence after which MLflow counts as hanging: when it is a side effect, and when it
# is what the user asked for.
BRIEF, PATIENT = 5, 30


class Mirror:
    def __init__(
        self, settings: Settings, progress: Progress, *, enabled: bool = True, patience: int = BRIEF
    ) -> None:
        self.progress = progress
        self.process: subprocess.Popen[str] | None = None
        if enabled:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tracker.mirror_process", str(patience)],
                env=settings.to_env(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                encoding="utf-8",
                start_new_session=True,  # Ctrl-C is for this process, which then ends that one
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.process:
            self.process.kill()
            with suppress(OSError):
                self.process.__exit__(None, None, None)

    def begin(self, action: str, **arguments: Any) -> None:
        """Start an action without waiting. If it fails, a later one finds that out again."""
        if self.process:
            self._send(action, arguments, answered=False)

    def sync_or_defer(self, sweep_id: int) -> bool:
        """Whether MLflow is now up to date. If not, nothing is lost: the store is the record."""
        if not self.process:
            return False
        try:
            self.ask("sync", sweep_id=sweep_id)
        except KtrackError as error:
            print(f"{error} Everything is in the store; `ktrack sync` is due.", file=sys.stderr)
            return False
        return True

    def ask(self, action: str, **arguments: Any) -> Row:
        """Have the process carry out one of its actions, and return the answer."""
        assert self.process
        assert self.process.stdout
        self._send(action, arguments, answered=True)
        with self.progress.bar("Writing to MLflow", None):
            line = self.process.stdout.readline()
        reply: Row = json.loads(line) if line else {"error": "its process ended unexpectedly"}
        if "error" in reply:
            raise KtrackError(f"MLflow could not be updated: {reply['error'].rstrip('.')}.")
        return reply

    def _send(self, action: str, arguments: Row, *, answered: bool) -> None:
        assert self.process
        assert self.process.stdin
        with suppress(OSError):  # if it has given up, its last line says why
            print(json.dumps([action, arguments, answered]), file=self.process.stdin, flush=True)
