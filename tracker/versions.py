"""The versions that a result depends on."""

from functools import cache
from importlib.metadata import version


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in ("ktrack", "numpy", "numba", "scikit-learn", "scipy")}
