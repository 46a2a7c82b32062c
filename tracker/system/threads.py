"""Running work that releases the GIL, as the kernels and Arrow do, on all cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], workers: int, ahead: int = 4
) -> Iterator[Result]:
    """Results in the order of the items, running only `ahead` items per worker before the
    consumer."""
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        # Not waiting lets Ctrl-C through while a long fit is still running.
        pool.shutdown(wait=False, cancel_futures=True)


class Threads:
    """Workers on this machine. `dask.Cluster` has the same `map`."""

    def __init__(self, count: int | None = None) -> None:
        self.count = count or usable_cores()

    def map[Item, Result](
        self, work: Callable[..., Result], shared: object, items: Sequence[Item], *more: object
    ) -> Iterator[Result]:
        """`work(shared, item, *more)` for each item, in their order."""
        return in_parallel(lambda item: work(shared, item, *more), items, self.count)
