"""The package as users install it, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from helpers import EXAMPLE, ROOT

SOURCES = ["tracker", "cli", "migrations", "pyproject.toml", "README.md", "LICENSE"]


def call(*command, **options):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_main_job_runs_from_a_read_only_install(route, tmp_path, local_mlflow):
    source, pip = tmp_path / "source", [sys.executable, "-m", "pip"]
    source.mkdir()
    for name in SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(
                ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(ROOT / name, source)
    if route == "wheel":
        call(*pip, "wheel", "--no-deps", "--no-build-isolation", source)
        (package,) = tmp_path.glob("ktrack-*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init"], ["add", "."], ["commit", "-m", "test"]):
            call(*git, *step)
        package = f"git+{source.as_uri()}"

    # A new environment that borrows the dependencies, but not the editable ktrack, from this one.
    call(sys.executable, "-m", "venv", "--without-pip", "env")
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = tmp_path / "env" / "bin" / "python"
    call(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--ignore-installed",
        "--no-compile",
        package,
    )
    shutil.rmtree(source)
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {
        "borrowed.pth",
        "ktrack",
        "tracker",
    }
    # Permissions do not stop root, but a file in the place of the cache folder does.
    (site / "tracker" / "numerics" / "__pycache__").touch()

    # One route may use the user's cache folder; the other has nowhere at all.
    cache = tmp_path / "cache" if route == "wheel" else site / "borrowed.pth"
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    done = call(
        "env/bin/ktrack", "run", EXAMPLE, "--k", "1-5", "--seeds", 2, "--json", env=environment
    )
    result = json.loads(done.stdout)
    assert (result["k"], result["mlflow_synced"], Path(result["report"]).exists()) == (
        4,
        True,
        True,
    )
    assert "compiling" in done.stderr
