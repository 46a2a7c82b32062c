"""Columns that are no plain quantities: codes, labels, weights, gaps and embeddings."""

import json

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from helpers import blobs, execute, ktrack, sweep
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import tracker
from tracker.segments import export


def roles(result):
    return {each["column"]: (each["role"], each["reason"]) for each in result.to_dict()["columns"]}


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("region_code", "codes"),
        ("PostalArea", "codes"),
        ("Product Category", "codes"),
        ("class", "class labels"),
        ("Target", "class labels"),
        ("sampling_weight", "a sampling weight, which --weight applies"),
        ("fnlwgt", "a sampling weight, which --weight applies"),
        ("weight", None),
        ("birth_weight", None),
        ("lines_of_code", None),
        ("class_size", None),
        ("sales_by_channel", None),
        ("final_weight", None),
    ],
)
def test_names_tell_codes_labels_and_weights_from_quantities(name, reason):
    table = blobs().assign(**{name: np.random.default_rng(0).integers(1, 9, 300)})
    assert roles(sweep(table))[name] == (("describe", reason) if reason else ("feature", ""))
    assert roles(sweep(table, features=["a", name]))[name][0] == "feature"


def test_a_few_whole_numbers_beside_a_word_are_a_category():
    table = blobs().assign(cylinders=["rotary", *["4", "6", "8"] * 100][:300])
    assert roles(sweep(table))["cylinders"] == ("describe", "text")


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_weighted_runs_equal_scikit_learn(init):
    table = blobs(spread=3)
    weights = np.random.default_rng(0).lognormal(5, 1, 300)
    result = sweep(table.assign(w=weights), weight="w", scale="none", init=init, k="2-6")
    for run in result.find_runs():
        model = KMeans(run["k"], init=init, n_init=1, random_state=run["seed"])
        assert run["inertia"] == pytest.approx(
            model.fit(table, sample_weight=weights).inertia_, 1e-3
        )


def test_a_weight_counts_like_copies_of_the_row():
    table = blobs().assign(w=np.random.default_rng(0).integers(0, 5, 300))
    weighted = sweep(table, weight="w", k="1-4", scale="standard", quick=False)
    copied = sweep(table.loc[table.index.repeat(table.w), ["a", "b"]], k=3)
    assert weighted.k == 3
    assert weighted.history.curve[3].inertia == pytest.approx(copied.history.curve[3].inertia)
    assert weighted.segments.share.tolist() == pytest.approx(copied.segments.share.tolist())
    assert weighted.profiles["mean"].tolist() == pytest.approx(copied.profiles["mean"].tolist())
    assert weighted.profiles["median"].tolist() == pytest.approx(
        copied.profiles["median"].tolist(), abs=0.03
    )
    assert f"having no weight: {(table.w == 0).sum()}" in " ".join(weighted.to_dict()["notes"])
    assert sweep(table.assign(w=table.w * 2), weight="w", k=3, scale="none").new_runs > 0


@pytest.mark.parametrize("bad", [-1, "heavy"])
def test_weights_must_be_numbers_that_are_not_negative(bad):
    with pytest.raises(tracker.KtrackError, match="none negative"):
        sweep(blobs().assign(w=[bad] * 150 + [1] * 150), weight="w")


@pytest.mark.parametrize("scale", ["auto", "standard"])
def test_filled_rows_form_no_segment(scale):
    random, truth = np.random.default_rng(0), np.arange(400) % 2
    table = random.normal(size=(400, 6)) + 20 * truth[:, None]
    table[:100, 3:] = np.nan
    result = sweep(table, scale=scale, k=None, quick=False)
    assert result.k == 2
    assert adjusted_rand_score(truth, result.predict(table).segment) == 1
    assert export.pipeline(result.segmenter()).predict(table).tolist() == [
        *result.predict(table).segment
    ]


def test_a_survey_that_rotates_its_questions_keeps_rows_and_questions():
    random, truth = np.random.default_rng(0), np.arange(200) % 2
    answers = np.rint(
        4 + np.outer(2 * truth - 1, random.choice([-1.5, 1.5], 20)) + random.normal(size=(200, 20))
    )
    answers[random.permuted(np.tile(np.arange(20) < 12, (200, 1)), axis=1)] = np.nan
    result = sweep(answers, k=None, quick=False)
    said = result.to_dict()
    assert (said["k"], said["n_rows"], len(said["features"])) == (2, 200, 20)
    assert adjusted_rand_score(truth, result.predict(answers).segment) > 0.95
    assert result.predict(np.full((1, 20), np.nan)).segment.isna().all()


def test_no_donor_is_one_row():
    table = blobs(centers=((0, 0, 0), (9, 9, 9)))
    table.loc[0] = 777.0
    donors = np.array(sweep(table, scale="none").history.sweep.recipe.donors, float)
    assert np.nanmax(donors) < 777 / 2


def test_a_sentinel_is_missing_in_its_own_column_only():
    table = blobs(centers=((20, 20, 0), (40, 40, 0))).assign(c=np.linspace(-299, 0, 300))
    table.loc[:29, "a"] = -200
    result, told = sweep(table, k=2), sweep(table.assign(a=table.a.replace(-200, np.nan)), k=2)
    assert result.history.sweep.dataset_id == told.history.sweep.dataset_id
    assert result.history.sweep.recipe.codes == {"a": (-200,)}
    assert "taken for 'missing'" in result.history.sweep.notes[0]
    segments = result.predict(table).segment.tolist()
    assert segments == told.predict(table.assign(a=table.a.replace(-200, np.nan))).segment.tolist()
    assert export.pipeline(result.segmenter()).predict(table).tolist() == segments
    assert sweep(table, keep_codes=True).history.sweep.recipe.codes == {}


def embeddings(width, seed=0):
    random, truth = np.random.default_rng(seed), np.arange(150) % 3
    vectors = (
        np.random.default_rng(9).normal(size=(3, width))[truth]
        + random.normal(size=(150, width)) / 2
    )
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), truth


def test_a_list_column_gets_cosine_geometry_and_typical_rows():
    vectors, truth = embeddings(16)
    lengths = np.random.default_rng(0).lognormal(size=(150, 1))
    ids = [f"doc-{i}-of-{group}" for i, group in enumerate(truth)]
    table = pd.DataFrame(
        {"id": ids, "words": np.arange(150) % 7, "vector": list(vectors * lengths)}
    )
    table.to_parquet("docs.parquet")
    said = json.loads(ktrack("run", "docs.parquet", "--no-mlflow", "--json").stdout)
    assert (said["k"], len(said["features"])) == (3, 16)
    typical = said["typical_rows"].values()
    assert sorted({each[-1] for each in own}.pop() for own in typical) == ["0", "1", "2"]
    assert all(len({each[-1] for each in own}) == 1 and len(own) == 3 for own in typical)
    assert "vector[" not in str([each["description"] for each in said["segments"]])
    tables = [name for (name,) in execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    assert "doc-" not in str([execute(f"SELECT * FROM {name}") for name in tables])
    result = tracker.load()
    assert "doc-" not in result.report().read_text()

    segments = result.predict("docs.parquet").segment
    assert adjusted_rand_score(truth, segments) == 1
    result.export("model")
    assert mlflow.pyfunc.load_model("model").predict(table).tolist() == segments.tolist()
    with pytest.raises(tracker.KtrackError, match="lists of 16 numbers"):
        result.predict(table.assign(vector=list(vectors[:, :8])))


def test_many_columns_of_unit_length_are_an_embedding():
    vectors, truth = embeddings(128)
    table = pd.DataFrame(vectors).add_prefix("e").assign(words=np.arange(150) % 7)
    result = sweep(table, k=None, quick=False)
    assert (roles(result)["e5"], roles(result)["words"][0]) == (
        ("feature", "an embedding"),
        "describe",
    )
    assert adjusted_rand_score(truth, result.predict(table).segment) == 1
    assert all(len({int(row) % 3 for row in own}) == 1 for own in result.typical_rows.values())
    assert len(result.typical_rows) == 3


@pytest.mark.parametrize("codes", [[99], [-9], [98, 99], [-999, -998], [-999.9]], ids=str)
def test_a_surveys_codes_are_gaps(codes):
    ratings = np.random.default_rng(0).integers(1, 6, (200, 3)).astype(float)
    ratings[:12, 0] = np.resize(codes, 12)
    assert sweep(ratings).history.sweep.recipe.codes == {"x1": tuple(codes)}


def test_a_short_list_is_ordinary_columns_and_an_unused_one_is_not_needed():
    random, table = np.random.default_rng(0), blobs()
    wider = table.assign(place=[[], *random.normal(size=(299, 2)).tolist()])
    assert sweep(wider).to_dict()["features"] == ["a", "b", "place[0]", "place[1]"]
    result = sweep(wider, features="a,b")
    assert [*export.pipeline(result.segmenter()).predict(table)] == [*result.predict(table).segment]


def test_a_constant_coordinate_is_left_out_of_the_exported_model_too():
    vectors = np.pad(embeddings(16)[0], ((0, 0), (1, 1)))
    table = pd.DataFrame({"vector": list(vectors)})
    result = sweep(table, scale="cosine")
    assert [*export.pipeline(result.segmenter()).predict(table)] == [*result.predict(table).segment]


@pytest.mark.filterwarnings("error")
def test_weights_cause_no_drift_and_give_no_row_away():
    table = blobs()
    sweep(table.assign(w=np.where(table.a > 5, 20, 1)), weight="w").predict(table)
    heavy = sweep(table.assign(w=[1_000] + [1] * 299), weight="w", k=3)
    assert table.a[0] not in heavy.profiles["median"].tolist()
