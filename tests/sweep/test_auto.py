"""`--scale auto`, on tables with known groups and on tables without any."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, execute, mirrored, mlflow_client, sweep
from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import adjusted_rand_score

import tracker
from tracker.segments import export

THREE = ((0, 0, 0), (10, 0, 10), (0, 10, 10))


def auto(data, **options):
    return sweep(data, **{"k": None, "quick": False} | options)


def score(result, table, truth):
    return adjusted_rand_score(truth, result.predict(table).segment.fillna(0))


def roles(result):
    return {each["column"]: each["role"] for each in result.to_dict()["columns"]}


def tilted(rows=600, seed=0):
    """Two long groups side by side, which plain k-means cuts across."""
    random = np.random.default_rng(seed)
    truth, along = np.arange(rows) % 2, random.normal(size=(rows, 1)) * 4
    matrix = along + random.normal(size=(rows, 4)) * 0.5 + np.outer(truth, [2, -2, 2, -2])
    return pd.DataFrame(matrix, columns=list("abcd")), truth


def test_digits_get_about_ten_groups():
    table, truth = load_digits(return_X_y=True)
    result = auto(table)
    assert 8 <= result.k <= 13
    assert result.structure == "weak"
    assert score(result, table, truth) > 0.6  # standardised k-means, told k = 10, reaches 0.47


def test_groups_that_plain_kmeans_misses_become_a_recipe_and_centroids():
    (table, truth), (new, new_truth) = tilted(), tilted(seed=1)
    assert score(sweep(table, k=2), table, truth) < 0.1
    result = auto(table)
    assert (result.k, result.history.sweep.recipe.distilled) == (2, True)
    assert score(result, new, new_truth) > 0.98
    model = export.pipeline(result.segmenter())
    assert model.predict(new).tolist() == result.predict(new).segment.tolist()
    means = result.profiles.query("column_name == 'a'")["mean"]
    assert sorted(means) == pytest.approx(sorted(table.a.groupby(truth).mean()), abs=0.05)


def test_the_choice_is_stored_and_can_be_pinned(database):
    table = load_wine(as_frame=True).data
    result = auto(table, name="searched")
    said = result.to_dict()
    stored = execute("SELECT recipe, agreement, votes, chosen FROM candidates ORDER BY 2 DESC")
    assert len(stored) == len(said["candidates"]) > 100
    assert [row[:2] for row in stored if row[3]] == [
        (said["recipe"], pytest.approx(stored[0][1], abs=0.01))
    ]
    assert f"the {sum(row[2] for row in stored)} votes" in said["recipe_reason"]
    assert f"--scale {said['recipe']} pins it" in said["recipe_reason"]

    pinned = auto(table, scale=said["recipe"], name="pinned")
    assert (pinned.k, pinned.new_runs) == (result.k, 0)
    assert auto(table).sweep == "searched"
    assert auto(table, workers=1).sweep == "searched"


def test_candidates_are_mirrored(local_mlflow):
    result = auto(blobs(), mlflow=True)
    (parent,), _ = mirrored()
    (best,) = (each for each in result.to_dict()["candidates"] if each["chosen"])
    assert parent.data.params["recipe"] == best["recipe"]
    steps = mlflow_client().get_metric_history(
        parent.info.run_id, f"vote.{best['recipe']}.agreement"
    )
    assert {each.step: each.value for each in steps}[best["k"]] == best["agreement"]


def test_a_named_scale_and_quick_search_nothing():
    for result in (auto(blobs(), scale="standard"), sweep(blobs())):
        assert (result.to_dict()["recipe"], result.to_dict()["candidates"]) == ("standard", [])
    with pytest.raises(tracker.KtrackError, match="does not suit"):
        auto(blobs(), scale="shared-graph")


def test_a_table_of_text_alone():
    random, truth = np.random.default_rng(0), np.arange(300) % 3
    usual = random.integers(4, size=(3, 12))[truth]
    answers = np.where(
        random.random(usual.shape) < 0.8, usual, random.integers(4, size=usual.shape)
    )
    table = pd.DataFrame(np.array(["never", "seldom", "often", "always"])[answers]).add_prefix("q")
    result = auto(table)
    assert (result.k, result.structure != "none") == (3, True)
    assert score(result, table, truth) > 0.95
    assert score(sweep(table, k=3), table, truth) > 0.95


@pytest.mark.parametrize(
    "kind", ["category", "dummies", "rare flag", "zeros", "rating", "true or false", "restated"]
)
def test_no_column_makes_segments_by_being_discrete(kind):
    random, table = np.random.default_rng(1), blobs(600, THREE, spread=1.5)
    region = random.choice(list("nsw"), 600)
    extra = {
        "category": {"region": region},
        "dummies": {f"region_{each}": 1 * (region == each) for each in "nsw"},
        "true or false": {f"region_{each}": region == each for each in "nsw"},
        "restated": {"region": region, "coast": np.where(region == "w", "yes", "no")},
        "rare flag": {"complained": 1 * (np.arange(600) < 6)},
        "zeros": {"loan": random.lognormal(8, 0.3, 600) * (random.random(600) < 0.4)},
        "rating": {"stars": random.integers(1, 4, 600)},
    }[kind]
    result = auto(table.assign(**extra))
    assert (result.k, sorted(result.segments["size"])) == (3, [200] * 3)
    if kind != "rating":
        assert {roles(result)[name] for name in extra} == {"describe"}


def test_a_related_category_takes_part():
    table = blobs(spread=3)
    table["plan"] = np.where(table.a > 5, "gold", "basic")
    assert roles(auto(table))["plan"] == "feature"
    assert roles(sweep(table))["plan"] == "describe"


def test_a_small_far_group_gets_a_segment():
    random = np.random.default_rng(0)
    table = random.normal(size=(1_000, 8)) + np.where(np.arange(1_000) % 2, 2, -2)[:, None]
    table[:25, :2] += (25, -25)
    result = auto(table)
    segments = result.predict(table).segment
    assert set(np.flatnonzero(segments == segments[0])) == set(range(25))
    assert result.k == 3


def test_outliers_take_no_segment_and_flatten_nothing():
    table = blobs(centers=((100, 10), (500, 30), (900, 20)), spread=(2, 2, 2))
    table.loc[:1, "a"] = 1e6, 2e6
    result = auto(table)
    assert result.k == 3
    words = {text.split(", ")[0] for text in result.segments.description}
    assert {each.partition(" (")[0] for each in words} == {"low a", "middle a", "high a"}
    assert result.predict(table).outlier[:2].all()


def _factor(random, rows=500, width=6):
    return random.normal(size=(rows, width)) + random.normal(size=(rows, 1))


def _ring(random):
    angles = random.uniform(0, 2 * np.pi, 1_000)
    return np.column_stack([np.cos(angles), np.sin(angles)]) + random.normal(0, 0.02, (1_000, 2))


NOISE = {
    "correlated": _factor,
    "skewed": lambda random: np.exp(_factor(random)),
    "zero-heavy": lambda random: np.exp(4 + (own := _factor(random))) * (own > 0),
    "ratings": lambda random: np.clip(np.rint(3 + _factor(random)), 1, 5),
    "mixed": lambda random: (
        pd.DataFrame(own := _factor(random))
        .add_prefix("x")
        .assign(x0=np.where(own[:, 0] > 0, "yes", "no"))
    ),
    "wider than long": lambda random: _factor(random, 60, 400),
    "gaps": lambda random: np.where(random.random((500, 6)) < 0.25, np.nan, _factor(random)),
    "yes or no": lambda random: random.integers(2, size=(400, 3)),
    "ring": _ring,
}


@pytest.mark.parametrize("kind", NOISE)
def test_one_blob_has_no_structure(kind):
    result = auto(NOISE[kind](np.random.default_rng(0)))
    assert result.structure == "none"
    assert not result.history.sweep.recipe.distilled


@pytest.mark.parametrize("options", [{}, {"scale": "standard"}, {"quick": True}], ids=str)
def test_a_ring_has_no_structure_over_a_short_range(options):
    assert auto(_ring(np.random.default_rng(1)), k="2-6", **options).structure == "none"


def test_independent_piles_of_zeros_are_no_groups_on_a_log_scale():
    random = np.random.default_rng(0)
    table = random.lognormal(5, 1, (600, 3)) * (random.random((600, 3)) < 0.6)
    assert auto(table, scale="log").structure == "none"


def test_without_groups_the_finest_stable_cut_is_offered():
    result = auto(np.random.default_rng(0).uniform(size=(1_000, 2)))
    assert (result.structure, result.verdict.finest) == ("none", result.k)
    assert result.k >= 4
    usable = (
        "SELECT k FROM segments GROUP BY k HAVING min(stability) >= 0.75 AND min(share) >= 0.05"
    )
    assert max(execute(usable)) == (result.k,)
    assert execute("SELECT finest FROM verdicts") == [(result.k,)]


@pytest.mark.parametrize("with_text", [False, True])
def test_groups_in_one_column_beside_noise(with_text):
    random, truth = np.random.default_rng(0), np.arange(450) % 3
    table = pd.DataFrame({"x": 10 * truth + random.normal(size=450), "y": random.normal(size=450)})
    table = table.assign(plan=np.array([*"abc"])[truth]) if with_text else table
    result = auto(table)
    assert (result.k, result.structure) == (3, "clear")
    assert score(result, table, truth) > 0.99


def test_a_far_group_leaves_the_others_their_descriptions():
    table = pd.concat([blobs(900, THREE), blobs(30, [(900, 900, 900)])])
    result = auto(table, k="4")
    assert result.segments["size"].tolist() == [300, 300, 300, 30]
    assert all("high" in text or "low" in text for text in result.segments.description)


def test_fences_give_no_row_away():
    table = blobs()
    for feature in auto(table, k=3).history.sweep.recipe.features:
        low, high = feature.fences
        ends = low + (high - low) / 4, high - (high - low) / 4
        assert not any(np.isclose(table[feature.column], end, 1e-9).any() for end in ends)


def test_text_that_changes_nothing_only_describes():
    table = blobs(120)
    table["kind"] = np.where(table.a > 5, "ash", np.where(table.b > 5, "elm", "oak"))
    result = sweep(table, quick=False)
    assert (result.k, result.to_dict()["features"]) == (3, ["a", "b"])
