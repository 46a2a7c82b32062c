"""The numerics against scikit-learn and the definitions."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn import metrics
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.datasets import make_blobs
from sklearn.linear_model import Ridge
from sklearn.mixture import GaussianMixture

from tracker.core.run import INITS, FitSettings, Start
from tracker.numerics import kmeans, lenses, passes, refine, silhouette
from tracker.numerics.evidence import resampling
from tracker.numerics.evidence.ellipsoids import Mixtures
from tracker.numerics.groups.graph import Graph
from tracker.numerics.kmeans import Points
from tracker.numerics.measures import measured
from tracker.selection.vote import Ballot


def random_case(seed):
    random = np.random.default_rng(seed)
    rows, width = random.integers(30, 3_000), random.choice([1, 2, 3, 5, 8, 17, 40, 130])
    spread = random.uniform(0.5, 8)
    matrix, _ = make_blobs(
        rows, width, centers=random.integers(1, 9), cluster_std=spread, random_state=seed
    )
    return matrix, Start(int(random.integers(1, 25)), INITS[seed % 2], seed)


def fit(matrix, start, **settings):
    return kmeans.fit(Points(matrix), start, FitSettings(**settings))


def scikit(matrix, start, **settings):
    return KMeans(start.k, init=start.init, n_init=1, random_state=start.seed, **settings).fit(
        matrix
    )


def same_partition(labels, others):
    return metrics.adjusted_rand_score(labels, others) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(80))
def test_a_run_equals_scikit_learns(seed):
    matrix, start = random_case(seed)
    untouched, model = matrix.copy(), scikit(matrix, start)
    found, labels = fit(matrix, start)
    assert vars(measured(found))["inertia"] == pytest.approx(model.inertia_, rel=1e-9)
    assert found.iterations == model.n_iter_
    assert same_partition(labels, model.labels_)
    assert np.array_equal(matrix, untouched)


@pytest.mark.parametrize("seed", range(20))
def test_empty_clusters_are_refilled_as_in_scikit_learn(seed):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(200, 3))
    centers = np.vstack([matrix[:3], 50 + random.normal(size=(1 + seed % 3, 3))])
    found = kmeans.lloyd(Points(matrix), centers, FitSettings())
    model = KMeans(len(centers), init=centers, n_init=1).fit(matrix)
    assert same_partition(found.labels, model.labels_)
    assert len(set(found.labels)) == len(centers)


@pytest.mark.parametrize("seed", range(15))
def test_measures_follow_their_definitions(seed):
    matrix, start = random_case(seed)
    found, labels = fit(matrix, start._replace(k=start.k + 1), tol=0)
    got, k = vars(measured(found)), start.k + 1
    groups = [matrix[labels == cluster] for cluster in range(k)]
    means = np.array([group.mean(axis=0) for group in groups])
    bcss = sum(len(g) * ((g.mean(axis=0) - matrix.mean(axis=0)) ** 2).sum() for g in groups)
    assert got["bcss"] == pytest.approx(bcss)
    assert got["explained"] == pytest.approx(bcss / (matrix.var(axis=0).sum() * len(matrix)))
    assert got["mean_wcss"] == pytest.approx(np.mean([g.var(axis=0).sum() for g in groups]))
    assert got["centroid_ss"] == pytest.approx(pdist(means, "sqeuclidean").sum())
    assert got["mean_centroid_ss"] == pytest.approx(got["centroid_ss"] / k)
    distances = [np.linalg.norm(g - g.mean(axis=0), axis=1).sum() for g in groups]
    assert found.distances == pytest.approx(distances, abs=1e-9)


@pytest.mark.parametrize("max_iter", [1, 300])
@pytest.mark.parametrize("seed", range(8))
def test_scores_equal_scikit_learns_even_when_stopped_early(seed, max_iter):
    matrix, start = random_case(seed)
    start = start._replace(k=start.k + 1)
    found, labels = fit(matrix, start, max_iter=max_iter)
    got = vars(measured(found))
    assert got["inertia"] == pytest.approx(scikit(matrix, start, max_iter=max_iter).inertia_)
    assert got["inertia"] + got["bcss"] == pytest.approx(matrix.var(axis=0).sum() * len(matrix))
    assert got["calinski_harabasz"] == pytest.approx(
        metrics.calinski_harabasz_score(matrix, labels)
    )
    assert got["davies_bouldin"] == pytest.approx(metrics.davies_bouldin_score(matrix, labels))


def test_one_iteration_is_marked_not_converged():
    matrix = np.random.default_rng(0).normal(size=(500, 4))
    assert not fit(matrix, Start(6, "random", 0), max_iter=1)[0].converged
    assert fit(matrix, Start(6, "random", 0))[0].converged


def test_bic_is_that_of_spherical_gaussians():
    from scipy.stats import norm

    matrix, _ = make_blobs(400, 3, random_state=0)
    found, labels = fit(matrix, Start(3, "k-means++", 0))
    offsets = matrix - found.centroids[labels]
    likelihood = (
        norm.logpdf(offsets, scale=offsets.std()).sum() + np.log(found.sizes[labels] / 400).sum()
    )
    assert vars(measured(found))["bic"] == pytest.approx(12 * np.log(400) - 2 * likelihood)


def test_a_large_offset_changes_nothing():
    matrix, _ = make_blobs(2_000, 3, centers=4, center_box=(-2, 2), random_state=1)
    start = Start(4, "k-means++", 0)
    (near, labels), (far, far_labels) = fit(matrix, start), fit(matrix + 1.7e9, start)
    assert np.array_equal(labels, far_labels)
    assert vars(measured(far))["inertia"] == pytest.approx(vars(measured(near))["inertia"])
    scores = [
        silhouette.score(Points(m), [labels], 2_000, 1)[0].mean for m in (matrix, matrix + 1.7e9)
    ]
    assert scores[0] == pytest.approx(scores[1])


def test_minibatch_is_scikit_learns_scored_on_all_rows():
    matrix, _ = make_blobs(5_000, 4, centers=5, random_state=0)
    found, _ = fit(matrix, Start(5, "random", 3), algorithm="minibatch")
    model = MiniBatchKMeans(5, init="random", n_init=1, random_state=3, max_iter=300).fit(matrix)
    assert vars(measured(found))["inertia"] == pytest.approx(model.inertia_)


@pytest.mark.parametrize("seed", range(8))
def test_silhouettes_equal_scikit_learns(seed):
    matrix, start = random_case(seed)
    matrix = np.vstack([matrix, matrix[:20], matrix[:1] + 500])  # duplicates and a lone row
    labelings = [fit(matrix, start._replace(k=k))[1] for k in (1, 2, 3, 3, 9)]
    labelings.append(np.random.default_rng(seed).choice([0, 2, 5], len(matrix)).astype(np.uint16))
    scores = silhouette.score(Points(matrix), labelings, len(matrix), 2)
    assert scores[0] is None
    for labels, score in zip(labelings[1:], scores[1:], strict=True):
        rows = metrics.silhouette_samples(matrix, labels)
        assert score.mean == pytest.approx(rows.mean(), abs=1e-7)
        assert score.per_cluster[0] == pytest.approx(rows[labels == 0].mean(), abs=1e-7)
        assert score.standard_error is None


def test_a_silhouette_does_not_depend_on_its_batch_or_the_threads():
    matrix, _ = make_blobs(1_500, 5, cluster_std=6, random_state=0)
    labelings = [fit(matrix, Start(k, "random", 0))[1] for k in range(2, 9)]
    together = silhouette.score(Points(matrix), labelings, 1_500, 4)
    assert together == [silhouette.score(Points(matrix), [each], 1_500, 1)[0] for each in labelings]


def test_the_standard_error_covers_the_sampling_error():
    matrix, _ = make_blobs(6_000, 4, cluster_std=4, random_state=0)
    labels = fit(matrix, Start(4, "k-means++", 0))[1]
    exact, errors = metrics.silhouette_score(matrix, labels), []
    for seed in range(40):
        rows = kmeans.sample_rows(6_000, 600, seed)
        (score,) = silhouette.score(Points(matrix[rows]), [labels[rows]], 6_000, 1)
        errors.append((score.mean - exact) / score.standard_error)
    assert 0.6 < np.sqrt(np.mean(np.square(errors))) < 1.2


def test_a_sample_that_misses_the_far_row_has_no_silhouette():
    points = Points(np.random.default_rng(0).normal(size=(100, 2)))
    assert silhouette.score(points, [np.zeros(100, np.uint16)], 1_000, 1) == [None]


def test_refinement_mends_a_misplaced_center():
    grid = np.array([(x, y) for x in range(5) for y in range(5)]) * 10.0
    matrix, truth = make_blobs(1_000, centers=grid, random_state=0)
    points = Points(matrix)
    poor, poor_labels = kmeans.fit(points, Start(25, "random", 0), FitSettings())
    better = refine.search(points, {25: poor.centroids}, 2)
    ((_, labels),) = refine.polish(points, [better[25]], 300, 1)
    assert not same_partition(poor_labels, truth)
    assert same_partition(labels, truth)


@pytest.mark.parametrize("seed", range(3))
def test_refinement_does_as_well_as_hundreds_of_starts(seed):
    matrix = np.random.default_rng(seed).normal(size=(250, 4))
    points = Points(matrix)
    first = {k: fit(matrix, Start(k, "random", 0))[0].centroids for k in range(1, 8)}
    ((found, _),) = refine.polish(points, [refine.search(points, first, 2)[6]], 300, 1)
    best = KMeans(6, n_init=300, random_state=0).fit(matrix).inertia_
    assert vars(measured(found))["inertia"] <= best * 1.0001


def tilted_clusters(seed, rows):
    random = np.random.default_rng(seed)
    truth = random.integers(3, size=rows)
    matrix = (random.normal(size=(rows, 2)) + np.array([[0, 0], [6, 1], [9, 7]])[truth]) @ [
        [1, 0.8],
        [0, 0.6],
    ]
    return matrix, fit(matrix, Start(3, "k-means++", 0))[1]


@pytest.mark.parametrize("seed", range(3))
def test_with_many_rows_the_ellipsoids_are_scikit_learns_mixture(seed):
    matrix, labels = tilted_clusters(seed, 6_000)
    mixtures = Mixtures(matrix, 2)
    found, matrix = mixtures.fit(labels, 3), mixtures.table.T
    model = GaussianMixture(3, means_init=found.means, tol=1e-6, random_state=0).fit(matrix)
    assert found.means == pytest.approx(model.means_, abs=0.005)
    assert found.shapes == pytest.approx(model.covariances_, abs=0.002)
    certainty = np.log(model.predict_proba(matrix).max(axis=1)).mean()
    penalty = 9 * np.log(6_000) / 12_000
    assert found.icl == pytest.approx(model.score(matrix) + certainty - penalty, abs=0.01)


def test_stray_rows_do_not_widen_the_ellipsoids():
    matrix, truth = make_blobs(900, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    matrix = np.vstack([matrix, np.random.default_rng(0).uniform(-10, 22, (200, 2))])
    found = Mixtures(matrix, 2).fit(fit(matrix, Start(3, "k-means++", 0))[1], 3)
    assert found.shapes * matrix.var(axis=0).mean() == pytest.approx(
        np.array([np.eye(2)] * 3), abs=0.3
    )
    assert same_partition(found.labels[:900], truth)


def test_the_gap_is_the_mean_of_logs():
    gap, error = resampling.gap_statistic(1.0, np.array([1.0, 100.0]))
    assert gap == pytest.approx(2.303, abs=1e-3)
    assert error == pytest.approx(np.log(10) * 1.5**0.5)


def test_jaccard_matches_each_cluster_with_its_most_alike():
    labels, others = np.array([[0, 0, 0, 1, 1, 2], [1, 1, 0, 0, 0, 0]], np.uint16)
    assert resampling.best_jaccard(labels, others, 3) == pytest.approx([2 / 3, 2 / 4, 1 / 4])


def test_real_clusters_are_stable_and_a_split_one_is_not():
    matrix, _ = make_blobs(900, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
    resampler = resampling.Resampler(Points(matrix), 4)
    three, four = (fit(matrix, Start(k, "k-means++", 0))[0] for k in (3, 4))
    assert resampler.stability(three.centroids) == [1, 1, 1]
    assert min(resampler.stability(four.centroids)) < 0.75
    assert resampler.gap(three.centroids) == resampling.Resampler(Points(matrix), 4).gap(
        three.centroids
    )


def test_agreement_is_the_mean_adjusted_rand_index():
    random = np.random.default_rng(0)
    labels, *votes = (random.integers(k, size=90).astype(np.uint16) for k in (4, 2, 3, 7))
    votes.append(labels // 2)
    expected = np.mean([metrics.adjusted_rand_score(labels, each) for each in votes])
    assert Ballot(votes).agreement(labels) == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(80, 6), (12, 30)])
def test_the_shared_view_is_each_column_regressed_on_the_others(shape):
    matrix = np.random.default_rng(0).normal(size=shape).cumsum(axis=1)
    question = np.arange(shape[1]) // 2
    penalty = max(0.1, shape[1] / shape[0]) * matrix.var(axis=0).mean() * shape[0]
    others = matrix[:, 2:]
    expected = Ridge(penalty).fit(others, matrix[:, 1]).predict(others) - matrix[:, 1].mean()
    assert lenses.shared(matrix, question)[:, 1] == pytest.approx(expected)


def test_the_spectrum_is_that_of_the_graph():
    graph = Graph(make_blobs(300, centers=4, cluster_std=0.3, random_state=1)[0])
    links = graph.links.toarray() + 0.01 * graph.degrees.mean() / 300
    scale = links.sum(axis=1) ** -0.5
    exact = np.linalg.eigh(links * scale * scale[:, None])[1][:, -4:]
    assert np.linalg.svd(exact.T @ graph.spectrum(4))[1].min() > 0.99


@pytest.mark.parametrize(("offset", "size"), [(0, 1), (1e9, 1), (0, 1e-30), (0, 1e60)])
def test_a_pass_in_single_precision_gives_the_exact_labels(offset, size):
    random = np.random.default_rng(0)
    matrix = offset + size * random.normal(size=(3_000, 20))
    runs = [
        matrix[:7],
        matrix[:2] + np.array([[0], [1e-9]]) * size,
        matrix[[0, 0]] + [[0], [1e-6 * size]],
    ]
    weights = random.random(3_000)
    sums, labels = passes.Block.of(matrix, weights, matrix.mean(axis=0)).tally(runs)
    squares = [((matrix[:, None] - centers) ** 2).sum(axis=2) for centers in runs]
    assert labels.tolist() == [each.argmin(axis=1).tolist() for each in squares]
    assert sums[:, -2].sum() == pytest.approx(sum(weights @ each.min(axis=1) for each in squares))
