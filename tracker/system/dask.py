"""Running work on a Dask cluster. Workers need ktrack, but no database."""

import logging
import pickle
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from tracker.core.identity import ENGINE, library_versions
from tracker.errors import KtrackError, first_line, spell
from tracker.system.progress import Progress
from tracker.system.threads import Threads

_WAIT_SECONDS = 30
_ATTEMPTS = 3


def _versions() -> dict[str, str]:
    return library_versions() | {"engine": str(ENGINE)}


def _require_same(expected: dict[str, str]) -> None:
    differing = [
        f"{name} {_versions().get(name)}, not {version}"
        for name, version in expected.items()
        if _versions().get(name) != version
    ]
    if differing:
        raise KtrackError(
            f"A Dask worker has {'; '.join(differing)}. Its results could differ, so install the "
            "same versions on every machine."
        )


@dataclass
class Usage:
    tasks: int = 0
    seconds: float = 0
    bytes_in: int = 0  # from the driver
    bytes_out: int = 0  # to the driver


def _task[Result](
    expected: dict[str, str], work: Callable[..., Result], *arguments: Any
) -> tuple[str, float, int, Result]:
    from distributed import get_worker

    _require_same(expected)  # workers can join at any time
    began = time.perf_counter()
    with threadpool_limits(1, "blas"):
        result = work(*arguments)
    return get_worker().address, time.perf_counter() - began, _size(result), result


def _size(value: object) -> int:
    return len(pickle.dumps(value))


class Cluster(Threads):
    def __init__(self, client: Any) -> None:
        super().__init__(sum(client.nthreads().values()))
        self.client, self.usage = client, defaultdict[str, Usage](Usage)

    def map[Item, Result](
        self, work: Callable[..., Result], shared: object, items: Sequence[Item], *more: object
    ) -> Iterator[Result]:
        """`shared` is sent once per worker, and again only if every worker that held it has
        died."""
        done = 0
        for _ in range(_ATTEMPTS):
            with _explaining():
                self.client.wait_for_workers(1, timeout=_WAIT_SECONDS)
                (sent,) = self.client.scatter([shared], broadcast=True, hash=False)
                size = _size(shared)
                for worker in self.client.who_has([sent])[sent.key]:
                    self.usage[worker].bytes_in += size
                submit = partial(self.client.submit, _task, _versions(), work, sent, pure=False)
                futures = deque(submit(item, *more) for item in items[done:])
                with suppress(CancelledError):
                    while futures:
                        worker, seconds, size, result = futures.popleft().result()
                        own = self.usage[worker]
                        own.tasks, own.seconds = own.tasks + 1, own.seconds + seconds
                        own.bytes_in += _size((items[done], more))
                        own.bytes_out += size
                        done += 1
                        yield result
            if done == len(items):
                return
        raise KtrackError("The Dask workers keep being lost. Run the same command to resume.")


@contextmanager
def workers_at(scheduler: str | None, threads: int | None, progress: Progress) -> Iterator[Threads]:
    """Those of a cluster, which in the end say what they did; or else this machine's threads."""
    if not scheduler:
        yield Threads(threads)
        return
    try:
        from distributed import Client
    except ImportError:
        raise KtrackError("A scheduler needs Dask: in the clone, pip install '.[dask]'") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with _explaining():
        client = Client(scheduler, timeout=5, set_as_default=False)
    with client, client.as_current():
        with _explaining():
            client.wait_for_workers(1, timeout=_WAIT_SECONDS)
            client.run(_require_same, _versions())
        yield (cluster := Cluster(client))
    for worker, own in sorted(cluster.usage.items()):
        progress.note(
            f"Worker {worker}: {own.tasks:,} tasks in {own.seconds:,.1f} s; "
            f"{own.bytes_in / 1e6:,.2f} MB to it, {own.bytes_out / 1e6:,.2f} MB from it."
        )


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except KtrackError:
        raise
    except Exception as error:  # Dask relays whatever a worker or the network raised
        raise KtrackError(f"{spell('scheduler')}: {first_line(error)}") from None
