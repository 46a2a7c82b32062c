"""Profiles, decisions, predictions and the exported model."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE, blobs, execute, sweep
from sklearn.metrics import adjusted_rand_score

import tracker
from tracker import DriftWarning, KtrackError


@pytest.fixture
def customers():
    return pd.read_csv(EXAMPLE, dtype={"customer_id": str})


def test_profiles_are_in_original_units(database, customers):
    result = sweep(EXAMPLE, k="1-6", seeds=4)
    groups = result.predict(customers).groupby("segment")
    assert result.segments["size"].tolist() == groups.size().tolist()

    def profile(measure, column, value=""):
        where = f"k = 4 AND column_name = '{column}' AND value = '{value}' ORDER BY segment"
        return [row[0] for row in execute(f"SELECT {measure} FROM segment_profiles WHERE {where}")]

    assert profile("mean", "income") == pytest.approx(groups.income.mean().tolist())
    assert profile("median", "spend") == pytest.approx(groups.spend.median().tolist())
    assert profile("q1", "visits") == pytest.approx(groups.visits.quantile(0.25).tolist())
    online = groups.channel.apply(lambda channel: (channel == "online").mean())
    assert profile("mean", "channel", "online") == pytest.approx(online.tolist())
    days = groups.joined.apply(
        lambda dates: (pd.to_datetime(dates) - pd.Timestamp(0)).dt.days.median()
    )
    assert profile("median", "joined") == pytest.approx(days.tolist())
    assert profile("mean", "customer_id") == []
    richest = result.segments.set_index("segment").description[groups.income.mean().idxmax()]
    assert "high income" in richest
    assert "high spend" in richest


def test_truth_is_kept_out_and_scored():
    table = blobs(spread=4)
    table["kind"] = (table.a > 5) * 1 + (table.b > 5) * 2
    result = sweep(table, truth="kind", k=3)
    found, summary = result.predict(table), result.to_dict()
    assert summary["features"] == ["a", "b"]
    assert summary["adjusted_rand"] == pytest.approx(adjusted_rand_score(table.kind, found.segment))
    expected = pd.crosstab(found.segment, table.kind.astype(str)).to_dict("records")
    assert [segment["truth"] for segment in summary["segments"]] == expected
    with pytest.raises(KtrackError, match="is empty"):
        sweep(table.assign(kind=None), truth="kind")


def test_decisions_are_followed_and_kept(database):
    result = sweep(blobs())
    result.choose(2, "Two campaigns", "North, South", mlflow=False)
    assert set(tracker.load().predict(blobs()).segment_name) == {"North", "South"}
    result.choose(4, "It's four now; DROP TABLE kt_runs", {2: "Big"}, mlflow=False)
    assert (result.k, result.chosen_k, result.predict(blobs()).segment.nunique()) == (3, 4, 4)
    assert [k for (k,) in execute("SELECT k FROM decisions ORDER BY decided_at")] == [2, 4]
    for arguments in [(9, "why"), (3, " "), (3, "why", "one,two"), (3, "why", {7: "x"})]:
        with pytest.raises(KtrackError):
            result.choose(*arguments, mlflow=False)


def test_columns_are_found_by_name(customers):
    result = sweep(customers)
    expected = result.predict(customers)
    shuffled = customers.iloc[::-1, ::-1].assign(extra=1, discount_use=customers.discount_use * 1.0)
    found = result.predict(shuffled.rename(columns=str.upper))
    assert found.segment.sort_index().equals(expected.segment)
    assert list(expected) == [
        *customers,
        "segment",
        "distance",
        "outlier",
        "anomaly_score",
        "reason",
    ]
    assert result.predict(expected).segment_input.equals(expected.segment)
    assert result.predict(EXAMPLE).spend.equals(customers.spend)
    with pytest.raises(KtrackError, match=r"lacks the feature 'spend'\. Did you mean 'spent'"):
        result.predict(customers.rename(columns={"spend": "spent"}))


def test_hollow_rows_get_no_segment_and_negatives_survive_log():
    result = sweep(np.exp(blobs() / 3), scale="log")
    found = result.predict(pd.DataFrame({"a": [None, -2, 0, None], "b": [None, 1, 0, 1]}))
    assert (
        found.segment.isna().tolist()
        == found.distance.isna().tolist()
        == [True, False, False, False]
    )


@pytest.mark.parametrize("rows", [300, 6_000])
def test_about_one_percent_of_usual_rows_are_outliers(rows):
    spread = [0.3, 1, 1.5]
    result = sweep(blobs(rows, spread=spread), k=3)
    assert 0.003 < result.predict(blobs(30_000, seed=1, spread=spread)).outlier.mean() < 0.02
    assert result.predict(pd.DataFrame({"a": [2.0], "b": [2.0]})).outlier[0]


def test_drift_names_the_column(customers, recwarn):
    result = sweep(customers)
    for rows in (customers, customers.head(1), customers.sample(30, random_state=0)):
        result.predict(rows)
    assert not [warning for warning in recwarn if warning.category is DriftWarning]
    for factor in (100, 0.001):
        with pytest.warns(DriftWarning) as caught:
            result.predict(customers.assign(spend=customers.spend * factor))
        assert "'spend'" in str(caught[0].message)


@pytest.mark.parametrize("seed", range(4))
def test_numbers_survive_a_refit(seed):
    table = blobs(400, [(0, 0), (9, 0), (0, 9), (9, 9)])
    first, refit = sweep(table), sweep(table.sample(frac=0.9, random_state=seed))
    assert first.predict(table).segment.equals(refit.predict(table).segment)


def test_aligning_keeps_numbers_when_a_segment_appears():
    old = blobs()
    first = sweep(old, name="first")
    grown = pd.concat([old, blobs(100, [(-15, -15)])])[["b", "a"]]
    second = sweep(grown, align="first", scale="none")
    assert second.predict(old).segment.equals(first.predict(old).segment)
    assert second.predict(grown).segment.iloc[-1] == 4


def test_text_comes_out_as_text():
    result = sweep(blobs())
    cells = ["007", "=1+1", "@SUM(A1)", "-2+3", "+cmd|x", "-5.0", "1e5", 'say "hi", ok', "NA", "-"]
    table = pd.DataFrame({"=name": cells, "a": "1.50", "b": "-0"})
    table.to_csv("new.csv", index=False)
    for name in ("out.csv", "out.parquet"):
        assert result.predict_to("new.csv", name).rows == len(cells)
    assert pd.read_parquet("out.parquet").iloc[:, :3].equals(table.astype({"a": float, "b": float}))
    out = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert out["'=name"].tolist() == [f"'{c}" if 1 <= i <= 4 else c for i, c in enumerate(cells)]
    assert (out.a[0], out.b[0]) == ("1.50", "-0")


def test_a_failed_prediction_leaves_the_old_output(tmp_path):
    result = sweep(blobs())
    Path("out.csv").write_text("precious")
    Path("new.csv").write_text("a,b\n" + "1.5,2.5\n" * 700_000 + "1,oops\n")
    with pytest.raises(KtrackError, match="row 700,001 has 'oops'"):
        result.predict_to("new.csv", "out.csv")
    with pytest.raises(KtrackError, match="is the input"):
        result.predict_to("new.csv", "./new.csv")
    assert Path("out.csv").read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "new.csv", "out.csv"]


LOAD_WITHOUT_KTRACK = """
import json, sys
sys.modules["tracker"] = None
import mlflow.pyfunc, pandas as pd
table = pd.read_csv("new.csv")
print(json.dumps([mlflow.pyfunc.load_model(path).predict(table).tolist() for path in sys.argv[1:]]))
"""


def test_the_exported_model_needs_no_ktrack_and_agrees_with_predict(customers):
    customers["stamp"] = customers.visits + 1.7e9
    customers[" padded  name"] = customers.income.mask(customers.index % 9 == 0, -200)
    customers["member"] = customers.visits > 4
    new = customers.mask(np.random.default_rng(0).random(customers.shape) < 0.25)
    new = new.assign(discount_use=customers.discount_use, spend=new.spend - 500).iloc[:, ::-1]
    new.loc[:9, "channel"] = "telephone"
    new.loc[10:99, "channel"] = " shop "
    new.to_csv("new.csv", index=False)
    expected = {}
    for name, options in {
        "standard": {},
        "log": {"scale": "log", "features": "channel,spend,income"},
        "coded": {"features": "padded name,member", "missing": -200},
        "robust": {"scale": "robust", "features": "spend"},
        "none": {"scale": "none", "features": "stamp,discount_use"},
    }.items():
        result = sweep(customers, k=4, **options)
        result.export(name)
        result.predict_to("new.csv", "out.csv")
        expected[name] = pd.read_csv("out.csv").segment.fillna(0).tolist()
    assert 0 in expected["standard"]
    assert not list(Path().glob("*/*.pkl"))
    done = subprocess.run(
        [sys.executable, "-c", LOAD_WITHOUT_KTRACK, *expected], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == list(expected.values())
    with pytest.raises(KtrackError, match="exists already"):
        result.export("log")


def test_a_model_of_an_array_takes_arrays():
    import mlflow.pyfunc

    array = blobs().to_numpy()
    result = sweep(array)
    result.export("model")
    assert (
        mlflow.pyfunc.load_model("model").predict(array).tolist()
        == result.predict(array).segment.tolist()
    )


def test_unknown_text_values_are_drift(customers):
    result = sweep(customers, features="channel,spend")
    with pytest.warns(DriftWarning) as warned:
        result.predict(customers.assign(channel=customers.channel + "s"))
    assert "'channel' has unknown values in 100%" in str(warned[0].message)


def test_a_workbooks_ids_and_dates_come_out_as_shown():
    table = blobs().assign(card=1234567890123456, day=pd.Timestamp("2024-03-01"))
    table.to_excel("t.xlsx", index=False)
    sweep(blobs()).predict_to("t.xlsx", "out.csv")
    assert ",1234567890123456,2024-03-01," in Path("out.csv").read_text()


def test_a_new_reason_keeps_the_names():
    result = sweep(blobs())
    result.choose(3, "First", "A,B,C", mlflow=False)
    result.choose(3, "Still", {2: "Bee"}, mlflow=False)
    assert result.segments.name.tolist() == ["A", "Bee", "C"]
