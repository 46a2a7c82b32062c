"""What tells whether two results are the same."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from functools import cache

# Part of every run's key. Raise it when a change to the numerics alters stored values.
ENGINE = 2


def digest(*parts: object) -> str:
    """A stable name for plain data and dataclasses."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=asdict).encode()).hexdigest()


def git_commit() -> str | None:
    """Of the working folder."""
    import subprocess

    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
        return (
            subprocess.run(command, capture_output=True, text=True, timeout=5).stdout.strip()
            or None
        )
    return None


@cache
def library_versions() -> dict[str, str]:
    from importlib.metadata import version

    return {name: version(name) for name in ("ktrack", "numpy", "numba", "scikit-learn", "scipy")}
