from itertools import permutations

import numpy as np
import pytest
from scipy.optimize import brentq
from sklearn.metrics import roc_auc_score, roc_curve, top_k_accuracy_score

from odvlab.evaluation import metrics


def random_scores(seed, decimals=12, probes=60, people=7):
    random = np.random.default_rng(seed)
    truth = np.arange(probes) % people
    scores = random.normal(size=(probes, people)) + 1.5 * np.eye(people)[truth]
    return scores.round(decimals), truth


@pytest.mark.parametrize("seed", range(5))
def test_ranks_match_scikit_learn(seed):
    scores, truth = random_scores(seed)
    expected = [top_k_accuracy_score(truth, scores, k=k) for k in range(1, 7)]
    np.testing.assert_allclose(metrics.cmc(scores, truth), [*expected, 1])
    assert metrics.rank_accuracy(scores, truth, 3) == pytest.approx(expected[2])


def test_a_tie_counts_as_the_mean_over_every_way_to_break_it():
    scores, truth = random_scores(0, decimals=0, people=4)
    broken = [metrics.cmc(scores + 1e-3 * np.array(order), truth) for order in permutations(range(4))]
    np.testing.assert_allclose(metrics.cmc(scores, truth), np.mean(broken, axis=0))


@pytest.mark.parametrize("decimals", [0, 1, 12])
@pytest.mark.parametrize("seed", range(5))
def test_verification_matches_scikit_learn(seed, decimals):
    scores, truth = random_scores(seed, decimals)
    own = np.eye(7, dtype=bool)[truth].ravel()
    far, tar, _ = roc_curve(own, scores.ravel(), drop_intermediate=False)
    curve = metrics.roc(scores, truth)
    assert curve.eer == pytest.approx(brentq(lambda x: 1 - x - np.interp(x, far, tar), 0, 1), abs=1e-9)
    assert np.trapezoid(curve.frr - 1, curve.far) == pytest.approx(roc_auc_score(own, scores.ravel()))
    for rate in (0, 0.001, 0.0123, 0.1, 0.5, 1):
        assert metrics.frr_at_far(scores, truth, rate) == pytest.approx(1 - np.interp(rate, far, tar))


def test_the_extremes():
    truth = np.arange(8) % 4
    perfect = np.eye(4)[truth]
    assert [metrics.eer(scores, truth) for scores in (perfect, 0 * perfect, -perfect)] == [0, 0.5, 1]
    assert metrics.rank_accuracy(0 * perfect, truth) == 0.25
    assert metrics.eer(np.where(perfect, np.inf, -np.inf), truth) == 0
    assert metrics.eer(np.full((8, 4), -np.inf), truth) == 0.5


def test_strangers_are_impostors_and_have_no_rank():
    truth = metrics.true_columns(["a", "b"], ["a", "b", "z"])
    scores = np.array([[2, 0], [3, 1], [0, 9]])
    assert metrics.hits(scores, truth).tolist() == [1, 0, 0]
    assert metrics.rank_accuracy(scores, truth) == metrics.cmc(scores, truth)[0] == 0.5
    assert sorted(metrics.genuine_and_impostor(scores, truth)[1]) == [0, 0, 3, 9]


@pytest.mark.parametrize("alarms", [0, 1, 5, 19])
def test_open_set_rate_matches_counting(alarms):
    scores, truth = random_scores(1, probes=70)
    scores, truth = scores[:, :5], np.where(truth < 5, truth, -1)
    threshold = np.sort(scores[truth < 0].max(axis=1))[::-1][alarms]
    right = (scores.argmax(axis=1) == truth) & (scores.max(axis=1) > threshold)
    assert metrics.open_set_rate(scores, truth, alarms / 20) == pytest.approx(right.sum() / 50)


@pytest.mark.parametrize("metric", [metrics.hits, metrics.cmc, metrics.eer, metrics.open_set_rate])
@pytest.mark.parametrize(
    ("scores", "truth", "message"),
    [
        ([[1, np.nan], [0, 1]], [0, -1], "NaN"),
        ([[1, 0], [0, 1]], [0], "Expected scores"),
        ([[1, 0], [0, 1]], [0, 2], "truth must hold columns"),
        ([[1, 0], [0, 1]], ["a", "b"], "truth must hold columns"),
        ([[1, 0], [0, 1]], [-1, -1], "No probe shows an enrolled person"),
    ],
)
def test_bad_input_is_refused(metric, scores, truth, message):
    with pytest.raises(ValueError, match=message):
        metric(scores, truth)


def test_a_person_with_two_columns_is_refused():
    with pytest.raises(ValueError, match="several columns"):
        metrics.true_columns(["a", "b", "a"], ["a"])
