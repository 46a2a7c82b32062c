"""What a sweep records, and finding it again."""

import json
import shlex
import subprocess

from helpers import blobs, execute, ktrack, ktrack_json, mirrored, sweep

import tracker


def test_the_record_is_in_sql_and_mlflow_and_its_command_works(database, local_mlflow, tmp_path):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-qm", "start", "--allow-empty"], check=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    (tmp_path / "my data").mkdir()
    blobs().to_csv(path := tmp_path / "my data" / "t.csv", index=False)
    result = sweep(
        path,
        tag={"team": "a=b", "verdict.k": "9"},
        note="It's new",
        missing=[-1, "n k"],
        mlflow=True,
    )
    ((source, stored, note, options, command),) = execute(
        "SELECT source, git_commit, note, options, command FROM sweeps"
    )
    assert (source, stored, note) == ("my data/t.csv", commit, "It's new")
    assert json.loads(options) == {"missing": ["-1", "n k"], "k": "1-5", "seeds": 2, "quick": True}
    again = ktrack_json(*shlex.split(command)[1:], "--tag", "later=1")
    assert (again["sweep"], again["new_runs"]) == (result.sweep, 0)
    assert set(execute("SELECT key, value FROM sweep_tags")) >= {("team", "a=b"), ("later", "1")}
    tags = mirrored()[0][0].data.tags
    assert (tags["later"], tags["verdict.k"], tags["mlflow.source.git.commit"]) == (
        "1",
        "3",
        commit,
    )


def test_a_frames_command_is_python():
    result = sweep(data := blobs(), ignore=["b"])
    command = result.history.sweep.command.removesuffix(")") + ", mlflow=False)"
    assert eval(command, {"tracker": tracker, "data": data}).id == result.id


def test_names_say_what_differs_and_list_is_a_leaderboard():
    table = blobs().assign(c=lambda t: t.a + t.b)
    names = [
        sweep(table, tag="team=x", quick=False).sweep,
        sweep(table, scale="log", quick=False, k="1-5", tag="team=y").sweep,
        sweep(table, ignore="c", quick=False, note="Fewer columns").sweep,
        sweep(table[:200], quick=False).sweep,
    ]
    assert names[:3] == ["table", "table-log", "table-without-c"]
    assert names[3].startswith("table-20")
    tracker.load("table-log").choose(5, "Five shops", mlflow=False)

    def listed(**filters):
        return [each.sweep for each in tracker.sweeps(**filters)]

    assert listed(tag="team") == names[:2]
    assert listed(tag=["team=y"]) == listed(search="shops") == ["table-log"]
    assert (listed(since="1d"), listed(since="2999-01-01")) == (names, [])
    assert listed(sort="stability")[-1] == "table-log"
    header, row = ktrack("list", "--search", "fewer").stdout.splitlines()
    assert {"recipe", "k", "structure", "stability", "decision"} < set(header.split("\t"))
    assert "table-without-c" in row
