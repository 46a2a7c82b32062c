"""Anomaly scores: their ranking, their calibration and their reasons."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, sweep
from sklearn.datasets import load_digits
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

pytestmark = pytest.mark.filterwarnings("ignore::tracker.DriftWarning")


def payments(rows, seed):
    random = np.random.default_rng(seed)
    items = random.poisson(3, rows) + 1
    return pd.DataFrame(
        {
            "items": items,
            "amount": (items * random.lognormal(3, 0.1, rows)).round(2),
            "hour": random.normal(14, 3, rows).round(1),
            "wait": random.standard_t(3, rows),
            "channel": random.choice(["shop", "web"], rows),
            "chargebacks": 0,
            "batch": f"b{seed}",
        }
    )


def test_an_unseen_digit_ranks_higher_than_under_isolation_forest():
    pixels, digit = load_digits(return_X_y=True)
    usual = (digit != 8) & (np.arange(len(digit)) % 2 == 0)
    ours = sweep(pixels[usual]).predict(pixels[~usual]).anomaly_score
    theirs = -IsolationForest(random_state=0).fit(pixels[usual]).score_samples(pixels[~usual])
    is_new = digit[~usual] == 8
    assert roc_auc_score(is_new, ours) > max(roc_auc_score(is_new, theirs), 0.9)


@pytest.mark.parametrize(("rows", "rate"), [(600, 0.01), (600, 0.05), (5_000, 0.002)])
def test_false_alarms_come_at_the_rate_asked_for(rows, rate):
    found = sweep(payments(rows, 0)).predict(payments(30_000, 1), outlier_rate=f"{rate:.1%}")
    assert rate / 2 < found.outlier.mean() < rate * 2
    assert found.reason.notna().equals(found.outlier.astype(bool))


def test_a_gap_is_no_anomaly():
    found = sweep(payments(2_000, 0)).predict(payments(5_000, 1).assign(amount=np.nan))
    assert found.outlier.mean() < 0.02


def test_reasons_name_columns_values_and_what_is_usual():
    new = payments(4, 1).assign(items=4, amount=80.0, hour=14.0, wait=0.0, batch="b0")
    new.loc[0, "amount"], new.loc[1, "channel"], new.loc[2, "chargebacks"] = 98_765, "phone", 1
    result = sweep(payments(2_000, 0), quick=False)
    found = result.predict(new)
    assert found.outlier.tolist() == [True, True, True, False]
    assert found.reason[0].startswith("amount is 98,765 (usually ")
    assert found.reason[1].startswith("channel is phone (usually ")
    assert found.reason[2] == "chargebacks is 1 (always 0)"
    assert not result.predict(new.drop(columns=["chargebacks", "channel"])).outlier[1:].any()


def test_a_rare_segment_counts():
    table = pd.concat([blobs(3_000), blobs(15, [(40, 40)], spread=0.1)])
    found = sweep(table, k=4).predict(pd.DataFrame({"a": [40.0], "b": [40.0]}))
    assert found.reason[0].startswith("in a rare segment (0.5% of rows)")


def test_a_wide_table_notices_what_its_leading_axes_miss():
    random = np.random.default_rng(0)
    rows = random.normal(size=(1_100, 5)) @ random.normal(size=(5, 100))
    rows += random.normal(0, 0.1, rows.shape)
    new = rows[1_000:].copy()
    new[:10, 7] += 6
    found = sweep(rows[:1_000]).predict(new)
    assert found.outlier[:10].all()
    assert found.outlier[10:].mean() < 0.05
