"""The main job, on both databases."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, count, execute, sweep
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

import tracker
from tracker import KtrackError
from tracker.numerics import silhouette


def test_stored_runs_equal_scikit_learns(database):
    table = blobs(spread=3)
    sweep(table)
    matrix = StandardScaler().fit_transform(table)
    rows = execute("SELECT k, init, seed, inertia, bcss, silhouette FROM run_results")
    assert len(rows) == 20
    for k, init, seed, inertia, bcss, score in rows:
        model = KMeans(k, init=init, n_init=1, random_state=seed).fit(matrix)
        assert (inertia, inertia + bcss) == pytest.approx((model.inertia_, 600))
        assert score == (
            pytest.approx(metrics.silhouette_score(matrix, model.labels_)) if k > 1 else None
        )
    assert execute("SELECT DISTINCT sum(size) FROM kt_clusters GROUP BY run_id") == [(300,)]


def test_iris_reaches_the_published_optima():
    # du Merle, Hansen, Jaumard and Mladenović (2000), k = 2 to 10.
    optima = [152.348, 78.851, 57.228, 46.446, 39.040, 34.298, 29.989, 27.786, 25.834]
    result = sweep("iris", scale="none", k="2-10", seeds=10, quick=False)
    assert result.k_curve.inertia.tolist() == pytest.approx(optima, abs=1e-3)
    assert set(result.init_comparison.init) == {"k-means++", "random"}


@pytest.mark.parametrize("seed", range(3))
def test_the_refined_curve_never_rises(seed):
    table = blobs(400, np.random.default_rng(seed).uniform(0, 100, (12, 2)))
    result = sweep(table, k=[2, 5, 9, 10, 11, 12, 13, 14], init="random", seeds=1, quick=False)
    assert result.k_curve.inertia.is_monotonic_decreasing


def test_running_again_or_wider_computes_only_what_is_new(database):
    table = blobs()
    first, again = sweep(table), sweep(table)
    assert (first.new_runs, again.new_runs, again.id) == (20, 0, first.id)
    wider = sweep(table, k="1-6", seeds=3)
    assert (wider.new_runs, len(wider.runs), wider.sweep) == (16, 36, "table-k1-6-seeds-3")
    assert (count("kt_runs"), count("kt_datasets")) == (36, 1)
    table.iloc[150, 1] += 1e-9
    assert (sweep(table).new_runs, count("kt_datasets")) == (20, 2)


def test_the_same_matrix_in_other_units_shares_runs_but_not_its_preparation():
    metres, doubled = sweep(blobs()), sweep(blobs() * 2)
    assert (doubled.new_runs, doubled.id != metres.id) == (0, True)
    assert doubled.predict(blobs() * 2).segment.equals(metres.predict(blobs()).segment)


def test_values_do_not_depend_on_workers_or_order(tmp_path, monkeypatch):
    def stored(home, workers, head_start):
        monkeypatch.setenv("KTRACK_HOME", str(tmp_path / home))
        if head_start:
            sweep(blobs(900, spread=5), k="4-5", seeds=1, workers=workers)
        result = sweep(blobs(900, spread=5), workers=workers, quick=False)
        varying = ["run_id", "seconds", "created_at"]
        tables = result.runs, result.k_curve, result.profiles
        return [table.drop(columns=varying, errors="ignore") for table in tables]

    for one, eight in zip(stored("a", 1, False), stored("b", 8, True), strict=True):
        pd.testing.assert_frame_equal(one, eight, check_exact=True)


@pytest.mark.parametrize("quick", [True, False])
def test_k_stops_at_the_distinct_rows(quick):
    result = sweep([0, 0, 1, 1, 2, 2], k="1-4", quick=quick, scale="none")
    assert result.k_curve.inertia.tolist() == pytest.approx([4, 1, 0])
    assert "k stops at 3" in " ".join(result.analysis.notes)
    assert result.k == 3


@pytest.mark.parametrize(("rows", "k"), [(2, None), (3, None), (5, "1"), (40, "7"), (40, "2,9")])
def test_tiny_tables_and_odd_ranges_run_to_a_report(rows, k):
    result = sweep(np.random.default_rng(0).normal(size=(rows, 9)), k=k, quick=False)
    assert result.report().exists()
    assert result.structure == "none"


def test_a_sampled_silhouette_is_disclosed_and_survives_one_far_row(monkeypatch):
    monkeypatch.setattr(silhouette, "EXACT_ROWS", 500)
    monkeypatch.setattr(silhouette, "SAMPLE_ROWS", 100)
    table = np.random.default_rng(0).normal(size=(1_000, 2))
    table[np.setdiff1d(range(1_000), silhouette.scored_rows(1_000))[0]] = 1e4
    result = sweep(table, init="k-means++", scale="none")
    curve = result.k_curve.set_index("k")
    assert np.isnan(curve.silhouette[2])
    assert (curve.silhouette_rows[3], curve.silhouette_se[3] > 0) == (100, True)
    assert "sample of 100 of 1,000" in " ".join(result.analysis.notes)


def test_minibatch_is_a_fit_setting_of_its_own():
    sweep(blobs())
    result = sweep(blobs(), algorithm="minibatch", quick=False)
    assert (result.new_runs, result.k) == (24, 3)
    assert set(execute("SELECT algorithm FROM run_results")) == {("lloyd",), ("minibatch",)}


def test_names_and_ids(database):
    first, second = sweep(blobs(), name="2"), sweep("blobs:size=90,centres=2,seed=1")
    assert (tracker.load().id, tracker.load("2").id, tracker.load(2).id) == (2, first.id, second.id)
    assert second.history.sweep.n_rows == 90
    assert sweep(blobs()).id == tracker.load().id == first.id
    with pytest.raises(KtrackError, match="other data or options"):
        sweep(blobs(seed=1), name="2")
    with pytest.raises(KtrackError, match="Did you mean 'blobs'"):
        tracker.load("blob")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("iris", {"k": "1-1000000000000"}, "limit of 1,000"),
        ("iris", {"k": range(1, 10**12)}, "limit of 1,000"),
        ("iris", {"seeds": 10**6}, "limit for one sweep"),
        ("blobs:size=9000000000", {}, "cells"),
        (np.broadcast_to(1.0, (10**9, 16)), {"algorithm": "lloyd"}, "cells"),
        (np.broadcast_to(1.0, (3 * 10**9, 16)), {}, "limit is 2,000,000,000"),
        (np.zeros((2, 20_000)), {}, "columns"),
        ("iris", {"k": "200-210"}, "149 distinct rows"),
        ("iris", {"init": "kmeans++"}, r"Did you mean 'k-means\+\+'"),
        ("iris", {"seeds": 0}, "seeds must"),
        (np.zeros((3, 3, 3)), {}, "3 dimensions"),
        ([[1, 2], [3]], {}, "differ in length"),
        (np.array([1e200, 2e200, 1]), {}, "too large"),
    ],
)
def test_what_cannot_be_done_is_refused_before_anything_is_stored(home, data, options, message):
    with pytest.raises(KtrackError, match=message):
        sweep(data, **options)
    assert not home.exists()
