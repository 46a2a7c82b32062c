"""Telling a slow or busy server from a dead one. For MLflow's process alone: it changes globals."""

import math
import sys
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import sqlalchemy as sa

from tracker.errors import KtrackError
from tracker.mirror.connect import is_database
from tracker.settings import Settings
from tracker.store.engines import UNPREPARED

_BUSY = HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE


def prepare(settings: Settings, alive: Callable[[], None], longest_pause: float) -> None:
    def notice(event: str, _: object) -> None:
        """Each request, and each block of an upload, shows that the one before it was taken."""
        if event == "http.client.send":
            alive()

    sys.addaudithook(notice)
    sa.event.listen(sa.Engine, "do_connect", _suit_poolers)
    if not all(map(is_database, filter(None, [settings.mlflow_uri, settings.registry_uri]))):
        _retry_only_when_busy(alive, longest_pause)


def _suit_poolers(dialect: sa.Dialect, _: object, __: object, options: dict[str, Any]) -> None:
    """MLflow makes its own engines, and a URI cannot say this."""
    if dialect.driver == "psycopg":
        options |= UNPREPARED


def _retry_only_when_busy(alive: Callable[[], None], longest_pause: float) -> None:
    """MLflow has one setting for all retries, and would try a dead server for four minutes."""
    from urllib3 import BaseHTTPResponse, Retry

    def sleep(self: Retry, response: BaseHTTPResponse | None = None) -> None:
        if response is None:
            raise  # the connection's error, which urllib3 is handling
        pause = self.get_retry_after(response) or self.get_backoff_time()
        if response.status not in _BUSY or pause > longest_pause:
            raise KtrackError(f"the server answered {response.status} {response.reason}")
        for _ in range(math.ceil(pause)):
            alive()
            time.sleep(1)

    Retry.sleep = sleep  # type: ignore[method-assign]
