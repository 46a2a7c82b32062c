"""ktrack: sweep k-means over a table, keep every run, and pick k and the init.

result = tracker.run("customers.csv")
result.k, result.segments, result.predict(new_rows)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tracker.errors import DriftWarning, KtrackError
from tracker.settings import Settings

if TYPE_CHECKING:
    from tracker.comparison import compare
    from tracker.estimator import AutoKMeans
    from tracker.housekeeping import sweeps
    from tracker.result import Result, load
    from tracker.tracking import run

__all__ = [
    "AutoKMeans",
    "DriftWarning",
    "KtrackError",
    "Result",
    "Settings",
    "compare",
    "load",
    "run",
    "sweeps",
]

_HOMES = {
    "AutoKMeans": "estimator",
    "sweeps": "housekeeping",
    "Result": "result",
    "compare": "comparison",
    "load": "result",
    "run": "tracking",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `ktrack --help` loads no numerical library.
    if name not in _HOMES:
        raise AttributeError(f"module 'tracker' has no attribute '{name}'")
    return getattr(import_module(f"tracker.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
