"""What a Python caller meets."""

import inspect
import threading

import matplotlib
import pytest
from helpers import blobs, execute, sweep

import tracker
from tracker import KtrackError, Settings
from tracker.core.options import Options
from tracker.sweep import engine, weigh
from tracker.sweep.sink import Sink


def test_public_names_and_keywords_are_listed():
    assert {"run", "load", "compare", "Result", "Settings"} <= set(dir(tracker))
    assert {"data", "k", "seeds", "missing"} <= inspect.signature(tracker.run).parameters.keys()


def test_settings_can_be_passed(home, tmp_path):
    settings = Settings(home=tmp_path / "other")
    sweep(blobs(), settings=settings, name="there")
    assert tracker.load("there", settings).k == 3
    assert not home.exists()


def test_the_engine_needs_no_store(home):
    options, sink = Options(k="1-5", seeds=2, progress=False), Sink()
    engine.sweep(blobs(), options, sink)
    assert (sink.outcome.verdict.k, sink.plan.n_rows, home.exists()) == (3, 300, False)


def test_a_stored_verdict_outlives_its_rule(database, monkeypatch):
    sweep(blobs())
    execute("UPDATE kt_verdicts SET k = 5")
    monkeypatch.delattr(weigh, "decide")
    result = sweep(blobs())
    assert (result.k, result.predict(blobs()).segment.nunique()) == (5, 5)
    assert result.select(between="2-5").k == 3


def test_errors_name_keywords_not_flags():
    with pytest.raises(KtrackError, match=r"^max_iter must"):
        sweep(blobs(), max_iter=0)


def test_a_pair_is_a_range_everywhere():
    result = sweep(blobs(), k=(2, 5))
    assert (result.k_curve.k.tolist(), result.select(between=(2, 5)).k) == ([2, 3, 4, 5], 3)


def test_columns_may_be_named_like_methods():
    assert sweep(blobs().set_axis(["collect", "to_frame"], axis=1)).k == 3


def test_drawing_leaves_matplotlibs_settings_alone():
    result = sweep(blobs())
    with matplotlib.rc_context({"font.size": 23, "backend": "agg"}):
        before = dict(matplotlib.rcParams)
        threads = [threading.Thread(target=result.report, args=[f"{i}.html"]) for i in range(3)]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
        assert dict(matplotlib.rcParams) == before


def test_choosing_on_an_older_result_keeps_newer_names(database):
    earlier = sweep(blobs())
    tracker.load().choose(3, "Named", "A,B,C", mlflow=False)
    earlier.choose(3, "Again", {1: "Z"}, mlflow=False)
    assert tracker.load().segments.name.tolist() == ["Z", "B", "C"]


def test_a_comparison_finds_rows_in_any_order_and_beside_other_columns():
    ratings = (blobs(600, [(1, 5, 1), (5, 1, 1), (1, 1, 5)], spread=0.6)).round().clip(1, 5)
    first = sweep(ratings, k=3)
    for other in (ratings.sample(frac=1, random_state=0), ratings.assign(unused=ratings.index**2)):
        found = tracker.compare(first, sweep(other, k=3, features="a,b,c", seeds=3)).to_dict()
        assert found["agreement"][0] | {"b": ""} == {
            "a": "table",
            "b": "",
            "shared_rows": 600,
            "adjusted_rand": 1,
        }
    people = blobs().assign(customer_id=[f"c{i}" for i in range(300)])
    moved = people.assign(a=people.a + 0.5).iloc[::-1]
    (pair,) = tracker.compare(sweep(people), sweep(moved)).to_dict()["agreement"]
    assert (pair["shared_rows"], pair["adjusted_rand"]) == (300, 1)
