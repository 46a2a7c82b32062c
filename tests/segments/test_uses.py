"""Rules, outcomes, next month's refit, and who moved."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE, blobs, execute, sweep
from scipy import stats

import tracker
from tracker import KtrackError

pytestmark = pytest.mark.filterwarnings("ignore::tracker.DriftWarning")


def meets(table, rule):
    """The rule, read as a person would."""
    rows = np.ones(len(table), bool)
    for condition in re.sub(r"((\w+) over \S+ and) up to", r"\1 \2 up to", rule).split(" and "):
        if found := re.fullmatch(r"(\w+) (over|up to) (\S+)", condition):
            limit, values = float(found[3].replace(",", "")), table[found[1]]
            rows &= values > limit if found[2] == "over" else values <= limit
        elif found := re.fullmatch(r"(\w+) is (not )?(\w+)", condition):
            rows &= (table[found[1]] == found[3]) != bool(found[2])
        else:
            rows &= table[condition.removeprefix("no ")] == 0
    return rows


@pytest.mark.parametrize("k", [2, 4, 6])
def test_a_rules_figures_are_what_applying_it_gives(k):
    table = pd.read_csv(EXAMPLE)
    result = sweep(table, k=k, features="income,spend,visits,discount_use,channel")
    segment = result.predict(table).segment
    for row in result.segments.itertuples():
        rows, own = meets(table, row.rule), segment == row.segment
        assert row.rule.count(" and ") <= 2
        assert (row.rule_precision, row.rule_coverage) == pytest.approx(
            (own[rows].mean(), rows[own].mean())
        )
        assert min(row.rule_precision, row.rule_coverage) > 0.7


def test_an_outcome_stays_out_of_the_fit_and_is_measured():
    table = blobs(600)
    churn = np.random.default_rng(0).random(600) < np.where(table.a > 5, 0.6, 0.1)
    table = table.assign(churn=np.where(churn, "Yes", "No"), value=table.b * 3 + churn)
    result = sweep(table, outcome="churn", ignore="value")
    assert result.to_dict()["features"] == ["a", "b"]
    segment = result.predict(table).segment
    for row in result.segments.itertuples():
        own = churn[segment == row.segment]
        wilson = stats.binomtest(own.sum(), len(own)).proportion_ci(method="wilson")
        assert (row.outcome, row.outcome_low, row.outcome_high) == pytest.approx(
            (own.mean(), *wilson)
        )
    within = (churn - pd.Series(churn).groupby(segment).transform("mean")) ** 2
    explained = dict(execute("SELECT k, outcome_explained FROM k_curve"))
    assert explained[3] == pytest.approx(1 - within.sum() / 597 / churn.var(ddof=1))
    assert explained[1] == pytest.approx(0, abs=1e-9)

    first = next(sweep(table, outcome="value").segments.itertuples())
    interval = stats.ttest_1samp(table.value[segment == 1], 0).confidence_interval()
    assert (first.outcome_low, first.outcome_high) == pytest.approx(tuple(interval))
    with pytest.raises(KtrackError, match="3 different values"):
        sweep(table.assign(kind=list("xyz") * 200), outcome="kind")


@pytest.mark.parametrize("shift", [0, 2, 7])
def test_aligning_inherits_recipe_columns_k_and_names(shift):
    centers = [(0, 0, 0), (10, 0, 0), (0, 10, 0), (10, 10, 0)]
    old = blobs(400, centers) + 20
    first = sweep(old, name="first", scale="robust", features="a,b", k="1-6")
    first.choose(4, "Four teams", "W,X,Y,Z", mlflow=False)
    base = blobs(400, centers, seed=1) + 20
    new = (base + shift).assign(extra=np.arange(400) % 17 * 100.5).rename(columns=str.upper)
    second = sweep(new, align="first", k=None)
    assert (second.to_dict()["recipe"], second.to_dict()["features"]) == ("robust", ["a", "b"])
    assert second.chosen_k == 4
    assert (second.predict(new).segment_name == first.predict(base).segment_name).mean() > 0.99
    third = sweep(new, align=second.sweep, k=3, scale="standard")
    assert (third.to_dict()["recipe"], third.chosen_k) == ("standard", 3)
    assert set(third.segments.name) < set("WXYZ")


def test_a_newcomer_does_not_take_a_vanished_segments_name():
    first = sweep(blobs(), name="first")
    first.choose(3, "Three", "A,B,C", mlflow=False)
    second = sweep(blobs(300, [(0, 0), (10, 0), (40, -30)]), align="first")
    kept = first.predict(pd.DataFrame({"a": [0, 10], "b": 0})).segment_name
    assert dict(second.segments.set_index("segment").name.dropna()).keys() < {1, 2, 3}
    assert set(second.segments.name.dropna()) == set(kept)
    assert second.segments.segment.max() == 4


def test_moves_equal_a_join_of_the_predictions(database):
    old = blobs().assign(customer_id=[f"{i:04}" for i in range(300)])
    new = blobs(seed=1).assign(customer_id=range(30, 330)).sample(frac=1, random_state=0)
    new.iloc[0, :2] = np.nan
    result = sweep(old)
    moved = result.moves(old, new, path="moves.csv")
    before, after = (
        result.predict(t).set_index(t.customer_id.astype(int)).segment for t in (old, new)
    )
    both = pd.concat([before, after], axis=1, join="inner", keys=["was", "now"])
    assert (
        moved.table.iloc[:3, :3].to_numpy().tolist()
        == pd.crosstab(both.was, both.now).to_numpy().tolist()
    )
    assert (moved.table.loc["arrived"].sum(), moved.table["departed"].sum()) == (30, 30)
    assert pd.read_csv("moves.csv").move.value_counts()["moved"] == (both.was != both.now).sum()
    assert tracker.load().history.moves == moved.summary
    with pytest.raises(KtrackError, match="'0000' more than once"):
        result.moves(pd.concat([old, old[:1]]), new)
