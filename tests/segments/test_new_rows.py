"""New rows are read as the sweep's were, and every form of the model gives them one segment."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import RECIPES, blobs, mixed_table, sweep

from tracker import DriftWarning, KtrackError

TABLE = (blobs() + 20).round(3)


def saved(table, name="t.csv", **options):
    table.to_csv(name, index=False, **options)
    return name


def dressed(form):
    return TABLE.assign(a=TABLE.a.map(form.format))


@pytest.mark.parametrize(
    ("old", "same", "other"), [("{} kg", "{}KG", "{} lb"), ("€{:.2f}", "{:.2f} EUR", "${:.2f}")]
)
def test_another_unit_is_an_error(old, same, other):
    result = sweep(saved(dressed(old)))
    expected = result.predict("t.csv").segment
    for form in (same.replace("KG", "kg"), "{:.2f}"):
        assert result.predict(saved(dressed(form), "new.csv")).segment.equals(expected)
    for table in (dressed(other), pd.concat([dressed(old)] * 300 + [dressed(other)] * 300)):
        with pytest.raises(KtrackError, match="Column 'a'"):
            result.predict(saved(table, "new.csv"))


def test_a_unit_under_the_name_counts():
    for unit in ("kg", "lb"):
        Path(f"{unit}.csv").write_text(
            TABLE.assign(c=1).to_csv(index=False).replace("\n", f"\n{unit},cm,\n", 1)
        )
    with pytest.raises(KtrackError, match="'a' is in lb, where the sweep had kg"):
        sweep("kg.csv").predict("lb.csv")


def test_the_sweeps_decimal_mark_settles_doubt_but_overrules_nothing():
    result = sweep(saved(TABLE.round(2), sep=";", decimal=","))
    expected = result.predict(TABLE).distance.tolist()
    for options in ({"decimal": ",", "float_format": "%.3f"}, {"float_format": "%.4f"}):
        assert (
            result.predict(saved(TABLE, "new.tsv", sep="\t", **options)).distance.tolist()
            == expected
        )
    Path("late.csv").write_text("a;b\n" + "21,5;20\n" * 300_000 + "21.500;20\n21.5;20\n")
    with pytest.raises(KtrackError, match="'a' changes its decimal mark"):
        result.predict("late.csv")


def test_spellings_of_true_and_resolutions_of_time():
    flag, wait = TABLE.a > 25, pd.to_timedelta(TABLE.b.round(), "s")
    table = pd.DataFrame({"flag": flag, "digit": flag * 1, "wait": wait.astype("m8[ns]")})
    result = sweep(table, features="flag,digit,wait")
    expected = result.predict(table).distance
    for yes, no in [("TRUE", "FALSE"), ("yes", "no"), (1, 0), (True, False)]:
        spelt = flag.map({True: yes, False: no})
        new = table.assign(flag=spelt, digit=spelt, wait=wait.astype("m8[us]"))
        assert result.predict(new).distance.equals(expected)
        assert result.predict(saved(new)).distance.equals(expected)
    with pytest.raises(KtrackError, match="'digit' is in durations"):
        result.predict(table.assign(digit=wait))


@pytest.mark.parametrize("rows", [7, 150_000])
def test_a_last_row_is_a_total_only_if_its_numbers_are(rows):
    result, table = sweep(TABLE), (blobs(rows, seed=1) + 20).round(3)
    table.insert(0, "rating", "Good")
    for last, is_data in [
        (["Average", 30.1, 20.2], True),
        (["Total", 30.1, 20.2], True),
        (["Average", *table[["a", "b"]].mean().round(2)], False),
        (["Total", *table[["a", "b"]].sum().round()], False),
    ]:
        new = pd.concat([table, pd.DataFrame([last], columns=table.columns)])
        assert result.predict(saved(new)).segment.notna().sum() == rows + is_data
    if rows < 100:
        assert (
            sweep(pd.concat([table, table[:1].assign(rating="Average")])).history.sweep.n_rows == 8
        )


def test_drift_is_one_ranked_line():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 18))).add_prefix("c")
    with pytest.warns(DriftWarning) as caught:
        sweep(table).predict(table + np.arange(2, 20))
    assert len(caught) == 2
    assert str(caught[0].message).startswith("Drift in 18 columns, most of all: 'c1")
    assert str(caught[0].message).count("averages") == 3


@pytest.mark.filterwarnings("ignore::tracker.DriftWarning")
@pytest.mark.parametrize(("seed", "scale"), list(enumerate(RECIPES)))
def test_predict_and_the_exported_and_the_served_model_agree(seed, scale):
    import mlflow.pyfunc
    from mlflow.pyfunc import scoring_server

    table, new = mixed_table(seed)
    result = sweep(table, scale=scale, features=list(table), k=4, missing="-999.9")
    result.export("model")
    model = mlflow.pyfunc.load_model("model")
    expected = result.predict(new).segment.fillna(0).tolist()
    assert set(expected) == {0, 1, 2, 3, 4}
    assert expected[-1] == 0
    assert result.predict(saved(new)).segment.fillna(0).tolist() == expected
    for frame in (new, new.convert_dtypes(), pd.read_csv(io.StringIO(new.to_csv()))):
        assert model.predict(frame).tolist() == expected
    for rows in (slice(None), slice(-1, None), slice(1)):
        request = (
            f'{{"dataframe_records": {new[rows].to_json(orient="records", double_precision=15)}}}'
        )
        answer = scoring_server.invocations(
            request, "application/json", model, model.metadata.get_input_schema()
        )
        assert json.loads(answer.response)["predictions"] == expected[rows]


def test_the_model_takes_durations_and_null_lists():
    import mlflow.pyfunc

    table = pd.DataFrame({"wait": pd.to_timedelta(TABLE.a, "s"), "place": list(TABLE.to_numpy())})
    result = sweep(table)
    result.export("model")
    new = table.astype({"wait": "m8[ms]"}).mask(table.index.to_series() % 7 == 0, axis=0)
    expected = result.predict(new).segment.fillna(0).tolist()
    assert set(expected) == {0, 1, 2, 3}
    assert mlflow.pyfunc.load_model("model").predict(new).tolist() == expected
