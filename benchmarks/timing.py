"""What the speed benchmarks share: tables to work on, clocks, and a line of output."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

KTRACK = Path(sys.executable).parent / "ktrack"


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the most that the process and its children held at once


def table(rows, columns, clusters, seed=0):
    """Overlapping clusters of unequal size and spread; one cluster is plain Gaussian noise."""
    random = np.random.default_rng([seed, rows, columns])
    labels = random.choice(clusters, rows, p=random.dirichlet(np.full(clusters, 5.0)))
    apart = 5 * clusters ** (1 / columns) / columns**0.5
    matrix = random.normal(size=(rows, columns))
    matrix *= random.uniform(0.7, 1.3, clusters)[labels, None]
    matrix += random.normal(0, apart, (clusters, columns))[labels]
    return matrix.round(5)


def as_arrow(matrix):
    return pa.table({f"x{j}": column for j, column in enumerate(matrix.T, 1)})


def csv(*shape):
    path = Path("x".join(map(str, shape)) + ".csv").resolve()
    pyarrow.csv.write_csv(as_arrow(table(*shape)), path)
    return path


@contextmanager
def fresh():
    """A new folder, and so new stores, to work in."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def process(*command, **environment):
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        child = psutil.Popen(
            list(map(str, command)), env=os.environ | environment, stdout=log, stderr=log
        )
        family, polls = [child], 0
        while child.poll() is None:
            with suppress(psutil.Error):
                if polls % 25 == 0:
                    family = [child, *child.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            polls += 1
            time.sleep(0.01)
        if child.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(log.read().decode()[-2_000:])
    return Cost(time.perf_counter() - began, peak / 1e6)


def quickest(*command):
    return min(process(*command) for _ in range(3))


def timed(function, *arguments):
    began = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - began, result


def show(work, ours, against="", theirs=None, note=""):
    """One row of the table in docs/speed.md."""
    other = f"{against}: {theirs:.2f} s | {theirs / ours:.1f}×" if theirs else " | "
    print(f"| {work} | {ours:.2f} s | {other} | {note} |", flush=True)
