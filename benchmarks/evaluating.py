"""Metrics and intervals beside scikit-learn and SciPy."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import bootstrap
from sklearn.metrics import roc_curve, top_k_accuracy_score

from benchmarks.timing import Ratio, best_time
from odvlab.evaluation import metrics, statistics
from odvlab.linalg import Floats

_PEER_RESAMPLES = 5


def run(data: Path | None) -> Iterator[Ratio]:
    for probes, people in ((200, 40), (8160, 68), (3000, 1000)):
        yield from _metrics(probes, people)


def _metrics(probes: int, people: int) -> Iterator[Ratio]:
    truth, classes = np.arange(probes) % people, np.arange(people)
    own = truth[:, None] == classes
    scores = np.random.default_rng(0).normal(size=own.shape) + 3 * own
    hits = metrics.hits(scores, truth)
    np.testing.assert_allclose(metrics.eer(scores, truth), _peer_eer(own, scores))

    def peer_rank_interval() -> object:
        by_person = np.bincount(truth, hits) / np.bincount(truth)
        return bootstrap([by_person], np.mean, n_resamples=statistics.RESAMPLES, method="percentile")

    def peer_eer_interval() -> None:
        for drawn in np.random.default_rng(0).multinomial(people, [1 / people] * people, _PEER_RESAMPLES):
            _peer_eer(own, scores, (drawn[truth, None] * np.where(own, 1, drawn)).ravel())

    name = f"{probes:,} x {people:,} random scores"
    yield Ratio(
        "Rank-5",
        name,
        "scikit-learn top_k_accuracy_score",
        best_time(lambda: metrics.rank_accuracy(scores, truth, 5)),
        best_time(lambda: top_k_accuracy_score(truth, scores, k=5)),
        2,
    )
    yield Ratio(
        "ROC and EER",
        name,
        "scikit-learn roc_curve",
        best_time(lambda: metrics.eer(scores, truth)),
        best_time(lambda: _peer_eer(own, scores)),
        2,
    )
    yield Ratio(
        "Interval of rank-1, its draws cached",
        name,
        "SciPy bootstrap, vectorised",
        best_time(lambda: statistics.mean_interval(hits, truth)),
        best_time(peer_rank_interval),
        2,
    )
    yield Ratio(
        "Interval of the EER",
        name,
        f"roc_curve on each resample, timed on {_PEER_RESAMPLES} of {statistics.RESAMPLES}",
        best_time(lambda: statistics.eer_interval([statistics.tally_errors(scores, classes, truth)])),
        best_time(peer_eer_interval, 1) * statistics.RESAMPLES / _PEER_RESAMPLES,
        2,
    )


def _peer_eer(own: np.ndarray, scores: Floats, weights: Floats | None = None) -> float:
    far, accepted, _ = roc_curve(own.ravel(), scores.ravel(), sample_weight=weights)
    return float(np.interp(0, far + accepted - 1, far))
