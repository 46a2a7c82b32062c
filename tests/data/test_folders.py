"""Folders, patterns and URLs as one table."""

import functools
import http.server
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, in_parts, prepared, sweep

from tracker import KtrackError
from tracker.core.options import Reading
from tracker.data.io import delimited
from tracker.data.sources import open_source

TABLE = blobs(120).round(3)


def matrix(place):
    return prepared(Path(place)).matrix


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_parts_are_read_in_counting_order_without_the_writers_litter(suffix):
    in_parts(TABLE, "rows", suffix)
    for litter in ("_SUCCESS", ".part-8.crc", "README.md", f"_temporary/0.{suffix}"):
        Path("rows", litter).parent.mkdir(exist_ok=True)
        Path("rows", litter).write_text("not a table")
    getattr(TABLE.head(0), f"to_{suffix}")(f"rows/part-0.{suffix}", index=False)
    for place in ("rows", f"rows/*.{suffix}", "rows/part-*"):
        assert matrix(place).tolist() == TABLE.to_numpy().tolist()


def test_columns_are_matched_by_name_and_types_widened():
    Path("rows").mkdir()
    pd.DataFrame({"a": [1, 5, 2], "b": [2, 7, 9]}).to_parquet("rows/1.parquet")
    pd.DataFrame({"B": [0.5, 3], "a": [8, 4]}).to_parquet("rows/2.parquet")
    assert matrix("rows").tolist() == [[1, 2], [5, 7], [2, 9], [8, 0.5], [4, 3]]
    pd.DataFrame({"a": [8, 4]}).to_parquet("rows/3.parquet")
    with pytest.raises(KtrackError, match=r"3\.parquet lacks the column 'b'"):
        matrix("rows")


def test_partition_folders_are_columns():
    TABLE.assign(shop=["a b", "c"] * 60).to_parquet("rows", partition_cols=["shop"])
    found = sweep("rows").predict("rows")
    assert found.shop.value_counts().to_dict() == {"a b": 60, "c": 60}


def test_each_files_own_total_is_left_out():
    Path("rows").mkdir()
    for name, part in (("jan", TABLE[:60]), ("feb", TABLE[60:])):
        part = part.set_axis([f"{name}{i}" for i in range(60)])
        pd.concat([part, part.sum().to_frame("Total").T]).to_csv(f"rows/{name}.csv")
    found = prepared(Path("rows"))
    assert len(found.matrix) == 120
    assert "jan.csv: Left out the closing 'Total' row." in found.table.notes


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["notes.txt"], "holds no Parquet or CSV"),
        (["a.csv", "b.parquet"], "not all of one kind"),
        (["a.csv", "b.xlsx"], r"holds b\.xlsx"),
        (["a.parquet", "_delta_log/0.json"], "Delta or Iceberg"),
        (["a.parquet"], r"Cannot read a\.parquet"),
    ],
)
def test_folders_that_are_no_table(files, message):
    Path("rows/_delta_log").mkdir(parents=True)
    for name in files:
        Path("rows", name).write_text("a,b\n1,2\n")
    with pytest.raises(KtrackError, match=message):
        sweep("rows")


def test_a_csv_is_never_cut_within_quotes(monkeypatch):
    monkeypatch.setattr(delimited, "_PIECE", 1)
    random = np.random.default_rng(0)
    text = ["line\n" * n + '"end"' * 9 for n in random.integers(3, size=100_000)]
    pd.DataFrame({"a": range(100_000), "text": text, "b": 1}).to_csv("t.csv", index=False)
    pieces = open_source("t.csv", Reading()).pieces()
    cells = [
        cell for each in pieces for batch in each.batches() for cell in batch["text"].to_pylist()
    ]
    assert len(pieces) > 1
    assert cells == text


def test_a_url_is_read_and_its_signature_never_stored(home):
    TABLE.to_csv("rows.csv", index=False)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=Path.cwd())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://ann:secret@127.0.0.1:{server.server_port}"
        result = sweep(f"{address}/rows.csv?signature=secret", quick=False)
        with pytest.raises(KtrackError, match="does not exist") as refusal:
            sweep(f"{address}/other.csv?signature=secret")
        server.shutdown()
    assert (result.sweep, result.k) == ("rows", 3)
    assert "secret" not in str(refusal.value)
    assert not [p for p in home.rglob("*") if p.is_file() and b"secret" in p.read_bytes()]


def test_a_download_that_is_refused_does_not_show_its_signature():
    class Expired(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

    TABLE.to_csv("rows.csv")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Expired) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with pytest.raises(KtrackError, match="403") as refusal:
            sweep(f"http://127.0.0.1:{server.server_port}/rows.csv?sig=secret")
        server.shutdown()
    assert "secret" not in str(refusal.value)


def test_no_output_joins_or_replaces_its_input():
    result, pattern = sweep(in_parts(TABLE, "rows", "csv")), "rows/*.csv"
    for _ in range(2):
        result.predict_to(pattern, "out.csv")
    for data, path in (("rows", "rows/out.csv"), (pattern, "rows/out.csv"), ("rows", "rows/out")):
        with pytest.raises(KtrackError, match="would become part"):
            result.predict_to(data, path)
    with pytest.raises(KtrackError, match="is the input"):
        result.predict_to(Path("out.csv").resolve().as_uri(), "out.csv")


def test_a_folder_behind_a_url():
    for part in range(3):
        TABLE[part::3].to_parquet(f"memory://bucket/rows/{part}.parquet")
    assert sweep("memory://bucket/rows").history.sweep.n_rows == 120
