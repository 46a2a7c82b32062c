"""Anomaly scores beside Isolation Forest and nearest neighbours, with default options.

python benchmarks/anomalies.py --data FOLDER

FOLDER/anomalies holds tables with the columns `part` (train or not) and `anomaly`. From each
labelled table in FOLDER/real, the rarest class is held back as the anomalies.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler
from timing import fresh, timed

import tracker
from tracker.data.table import Column


def marked(folder):
    for path in sorted(folder.glob("*.csv.gz")):
        table = pd.read_csv(path)
        yield path, table, table.pop("part") == "train", table.pop("anomaly") == 1


def rarest_class(folder):
    for path in sorted(folder.glob("*.csv.gz")):
        table = pd.read_csv(path)
        label, table = table.pop("label"), table.select_dtypes("number").dropna(axis=1, how="all")
        if len(table) >= 200 and 3 <= table.shape[1] <= 300:
            strange = label == label.value_counts().index[-1]
            train = ~strange & (np.random.default_rng(0).random(len(table)) < 0.5)
            yield path, table.fillna(table.median()), train, strange


def compared(path, table, train, strange):
    usual, new, strange = table[train], table[~train], strange[~train].to_numpy()
    result = tracker.run(usual, mlflow=False, progress=False)
    found = result.predict(new)
    scaler, forest = StandardScaler().fit(usual), IsolationForest(random_state=0).fit(usual)
    near = NearestNeighbors().fit(scaler.transform(usual)).kneighbors(scaler.transform(new))[0]
    many = new[~strange].sample(100_000, replace=True, random_state=0)
    segmenter = result.segmenter(scoring=True)
    columns = {name: Column(name, "feature", "", many[name].to_numpy(float)) for name in many}
    placed = segmenter.place(columns)
    return {
        "table": path.name.removesuffix(".csv.gz"),
        "ktrack": roc_auc_score(strange, found.anomaly_score.fillna(0)),
        "forest": roc_auc_score(strange, -forest.score_samples(new)),
        "neighbours": roc_auc_score(strange, near[:, -1]),
        "alarms at 1%": 100 * found.outlier[~strange].mean(),
        "at 5%": 100 * result.predict(new, outlier_rate="5%").outlier[~strange].mean(),
        "speed": timed(forest.score_samples, many)[0]
        / timed(segmenter.score, placed, columns, 0.01)[0],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=lambda text: Path(text).resolve(), required=True)
    data = parser.parse_args().data
    warnings.simplefilter("ignore", tracker.DriftWarning)
    for cases in (marked(data / "anomalies"), rarest_class(data / "real")):
        with fresh():
            rows = pd.DataFrame(compared(*case) for case in cases).set_index("table")
        print(pd.concat([rows, rows.mean().to_frame("mean").T]).round(3).to_string(), end="\n\n")
