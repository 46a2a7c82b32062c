"""The installed command."""

import os
import pty
import subprocess
import sys

import pytest
from helpers import EXAMPLE, blobs, ktrack, ktrack_json, start, sweep
from servers import PASSWORD, free_port

QUICK = ("--k", "1-5", "--seeds", 2, "--quick", "--no-mlflow")


def test_run_ends_with_a_screen_to_act_on(home):
    terminal, stderr = pty.openpty()
    process = start(
        "run", EXAMPLE, "--no-mlflow", stderr=stderr, env=os.environ | {"TERM": "xterm"}
    )
    os.close(stderr)
    shown = b""
    while True:
        try:
            shown += os.read(terminal, 4096)
        except OSError:
            break
    screen = process.communicate()[0]
    assert "k = 4: 4 segments" in screen
    assert len(screen.splitlines()) < 44
    assert (home.parent / screen.split("Report: ")[1].splitlines()[0]).exists()
    for text in (b"Fitting", b"customer_id", b"filled from similar rows"):
        assert text in shown


def test_json_is_one_document_with_the_promised_keys():
    run = ktrack_json("run", "blobs", *QUICK)
    selected = ktrack_json("select")
    promised = {
        "sweep": "blobs",
        "k": 3,
        "structure": "clear",
        "n_rows": 300,
        "features": ["x1", "x2"],
    }
    for document in (run, selected):
        assert document.items() >= promised.items()
        assert document.keys() >= {"init", "init_tie", "inertia"}
        assert (document["criteria"]["elbow"], document["criteria"]["gap"]) == (3, None)
    assert ktrack_json("select", "--between", "4-5", "--method", "silhouette")["k"] == 4
    assert (
        ktrack_json("list")[0].items() >= {"sweep": "blobs", "runs": 20, "finished": True}.items()
    )
    best = ktrack_json(
        "runs", "--k", "2-4", "--init", "random", "--sort", "silhouette", "--limit", 3
    )
    assert (len(best), {row["init"] for row in best}) == (3, {"random"})
    assert best[0]["silhouette"] >= best[1]["silhouette"] > best[2]["silhouette"]
    assert ktrack_json("sql", "SELECT k, 1e999 AS big FROM k_curve WHERE k = 2") == [
        {"k": 2, "big": None}
    ]


def test_several_scales_are_several_sweeps():
    documents = ktrack_json("run", "iris", "--scale", "standard,log", "--name", "flowers", *QUICK)
    assert [document["sweep"] for document in documents] == ["flowers-standard", "flowers-log"]


def test_reading_commands_create_nothing(home):
    assert ktrack_json("list") == ktrack_json("sync") == []
    assert ktrack("--version").stdout.startswith("ktrack 0.")
    assert "no sweeps" in ktrack("select", status=1).stderr
    assert not home.exists()


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        (None, [], "does not exist"),
        ("", [], "empty"),
        ("a,b\nx,y\nz,w\n", [], "no column to cluster on"),
        ("a\n1\n2\n", ["--k", "5-2"], "--k"),
        ("a\n1\n2\n", ["--scale", "standard,lgo"], "Did you mean 'log'"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(home, tmp_path, content, arguments, cause):
    sweep(blobs())
    before = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    if content is not None:
        (tmp_path / "t.csv").write_text(content)
    done = ktrack("run", "t.csv", *arguments, status=1)
    assert (done.stdout, len(done.stderr.splitlines()), cause in done.stderr) == ("", 1, True)
    assert {path: path.read_bytes() for path in home.rglob("*") if path.is_file()} == before


def test_an_unreachable_database_is_one_line(monkeypatch):
    monkeypatch.setenv("KTRACK_DB_URL", f"postgresql://me:{PASSWORD}@127.0.0.1:{free_port()}/db")
    (line,) = ktrack("run", "iris", status=1).stderr.splitlines()
    assert ("Cannot use the store" in line, PASSWORD in line) == (True, False)


def test_delete_asks_first():
    sweep(blobs())
    assert "Nothing was deleted" in ktrack("delete", "table", status=1).stderr
    assert len(ktrack_json("list")) == 1
    ktrack("delete", "table", "--no-mlflow", input="y\n")
    assert ktrack_json("list") == []


def test_names_cannot_steer_the_terminal():
    sweep(blobs().rename(columns={"a": "a\x1b[2Jb"}))
    assert "\x1b" not in ktrack("select").stdout


@pytest.mark.parametrize(
    ("command", "also"), [("--help", {"numpy", "sqlalchemy"}), ("select", set())]
)
def test_light_commands_load_no_heavy_library(command, also):
    sweep(blobs())
    program = "from tracker.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", program, command], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "typer" in loaded) == (0, True)
    assert not loaded & {
        "numba",
        "pandas",
        "sklearn",
        "scipy",
        "mlflow",
        "alembic",
        "matplotlib",
        *also,
    }


@pytest.mark.parametrize(
    "arguments",
    [["run", "URL"], ["run", "iris", "URL"], ["select", "URL"], ["run", "iris", "--seeds", "URL"],
     ["predict", "table", "iris", "-o", "URL"], ["URL"]],
)  # fmt: skip
def test_no_argument_leaks_its_password(arguments):
    sweep(blobs())
    url = f"postgresql://me:{PASSWORD}@127.0.0.1/db"
    process = start(*(url if each == "URL" else each for each in arguments))
    said = "".join(process.communicate())
    assert (process.returncode > 0, "Error" in said, PASSWORD in said) == (True, True, False)


def test_cells_cannot_steer_the_terminal_through_errors(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n" + "1,2\n3,4\n" * 9 + "\x1b[2Jx,1\n")
    said = ktrack("run", "t.csv", status=1).stderr
    assert ("[2Jx" in said, "\x1b" in said, "--missing" in said) == (True, False, True)


@pytest.mark.parametrize("encoding", ["cp1251", "cp932"])
def test_any_console_can_show_the_answer(encoding):
    sweep(blobs().rename(columns={"a": "größe"}))
    shown = ktrack("select", env=os.environ | {"PYTHONIOENCODING": encoding}, encoding=encoding)
    assert "k = 3" in shown.stdout


def test_sql_streams():
    sweep(blobs())
    endless = "SELECT a.size FROM " + ", ".join(f"kt_clusters {name}" for name in "abcdefg")
    for more in ([], ["--json"]):
        process = start("sql", endless, *more)
        assert len(process.stdout.read(50_000)) == 50_000
        process.stdout.close()
        assert process.stderr.read() == ""
    assert len(ktrack_json("sql", "SELECT a.size FROM kt_clusters a, kt_clusters b")) == 3_600


def test_one_file_for_both_stores_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("KTRACK_DB_URL", "sqlite:///both.db")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/both.db")
    assert "its own file" in ktrack("run", "iris", status=1).stderr
    assert not list(tmp_path.iterdir())
