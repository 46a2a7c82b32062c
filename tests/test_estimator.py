"""`AutoKMeans` keeps scikit-learn's contract, and is the engine of `run`."""

import pickle

import numpy as np
import pandas as pd
from helpers import EXAMPLE, count, sweep
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from tracker import AutoKMeans


@parametrize_with_checks([AutoKMeans(k="1-5", seeds=2)])
def test_the_contract(estimator, check):
    check(estimator)


def test_it_equals_run_and_writes_nothing(tmp_path):
    table = pd.read_csv(EXAMPLE)
    model = pickle.loads(pickle.dumps(AutoKMeans(seeds=2).fit(table)))
    assert list(tmp_path.iterdir()) == []
    result = sweep(table, k=None, quick=False)
    found = result.predict(table)
    assert (model.n_clusters_, model.verdict_) == (result.k, result.verdict)
    assert (model.labels_ + 1).tolist() == found.segment.tolist()
    assert np.allclose(model.transform(table).min(axis=1), found.distance)


def test_in_a_pipeline_and_tracked(local_mlflow):
    table = pd.read_csv(EXAMPLE)
    steps = make_pipeline(
        AutoKMeans("2-5", quick=True, track=True, name="piped"), LogisticRegression()
    )
    assert (
        steps.fit(table, table.spend > table.spend.median()).score(
            table, table.spend > table.spend.median()
        )
        > 0.7
    )
    assert (steps[0].result_.sweep, count("kt_runs")) == ("piped", 80)
