import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_curve

from odvlab.evaluation import metrics, statistics


def clustered_hits(random, people=20, each=30):
    """Hits whose chance differs by person, with a mean of 0.7."""
    chances = np.repeat(random.beta(3.5, 1.5, people), each)
    return (random.random(len(chances)) < chances).astype(float), np.repeat(np.arange(people), each)


def clustered_scores(random, people=30, each=8):
    """Scores in which some people are hard to verify, some pass for others and some are easy to pass for."""
    truth = np.repeat(np.arange(people), each)
    ease, as_probe, as_target = random.normal(size=(3, people))
    impostor = 0.5 * as_probe[truth, None] + 0.7 * as_target
    own = np.eye(people, dtype=bool)[truth]
    return np.where(own, 2.5 + 0.4 * ease[truth, None], impostor) + 0.6 * random.normal(size=own.shape), truth


def test_intervals_cover_the_truth_although_a_persons_probes_are_alike():
    random = np.random.default_rng(0)
    intervals = [statistics.mean_interval(*clustered_hits(random, people=10)) for _ in range(400)]
    assert 0.92 <= np.mean([low <= 0.7 <= high for _, low, high in intervals]) <= 0.99


# WarpedODV's errors in 13 probes, for each of AR's 120 people, from its first day to its second.
ERRORS_ON_AR = np.array([13, 12, 11, 7, 4, 4, 3, 3, 3, 3, 2, 1, 1, 1, 1, 1, 1] + [0] * 103)


@pytest.mark.parametrize("people", [15, 20, 30, 40, 60])
def test_intervals_cover_the_truth_although_the_errors_sit_in_a_few_people(people):
    samples = np.random.default_rng(0).choice(ERRORS_ON_AR, (1000, people))
    truth, each = ERRORS_ON_AR.mean() / 13, (np.full(people, 13), np.arange(people))
    for interval in (statistics.ratio_interval, statistics.difference_interval):
        _, low, high = np.transpose([interval(errors, *each) for errors in samples])
        assert np.mean((low <= truth) & (truth <= high)) >= 0.92
        assert np.mean(high - low) < 1.1 / np.sqrt(people)


def test_hits_and_misses_give_mirrored_intervals():
    hits, people = clustered_hits(np.random.default_rng(0))
    estimate, low, high = statistics.mean_interval(1 - hits, people)
    assert tuple(statistics.mean_interval(hits, people)) == pytest.approx((1 - estimate, 1 - high, 1 - low))


def test_a_mean_of_measurements_matches_scipys_bootstrap_of_people():
    values = np.random.default_rng(0).random((200, 1)) * np.random.default_rng(1).random((200, 5))
    peer = stats.bootstrap([values.mean(axis=1)], np.mean, method="percentile", random_state=0)
    estimate, *ends = statistics.mean_interval(values.ravel(), np.repeat(np.arange(200), 5))
    assert estimate == pytest.approx(values.mean())
    np.testing.assert_allclose(ends, peer.confidence_interval, atol=0.003)


def test_repeating_a_split_adds_no_evidence():
    random = np.random.default_rng(0)
    hits, people = clustered_hits(random)
    gains = hits - clustered_hits(random)[0]
    for values in (hits, gains):
        for function in (statistics.mean_interval, statistics.paired_test):
            np.testing.assert_allclose(
                function(np.tile(values, 20), np.tile(people, 20)), function(values, people)
            )


def test_the_paired_test_is_a_t_test_on_people():
    random = np.random.default_rng(1)
    (ours, people), (theirs, _) = clustered_hits(random), clustered_hits(random)
    peer = stats.ttest_rel(ours.reshape(20, -1).mean(axis=1), theirs.reshape(20, -1).mean(axis=1))
    assert statistics.paired_test(ours - theirs, people) == pytest.approx(peer.pvalue)


def test_few_people_cannot_give_a_small_p_value():
    assert statistics.paired_test([1, 1, 1], ["a", "b", "c"]) == stats.binomtest(3, 3).pvalue
    assert statistics.paired_test([0, 0, 0], ["a", "b", "c"]) == 1
    assert np.isnan(statistics.mean_interval([0, 1], ["a", "a"]).low)


def test_holm():
    np.testing.assert_allclose(statistics.holm([0.04, 0.01, 0.03, 0.6, 0.7]), [0.12, 0.05, 0.12, 1, 1])


@pytest.mark.parametrize("successes", [0, 7, 200, 400])
def test_one_probe_for_each_person_gives_the_exact_binomial_interval(successes):
    rate = statistics.mean_interval(np.arange(400) < successes, np.arange(400))
    np.testing.assert_allclose(rate[1:], stats.binomtest(successes, 400).proportion_ci(), atol=5e-4)


def test_the_eer_interval_is_as_wide_as_resampling_people_literally():
    scores, truth = clustered_scores(np.random.default_rng(0), people=100, each=4)
    own, literal = np.eye(100, dtype=bool)[truth], []
    for drawn in np.random.default_rng(1).multinomial(100, np.full(100, 0.01), size=150):
        weights = drawn[truth, None] * np.where(own, 1, drawn)
        far, tar, _ = roc_curve(own.ravel(), scores.ravel(), sample_weight=weights.ravel())
        literal.append(np.interp(0, far + tar - 1, far))
    estimate, low, high = statistics.eer_interval([statistics.tally_errors(scores, np.arange(100), truth)])
    assert estimate == metrics.eer(scores, truth)
    assert 1 < (high - low) / np.ptp(np.quantile(literal, [0.025, 0.975])) < 1.35


@pytest.mark.parametrize("net", [0, 1, -2, 10])
def test_gains_and_losses_that_cancel_do_not_widen_a_difference(net):
    gains = np.repeat([1, -1, 0], [50 + net, 50, 100 - net])
    difference, low, high = statistics.difference_interval(gains, np.full(200, 7), np.arange(200))
    student = 1.97 * np.std(gains / 7, ddof=1) / np.sqrt(200)
    assert student < min(difference - low, high - difference)
    assert max(difference - low, high - difference) < 1.5 * student


def test_a_paired_difference_of_eers_is_known_better_than_either():
    scores, truth = clustered_scores(np.random.default_rng(0), people=100, each=4)
    worse = scores - 0.5 * scores.std() * np.eye(100)[truth]
    ours, theirs = ([statistics.tally_errors(each, np.arange(100), truth)] for each in (worse, scores))
    difference, low, high = statistics.eer_difference_interval(ours, theirs)
    assert difference == pytest.approx(metrics.eer(worse, truth) - metrics.eer(scores, truth))
    assert 0 < low < difference < high < low + np.ptp(statistics.eer_interval(ours)[1:])
    assert statistics.eer_difference_interval(theirs, ours) == pytest.approx((-difference, -high, -low))
    # Methods that agree on everyone seen may still differ on someone unseen.
    assert statistics.eer_difference_interval(ours, ours) == pytest.approx((0, -0.005, 0.005), abs=1e-4)
    with pytest.raises(ValueError, match="same splits"):
        statistics.eer_difference_interval(ours, theirs * 2)


def test_a_tally_counts_each_error_for_the_right_people():
    scores = [[5, 1], [4, 3], [2, 6]]
    tally = statistics.tally_errors(scores, ["c", "a"], ["c", "a", "b"])
    just_above_three = np.flatnonzero(tally.rejected.sum(axis=0))[0]
    assert tally.people.tolist() == ["a", "b", "c"]
    assert [counts[:, just_above_three].tolist() for counts in tally[-3:]] == [
        [1, 0, 0],
        [1, 1, 0],
        [1, 0, 1],
    ]


def test_nan_is_refused():
    with pytest.raises(ValueError, match="NaN"):
        statistics.mean_interval([1, np.nan], [0, 1])
