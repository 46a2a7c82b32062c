"""After installing, a second process compiles the kernels that a sweep needs last, while the
sweep itself loads its libraries and compiles the first ones."""

import subprocess
import sys
from pathlib import Path
from typing import Any, cast

import numpy as np

from tracker.numerics import kernels
from tracker.system.threads import usable_cores


def share_if_needed() -> bool:
    """Whether there is compiling to do."""
    cache = cast(Any, kernels.lloyd).stats.cache_path
    if cache and any(Path(cache).glob("kernels.lloyd-*.nbc")):
        return False
    if cache and usable_cores() > 1:
        silent: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        _started.append(subprocess.Popen([sys.executable, "-P", "-m", __name__], **silent))
    return True


_started: list[subprocess.Popen[bytes]] = []  # or Python would warn that it is still running

if __name__ == "__main__":
    rows, ones, labels = np.eye(3), np.ones(3), np.arange(3, dtype=np.uint16) % 2
    kernels.lloyd(rows, ones, rows[0], rows[:2].copy(), labels.copy(), 1, 0.0)
    from tracker.numerics import kmeans, silhouette

    silhouette.score(kmeans.Points(rows), [labels], 3, 1)
    kernels.hartigan(rows, ones, np.arange(0), labels, rows, ones)
