"""Running fits on a Dask cluster. Workers need ktrack, but no database."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tracker.core.identity import ENGINE, library_versions
from tracker.errors import KtrackError, first_line, spell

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


def _checked[Result](
    expected: dict[str, str], work: Callable[..., Result], *arguments: Any
) -> Result:
    _require_same(expected)  # workers can join at any time
    return work(*arguments)


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client

    def map[Item, Result](
        self, work: Callable[..., Result], shared: object, items: Sequence[Item], *more: object
    ) -> Iterator[Result]:
        """`work(shared, item, *more)` for each item, in any order. `shared` is sent once per
        worker, and again only if every worker that held it has died."""
        from distributed import as_completed

        left = dict(enumerate(items))
        for _ in range(_ATTEMPTS):
            with _explaining():
                self.client.wait_for_workers(1, timeout=_WAIT_SECONDS)
                (sent,) = self.client.scatter([shared], broadcast=True, hash=False)
                futures = {
                    self.client.submit(
                        _checked, _versions(), work, sent, item, *more, pure=False
                    ): i
                    for i, item in left.items()
                }
                for future in as_completed(list(futures), loop=self.client.loop):
                    position = futures.pop(future)
                    if not future.cancelled():
                        yield future.result()
                        del left[position]
            if not left:
                return
        raise KtrackError("The Dask workers keep being lost. Run the same command to resume.")


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError:
        raise KtrackError("A scheduler needs Dask: in the clone, pip install '.[dask]'") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with _explaining():
        client = Client(address, timeout=5, set_as_default=False)
    with client, client.as_current():
        with _explaining():
            client.wait_for_workers(1, timeout=_WAIT_SECONDS)
            client.run(_require_same, _versions())
        yield Cluster(client)


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except KtrackError:
        raise
    except Exception as error:  # Dask relays whatever a worker or the network raised
        raise KtrackError(f"{spell('scheduler')}: {first_line(error)}") from None
