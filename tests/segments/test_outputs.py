"""No output replaces a source table or lays a file open, and no single person is stored."""

import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, execute, sweep

from tracker import KtrackError


def test_no_output_replaces_a_table(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name, table in {
        "a.csv": blobs(),
        "few.csv": blobs(9),
        "moved.csv": blobs(30).add_prefix("other_"),
        "b.md": blobs(60),
    }.items():
        table.to_csv(name, index=False)
    Path("link.csv").symlink_to("a.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = sweep("~/a.csv")
    sweep("b.md")
    for output in ("a.csv", "~/a.csv", "link.csv", "~/few.csv", "moved.csv"):
        with pytest.raises(KtrackError, match="another file"):
            result.predict_to("~/few.csv", output)
    with pytest.raises(KtrackError, match="another file"):
        result.report("b.md")
    assert {path: path.read_bytes() for path in before} == before
    for _ in range(2):
        result.predict_to("few.csv", "~/out.csv")
    result.report("~/r.html")
    result.export("~/model")
    assert {"out.csv", "r.html", "model"} <= (names := {path.name for path in tmp_path.iterdir()})
    assert "~" not in names


def test_permissions_never_widen():
    result = sweep(blobs())
    blobs().to_csv("private.csv", index=False)
    Path("private.csv").chmod(0o600)
    for name in ("old.csv", "old.html", "old.md"):
        Path(name).touch(0o600)
    Path("model").mkdir(0o700)
    result.predict_to(blobs(), "old.csv")
    result.predict_to("private.csv", "new.csv")
    result.report("old.html")
    result.report("old.md")
    result.export("model")
    for name in ("old_files/inertia.svg", "old.csv", "new.csv", "old.html", "model"):
        assert stat.S_IMODE(Path(name).stat().st_mode) & 0o077 == 0, name


def test_single_people_do_not_reach_the_store(home):
    table = blobs().assign(email=[f"secret{i}@example.com" for i in range(300)])
    sweep(table, truth="email", quick=False)
    rows = "".join(f"{i % 7},{i % 11},town\n" for i in range(60))
    Path("bare.csv").write_text("unknown,31,secret town\n" + rows)
    assert sweep("bare.csv", missing="unknown").history.sweep.n_rows == 61
    sweep(np.array([[1, 2], [1.1, 2], [1, 2.1], [77.123, 99.456]]), k=2, scale="none", name="tiny")
    assert execute("SELECT DISTINCT n_rows FROM segment_profiles WHERE sweep = 'tiny'") == [(3,)]
    assert not [path for path in home.rglob("*.*") if b"secret" in path.read_bytes()]


def test_the_model_reads_flags_and_codes_as_pandas_gives_them():
    import mlflow.pyfunc

    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"member": random.choice(["TRUE", "FALSE"], 200), "x": random.random(200) / 9}
    )
    table["plan"] = pd.Categorical(random.choice([1, 2, None], 200))
    result = sweep(table, features="member,plan,x", k=6, scale="none")
    table.to_csv("new.csv", index=False)
    result.export("model")
    expected = result.predict("new.csv").segment.tolist()
    assert len(set(expected)) == 6
    assert mlflow.pyfunc.load_model("model").predict(pd.read_csv("new.csv")).tolist() == expected
