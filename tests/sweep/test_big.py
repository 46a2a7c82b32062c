"""Tables that are sampled and streamed, held to scikit-learn on all their rows."""

import json
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import count, execute, in_parts, kill, ktrack, long_table, start, stored_so_far, sweep
from servers import wait_for
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin_min
from sklearn.preprocessing import StandardScaler

import tracker
from tracker import KtrackError
from tracker.data.io import delimited
from tracker.sweep import big, opening

FEATURES = list("abcd")
ROLES = {"truth": "kind", "outcome": "bought"}


@pytest.fixture(scope="module")
def table():
    return long_table()


def assert_exact(result, matrix, weights=None):
    """Sizes and inertias are those of the stored centroids on every row."""
    for k, point in result.history.curve.items():
        rows = execute(f"SELECT centroid, size FROM kt_clusters WHERE run_id = {point.run_id}")
        centroids = [json.loads(each) for each, _ in rows]
        labels, distances = pairwise_distances_argmin_min(matrix, np.array(centroids))
        assert [size for _, size in rows] == np.bincount(labels, minlength=k).tolist()
        squares = distances**2 * (1 if weights is None else weights)
        assert point.inertia == pytest.approx(squares.sum(), rel=1e-9)


def test_the_curve_is_exact_and_as_low_as_scikit_learns(table):
    result = sweep(table, scale="standard", quick=False, **ROLES)
    matrix = StandardScaler().fit_transform(table[FEATURES])
    assert_exact(result, matrix)
    for k, point in result.history.curve.items():
        assert point.inertia <= KMeans(k, n_init=2, random_state=0).fit(matrix).inertia_ * 1.001
    assert result.history.curve[1].inertia == pytest.approx(result.history.sweep.total_ss)
    assert {role.column: role.role for role in result.history.sweep.roles}["row"] == "id"

    found = result.predict(table, k=4)
    assert result.history.curve[4].adjusted_rand == pytest.approx(
        adjusted_rand_score(table.kind, found.segment)
    )
    segments = result.history.segments(4)
    assert [each.outcome for each in segments] == pytest.approx(
        found.groupby("segment").bought.mean().tolist()
    )


def test_sampled_runs_are_told_from_full_ones(table, database):
    result = sweep(table, ignore="bought")
    kinds = "SELECT DISTINCT algorithm, init = 'refined', fitted_rows, scored_rows FROM run_results"
    polished, sampled = sorted(execute(kinds))
    assert polished == ("polished", True, 340_000, 340_000)
    assert sampled[:2] == ("sampled", False)
    assert 18_000 < sampled[2] == sampled[3] < 26_000
    assert execute("SELECT scored_rows FROM k_curve") == [(340_000,)] * 5
    assert sweep(table, ignore="bought").new_runs == 0

    plain = sweep(table, ignore="bought", k=3, seeds=1, init="random", algorithm="lloyd")
    matrix = StandardScaler().fit_transform(table[FEATURES])
    expected = KMeans(3, init="random", n_init=1, random_state=0).fit(matrix).inertia_
    assert (plain.new_runs, plain.runs.inertia[0]) == (1, pytest.approx(expected))
    table = table.assign(a=table.a.mask(table.row == 77_777, 0.5))
    assert sweep(table, ignore="bought").id != result.id


def test_a_rare_group_at_the_end_of_a_sorted_file_survives_the_defaults(table):
    result = sweep(table[FEATURES], k=None, quick=False)
    assert sorted(result.segments["size"]) == pytest.approx(
        [150, 84_850, 85_000, 170_000], rel=1e-3
    )
    assert "very high a" in result.segments.sort_values("size").description.iloc[0]


def test_a_group_that_the_first_look_misses_is_drawn(table):
    far = table[FEATURES].iloc[:-150].copy()
    far.iloc[100_001:100_004] += [1e6, 0, 0, 0]
    result = sweep(far, scale="none", k=2)
    assert result.history.curve[2].smallest_cluster == 3


def test_every_way_of_keeping_the_rows_gives_the_same(table, monkeypatch):
    expected = sweep(table, **ROLES)
    monkeypatch.setattr(big, "_KEPT_CELLS", 0)
    monkeypatch.setattr(delimited, "_PIECE", 3_000_000)
    total = table[FEATURES].sum().to_frame().T.assign(kind="Total")
    pd.concat([table, total]).set_index("kind").to_csv("total.csv")
    with sqlite3.connect("rows.db") as connection:
        table.to_sql("rows", connection, index=False)
    places = [in_parts(table, "p"), in_parts(table, "c", "csv") + "/*.csv", "total.csv", "rows.db"]
    for place in places:
        found = sweep(place, **ROLES)
        assert found.k_curve.inertia.tolist() == pytest.approx(expected.k_curve.inertia.tolist())
        assert found.segments.description.equals(expected.segments.description), place


def test_gaps_and_weights_count_on_every_row(table):
    table = table[FEATURES].assign(w=np.arange(len(table)) % 3, more=1, most=1)
    table.loc[1::1_000, "a"] = np.nan
    table.loc[2::10_000, FEATURES] = np.nan
    result = sweep(table, weight="w", k="2-4")
    kept = table[(table.w > 0) & table.b.notna()]
    assert result.history.sweep.n_rows == len(kept)
    assert result.history.sweep.roles[0].filled == kept.a.isna().sum()
    assert "lacking most of their features: 34." in " ".join(result.analysis.notes)
    feature = result.history.sweep.recipe.features[1]
    assert feature.center == pytest.approx(np.average(kept.b, weights=kept.w), rel=1e-12)
    found = result.predict(kept, k=3)
    assert result.history.curve[3].inertia == pytest.approx((found.distance**2 * kept.w).sum())


@pytest.mark.parametrize("row", [3, 250_001, 250_002, 250_003, 250_004])
def test_a_slip_is_named_by_its_row_whether_or_not_it_was_sampled(table, row, home):
    table = table[FEATURES].assign(x=0, y=0).astype({"b": str})
    table.loc[row - 1, "b"] = "12O5"
    with pytest.raises(KtrackError, match=f"row {row:,} has '12O5'"):
        sweep(table)
    assert not home.exists()


def test_a_wide_table_and_a_large_k():
    random = np.random.default_rng(0)
    matrix = random.normal(size=(60, 130))[random.integers(60, size=31_000)]
    matrix += random.normal(0, 0.7, matrix.shape)
    result = sweep(matrix, k=[5, 60], scale="none", init="k-means++")
    assert_exact(result, matrix)
    assert (
        result.history.curve[60].inertia <= KMeans(60, random_state=0).fit(matrix).inertia_ * 1.05
    )


def test_labels_are_read_one_way_in_the_pilot_and_the_passes(table):
    month = table.kind.map({"north": "01", "south": "02", "east": "03", "west": "03"})
    label = month.astype(float).mask(table.row == 5)
    table[FEATURES].assign(label=label, target=table.bought * 1.0).to_csv("t.csv", index=False)
    result = sweep("t.csv", k=4, truth="label", outcome="target")
    assert result.history.curve[4].adjusted_rand > 0.99
    assert result.segments.outcome.max() == pytest.approx(0.4, abs=0.1)
    table[FEATURES].assign(month=month).to_parquet("hive", partition_cols=["month"])
    assert sweep("hive", k=4, truth="month").history.curve[4].adjusted_rand > 0.99


def test_a_group_too_rare_for_the_pilot_is_not_fenced_in(monkeypatch):
    monkeypatch.setattr(opening, "_MOST_ROWS", 5_000)
    result = sweep(long_table()[FEATURES], k="3-5", quick=False)
    assert result.history.curve[4].smallest_cluster == 150


def test_a_slip_in_a_weight_is_an_error(table):
    weights = np.where(table.row == 250_002, "12x", "1")
    with pytest.raises(KtrackError, match=r"12x|must hold numbers"):
        sweep(table[FEATURES].assign(w=weights), weight="w")


def test_it_resumes_after_a_kill(table):
    command = "run", in_parts(table, "p"), "--seeds", 60, "--quick", "--no-mlflow"
    process = start(*command)
    wait_for(stored_so_far)
    kill(process)
    assert 0 < count("kt_runs") < 1_452
    assert "unfinished" in ktrack("select").stderr
    ktrack(*command)
    assert (count("kt_runs"), count("kt_verdicts")) == (1_452, 1)


def test_predict_writes_a_folder_of_parts(table):
    result = sweep(in_parts(table, "p"), **ROLES)
    ktrack("predict", "p", "p", "-o", "labelled")
    assert len(list(Path("labelled").iterdir())) == 5
    expected, found = result.predict(table), pd.read_parquet("labelled")
    assert found.segment.tolist() == expected.segment.tolist()
    assert "exists already" in ktrack("predict", "p", "p", "-o", "labelled", status=1).stderr
    assert tracker.load().sweep == "p"
