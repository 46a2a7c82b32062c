"""The rules for k and the init."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, sql, sweep
from kneed import KneeLocator
from scipy.stats import permutation_test
from sklearn.metrics import adjusted_rand_score

import tracker
from tracker import KtrackError
from tracker.selection import agreement, elbow, inits
from tracker.selection.criteria import CRITERIA


@pytest.mark.parametrize("values", [[5, 4, 3, 2, 1], [100 / k for k in range(1, 13)], [7] * 5])
def test_a_smooth_curve_has_no_elbow(values):
    curve = dict(enumerate(values, 1))
    pick = elbow.elbow(curve, curve)
    assert pick.k is None
    assert "smoothly" in pick.reason


def test_the_elbow_does_not_move_with_the_range():
    table = blobs(600, [(0, 0), (40, 0), (46, 6), (0, 9), (20, 50)])
    ranges = ("1-6", "1-10", "1-15", "2-20")
    assert {sweep(table, k=k, scale="none").verdict.criteria["elbow"].k for k in ranges} == {5}


@pytest.mark.parametrize("seed", range(40))
def test_kneedle_equals_kneeds(seed):
    random = np.random.default_rng(seed)
    drops = np.sort(random.exponential(size=random.integers(4, 20)) ** 2)[::-1]
    values = drops.sum() + 1 - np.cumsum(drops * random.uniform(0.8, 1, len(drops)))
    ks = range(1, len(values) + 1)
    expected = KneeLocator(ks, values, curve="convex", direction="decreasing").knee
    assert elbow.kneedle(dict(zip(ks, values, strict=True))).k == expected


@pytest.mark.parametrize("seed", range(5))
def test_the_sign_flip_test_equals_scipys(seed):
    differences = np.random.default_rng(seed).normal(0.5, 1, 10)
    expected = permutation_test([differences], np.mean, permutation_type="samples").pvalue
    assert inits.sign_flip_test(differences) == pytest.approx(expected)


def test_many_seeds_are_tested_by_sampling():
    random = np.random.default_rng(0)
    assert inits.sign_flip_test(random.normal(1, 1, 100)) < 0.001
    assert inits.sign_flip_test(np.tile([1.0, -1.0], 50)) == 1


def test_starts_needed():
    assert [inits.starts_needed(share) for share in (0, 0.1, 0.5, 0.9, 1)] == [None, 44, 7, 2, 1]


@pytest.mark.parametrize("seed", range(5))
def test_adjusted_rand_equals_scikit_learns(seed):
    first, noise = np.random.default_rng(seed).integers(4, size=(2, 200))
    second = np.where(noise == 0, noise, first)
    found = agreement.adjusted_rand(Counter(zip(first, second, strict=True)))
    assert found == pytest.approx(adjusted_rand_score(first, second))


def test_equal_optima_are_a_tie_won_by_the_cheaper_init():
    result = sweep(blobs(centers=[(0, 0), (30, 0)]), k=2, seeds=10)
    verdict = result.analysis.inits
    assert (verdict.tie, verdict.init) == (True, "k-means++")
    assert "same optimum" in verdict.reason
    assert verdict.table[0].mean_iterations < verdict.table[1].mean_iterations


def test_kmeans_plus_plus_wins_on_many_separate_clusters():
    grid = [(x * 20, y * 20) for x in range(4) for y in range(4)]
    verdict = sweep(blobs(800, grid), k=16, seeds=10).analysis.inits
    assert (verdict.init, verdict.tie) == ("k-means++", False)


def test_init_summaries_match_the_runs(database):
    result = sweep(blobs(spread=4), seeds=6, quick=False)
    runs = result.runs.query("init != 'refined'")
    runs["hit"] = runs.inertia <= runs.groupby("k").inertia.transform("min") * 1.0001
    expected = runs.groupby(["k", "init"]).agg(
        best_inertia=("inertia", "min"),
        mean_inertia=("inertia", "mean"),
        inertia_spread=("inertia", np.ptp),
        share_best=("hit", "mean"),
        mean_iterations=("iterations", "mean"),
    )
    found = result.init_comparison.set_index(["k", "init"])[expected.columns]
    pd.testing.assert_frame_equal(found, expected)
    view = pd.DataFrame(sql("SELECT * FROM init_comparison ORDER BY k, init"))
    pd.testing.assert_frame_equal(view.set_index(["k", "init"])[expected.columns], expected)


NOISE = {
    "uniform": lambda random, size: random.uniform(size=size),
    "gaussian": lambda random, size: random.normal(size=size),
    "correlated": lambda random, size: (
        random.normal(size=size) @ random.normal(size=(size[1],) * 2)
    ),
    "skewed": lambda random, size: random.lognormal(size=size),
    "ratings": lambda random, size: random.binomial(4, 0.5, size),
    "rare flags": lambda random, size: np.c_[random.normal(size=size), random.random(size) < 0.06],
}


@pytest.mark.parametrize("size", [(50, 12), (120, 40), (1_500, 2), (600, 6)])
@pytest.mark.parametrize("kind", NOISE)
def test_noise_has_no_structure(kind, size):
    result = sweep(NOISE[kind](np.random.default_rng(1), size), k="1-8")
    assert result.structure == "none"
    assert result.verdict.headline.startswith("No natural clusters")
    assert result.k > 1


@pytest.mark.parametrize("width", [2, 3])
def test_a_ring_or_a_shell_has_no_structure(width):
    table = np.random.default_rng(0).normal(size=(1_500, width))
    assert sweep(table / np.linalg.norm(table, axis=1)[:, None], k="1-12").structure == "none"


def test_a_deep_valley_is_structure_even_where_the_inertia_hardly_bends():
    table = np.random.default_rng(0).normal(size=(1_000, 10))
    table[:500, 0] += 6
    result = sweep(table, k="1-12", seeds=10)
    assert (result.k, result.structure != "none") == (2, True)


def test_a_shallow_valley_that_finer_splits_keep_is_structure():
    result = sweep(blobs([7_000, 3_000], [(0, 0), (3.6, 0)]), k="1-12", seeds=4)
    assert (result.k, result.structure) == (2, "weak")


def test_rare_flags_do_not_hide_the_clusters():
    random = np.random.default_rng(0)
    table = np.c_[np.tile(blobs(900), 4) + random.normal(size=(900, 8)), np.eye(900)[:, :6]]
    result = sweep(table, k="1-8", seeds=6)
    assert (len(result.segments), result.structure) == (3, "clear")


def test_many_clusters_of_unequal_spread_in_many_columns_are_found():
    labels = np.arange(2_400) % 16
    table = (
        np.random.default_rng(0).normal(size=(2_400, 150)) * np.linspace(0.6, 1.3, 16)[labels, None]
    )
    result = sweep(table + 7 * np.eye(150)[labels], k=None, scale="none", seeds=4, quick=False)
    assert (result.k, result.structure) == (16, "clear")


def test_without_structure_the_most_stable_split_is_offered():
    result = sweep(
        np.random.default_rng(0).normal(size=(500, 3)) * [3, 1, 1], quick=False, scale="none"
    )
    assert result.structure == "none"
    assert result.k == result.k_curve.set_index("k").stability.idxmax()
    assert result.verdict.criteria["gap"].k == 1


def test_three_blobs_are_three_by_every_criterion():
    result = sweep("blobs", k=None, seeds=10, quick=False)
    assert (result.k, result.structure) == (3, "clear")
    picks = {name: result.select(name).k for name in CRITERIA if name != "stability"}
    assert set(picks.values()) == {3}, picks


@pytest.mark.parametrize(
    ("table", "k"),
    [
        (blobs(800, [(0, 0), (7, 0), (60, 0), (60, 7)]), 4),  # nested
        (blobs([900, 60, 60], [(0, 0), (12, 0), (0, 12)]), 3),  # unequal sizes
        (blobs(900, [(0, 0), (9, 0), (30, 0)], spread=[0.4, 1, 3]), 3),  # unequal spreads
        (blobs(600, [(0, 0), (0, 14), (0, 28)]) * [2, 0.5], 3),  # elongated
        (np.random.default_rng(0).normal(size=(400, 200)) + 9 * np.eye(200)[np.arange(400) % 5], 5),
        (blobs(240, [(0, 0), (2, 5), (14, 0)]) * [1, 0.4], 3),  # two parted along their short axis
        (np.vstack([blobs(600), np.random.default_rng(0).uniform(-8, 18, (120, 2))]), 3),  # strays
        (blobs(15, spread=0.3), 3),  # too few rows for a significant valley
    ],
)
def test_awkward_clusters_are_counted(table, k):
    result = sweep(table, k="1-8", seeds=4, scale="none")
    assert (result.k, result.structure != "none") == (k, True)


def test_a_default_sweep_widens_and_a_given_range_is_called_short():
    table = blobs(1_000, [(x * 15, y * 15) for x in range(5) for y in range(4)])
    widened = sweep(table, k=None)
    assert (widened.k, widened.structure) == (20, "clear")
    assert any("widened" in note for note in widened.analysis.notes)
    assert any("too short" in note for note in sweep(table, k="1-8").analysis.cautions)


def test_a_lone_row_is_an_outlier_and_never_a_segment():
    table = pd.concat([blobs(), pd.DataFrame({"a": [900.0], "b": [0.0]})])
    result = sweep(table, k="1-7", scale="none")
    assert result.segments["size"].tolist() == [100, 100, 100]
    assert (
        "3 segments, clearly separated. Of the 4 clusters, 1 is too small"
        in result.verdict.headline
    )
    assert any("1 row with very high a" in note for note in result.analysis.cautions)
    assert result.select(min_size="5%").k == result.k
    assert any("'a' holds" in note for note in result.analysis.cautions)
    assert result.predict(table).outlier.iloc[-1]


def test_without_structure_a_k_with_a_lone_row_is_passed_over():
    values = np.append(np.random.default_rng(0).normal(50, 20, 2_000), 650)
    result = sweep(values, scale="none", seeds=5)
    curve = result.k_curve.set_index("k")
    assert curve.smallest_cluster[4] == 1
    assert curve.smallest_cluster[result.k] > 100


@pytest.mark.parametrize("far", [1e5, 1e9])
def test_far_rows_do_not_make_noise_look_exact(far):
    table = np.vstack([np.random.default_rng(0).normal(size=(500, 2)), np.full((2, 2), far)])
    assert sweep(table, k="1-8", scale="none").structure == "none"


def test_copied_rows_are_not_clusters():
    table = np.random.default_rng(0).normal(size=(100, 2))
    assert sweep(np.repeat(table, 10, axis=0), k=None).structure == "none"
    assert sweep(np.repeat(blobs(120), 10, axis=0), k=None).k == 3


def test_groups_of_a_few_distinct_points_are_counted_as_groups():
    random = np.random.default_rng(0)
    centers = np.array([[0, 0], [100, 0], [0, 100]])[random.integers(3, size=600)]
    assert sweep(centers + random.integers(2, size=(600, 2)), k=None, seeds=10).k == 3
    assert (sweep(centers).k, sweep(centers).structure) == (3, "clear")


def test_an_elbow_just_before_zero_inertia_is_found():
    assert elbow.elbow({1: 401, 2: 1, 3: 0}, [2]).k == 2


def test_a_handful_of_rows_is_not_cut_into_single_ones():
    result = sweep(np.random.default_rng(0).normal(size=(12, 3)), k=None, quick=False)
    assert result.segments["size"].min() > 1


def test_the_structure_at_a_k_does_not_depend_on_the_range():
    table = blobs(600, [(0, 0), (6, 0), (40, 0)])
    assert sweep(table, k="1-8").select(between="2").structure == sweep(table, k=2).structure


def test_constraints_are_honoured():
    result = sweep(blobs([300, 300, 25], [(0, 0), (20, 0), (0, 20)]), k="1-7")
    assert result.k == 3
    assert result.select(between="4-6").k in (4, 5, 6)
    assert result.select(between=(4, 6)).structure == "weak"
    assert result.select(min_size="10%").k == result.select(min_size=60).k == 2
    for bad in ({"between": "9-12"}, {"min_size": "60%"}, {"min_size": "x"}, {"method": "elbo"}):
        with pytest.raises(KtrackError, match=r"^(between|min_size|method):"):
            result.select(**bad)


def test_a_range_that_starts_late_invents_no_elbow():
    result = sweep(blobs(), k="5-12")
    assert result.verdict.criteria["elbow"].k != 5
    assert result.structure == "weak"
    assert "k = 3 was not tried" in result.verdict.notes[0]


def test_inits_from_different_sweeps_are_not_paired():
    sweeps = sweep("iris", init="random"), sweep("iris", init="k-means++")
    assert "no rival" in tracker.compare(*sweeps).to_dict()["init_reason"]
