"""Recognition and verification rates, as functions of a score matrix.

`scores` is (probes, people), and higher is a better match. `truth` (probes,) holds each probe's own column,
or -1 for a stranger. Rates are fractions. NaN is refused.

Ties count as if broken at random. For ranks, a probe whose own score is tied with t - 1 others is at each
of their t ranks with weight 1/t. For verification, the points of the ROC are joined by straight lines. So
with all scores tied, rank-1 is 1/people and the EER is 0.5.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from odvlab.linalg import Floats

Columns = NDArray[np.intp]


class ROC(NamedTuple):
    """The corners of the curve of accepting scores >= threshold. FAR falls from 1 and FRR rises to 1."""

    thresholds: Floats
    far: Floats
    frr: Floats

    @property
    def eer(self) -> float:
        """The rate at which false acceptances and false rejections are equally likely."""
        return float(crossing(self.far, self.frr))

    def frr_at(self, far: ArrayLike) -> Floats:
        """The lowest false-rejection rate on the curve at each false-acceptance rate in `far`."""
        far = np.asarray(far, dtype=float)
        if not np.all((far >= 0) & (far <= 1)):
            raise ValueError(f"A false-acceptance rate must lie between 0 and 1, got {far.tolist()}.")
        after = np.searchsorted(-self.far, -far)
        before = np.maximum(after - 1, 0)
        share = (far - self.far[after]) / np.where(after > 0, self.far[before] - self.far[after], 1)
        return self.frr[after] + share * (self.frr[before] - self.frr[after])


def true_columns(classes: ArrayLike, people: ArrayLike) -> Columns:
    """The `truth` of some probes: each one's column in the scores, or -1 for a stranger.

    Parameters
    ----------
    classes : array (people,)
        The person of each column.
    people : array (probes,)
        The person of each probe.

    Examples
    --------
    >>> true_columns(["ann", "bo"], ["bo", "stranger", "ann"]).tolist()
    [1, -1, 0]
    """
    columns = {name: column for column, name in enumerate(np.asarray(classes).tolist())}
    if len(columns) < np.size(classes):
        raise ValueError("A person has several columns in classes. Give one score for each person.")
    return np.array([columns.get(name, -1) for name in np.asarray(people).tolist()], dtype=np.intp)


def hits(scores: ArrayLike, truth: ArrayLike, rank: ArrayLike = 1) -> Floats:
    """Whether each probe's person is among the best `rank`. A tie gives a fraction, and a stranger 0.

    Parameters
    ----------
    scores : array (probes, people)
        Higher is a better match.
    truth : array (probes,)
        Each probe's own column, or -1 for a stranger.
    rank : int or list of int

    Returns
    -------
    array (probes,), or (ranks, probes) for several ranks

    Examples
    --------
    >>> hits([[3, 1], [2, 2], [0, 5]], [0, 0, 0]).tolist()
    [1.0, 0.5, 0.0]
    """
    scores, truth = checked(scores, truth)
    if np.min(rank) < 1:
        raise ValueError(f"Ranks start at 1, got {rank!r}.")
    own = scores[np.arange(len(scores)), truth][:, None]
    better, tied = np.count_nonzero(scores > own, axis=1), np.count_nonzero(scores == own, axis=1)
    return np.clip((np.asarray(rank)[..., None] - better) / tied, 0, 1) * (truth >= 0)


def rank_accuracy(scores: ArrayLike, truth: ArrayLike, rank: int = 1) -> float:
    """The share of enrolled people's probes whose person is among the best `rank`.

    Parameters
    ----------
    scores : array (probes, people)
        Higher is a better match.
    truth : array (probes,)
        Each probe's own column, or -1 for a stranger.
    rank : int
    """
    return float(hits(scores, truth, rank).sum() / np.count_nonzero(np.asarray(truth) >= 0))


def cmc(scores: ArrayLike, truth: ArrayLike, max_rank: int | None = None) -> Floats:
    """The cumulative match curve: `rank_accuracy` at each rank from 1.

    Parameters
    ----------
    scores : array (probes, people)
        Higher is a better match.
    truth : array (probes,)
        Each probe's own column, or -1 for a stranger.
    max_rank : int, optional
        By default the number of people.

    Returns
    -------
    array (max_rank,)
    """
    ranks = np.arange(1, (np.shape(scores)[-1] if max_rank is None else max_rank) + 1)
    return hits(scores, truth, ranks).sum(axis=1) / np.count_nonzero(np.asarray(truth) >= 0)


def genuine_and_impostor(scores: ArrayLike, truth: ArrayLike) -> tuple[Floats, Floats]:
    """The scores of probes against their own person, and against anyone else, as two flat arrays.

    Parameters
    ----------
    scores : array (probes, people)
        Higher is a better match.
    truth : array (probes,)
        Each probe's own column, or -1 for a stranger.
    """
    scores, truth = checked(scores, truth)
    own = truth[:, None] == np.arange(scores.shape[1])
    return scores[own], scores[~own]


def roc(scores: ArrayLike, truth: ArrayLike) -> ROC:
    """The verification curve, with every probe claiming to be every enrolled person.

    Parameters
    ----------
    scores : array (probes, people)
        Higher is a better match.
    truth : array (probes,)
        Each probe's own column, or -1 for a stranger.
    """
    return roc_of(*genuine_and_impostor(scores, truth))


def roc_of(genuine: ArrayLike, impostor: ArrayLike) -> ROC:
    """The verification curve of any two sets of scores."""
    genuine, impostor = (np.sort(_finite(scores), axis=None) for scores in (genuine, impostor))
    if not len(genuine) or not len(impostor):
        raise ValueError(
            f"A ROC needs both kinds of score: {len(genuine)} genuine, {len(impostor)} impostor."
        )
    # FRR moves only at a genuine score, so the curve turns only there and just above.
    steps = np.unique(genuine)
    turns = np.column_stack([steps, np.nextafter(steps, np.inf)]).ravel()
    thresholds = np.concatenate([[-np.inf], turns, [np.inf]])
    far = (len(impostor) - np.searchsorted(impostor, thresholds)) / len(impostor)
    return ROC(thresholds, far, np.searchsorted(genuine, thresholds) / len(genuine))


def eer(scores: ArrayLike, truth: ArrayLike) -> float:
    """The equal error rate: that at which false acceptances and false rejections are equally likely.

    Parameters
    ----------
    scores : array (probes, people)
        Higher is a better match.
    truth : array (probes,)
        Each probe's own column, or -1 for a stranger.

    Examples
    --------
    >>> eer([[3, 1], [0, 5]], [0, 1]), eer([[2, 2], [2, 2]], [0, 1])
    (0.0, 0.5)
    """
    return roc(scores, truth).eer


def frr_at_far(scores: ArrayLike, truth: ArrayLike, far: float) -> float:
    """The share of true claims that are rejected when a given share of false ones is accepted.

    Parameters
    ----------
    scores : array (probes, people)
        Higher is a better match.
    truth : array (probes,)
        Each probe's own column, or -1 for a stranger.
    far : float
        The false-acceptance rate, from 0 to 1.
    """
    return float(roc(scores, truth).frr_at(far))


def open_set_rate(scores: ArrayLike, truth: ArrayLike, false_alarms: float = 0.01) -> float:
    """The detection and identification rate: enrolled people's probes both accepted and rightly named.

    Parameters
    ----------
    scores : array (probes, people)
        Higher is a better match.
    truth : array (probes,)
        Each probe's own column, or -1 for a stranger.
    false_alarms : float
        The threshold is the one at which this share of the strangers' probes match somebody.
    """
    scores, truth = checked(scores, truth)
    if not (strangers := truth < 0).any():
        raise ValueError("An open-set rate needs probes of people who are not enrolled: use OpenSet.")
    best, right = scores.max(axis=1), hits(scores, truth)[~strangers]
    curve = roc_of(best[~strangers], best[strangers])
    order = np.argsort(best[~strangers])
    right_below = np.concatenate([[0], np.cumsum(right[order])])
    missed = (
        len(right) - right_below[-1] + right_below[np.searchsorted(best[~strangers][order], curve.thresholds)]
    )
    return float(1 - curve._replace(frr=missed / len(right)).frr_at(false_alarms))


def crossing(far: Floats, frr: Floats) -> Floats:
    """Where falling `far` meets rising `frr`, both (..., points), with straight lines between the points."""
    gap = frr - far
    after = np.argmax(gap >= 0, axis=-1, keepdims=True)
    (below, low), (above, high) = (
        [np.take_along_axis(values, point, axis=-1)[..., 0] for values in (gap, frr)]
        for point in (after - 1, after)
    )
    return low + (high - low) * below / (below - above)


def checked(scores: ArrayLike, truth: ArrayLike) -> tuple[Floats, Columns]:
    """`scores` and `truth` as arrays that every metric accepts, or a ValueError."""
    scores, truth = _finite(scores), np.asarray(truth)
    if scores.ndim != 2 or truth.shape != scores.shape[:1]:
        raise ValueError(
            f"Expected scores (probes, people) and truth (probes,): {scores.shape}, {truth.shape}."
        )
    if truth.dtype.kind not in "iu" or np.any((truth < -1) | (truth >= scores.shape[1])):
        raise ValueError(f"truth must hold columns from 0 to {scores.shape[1] - 1}, or -1: see true_columns.")
    if not np.any(truth >= 0):
        raise ValueError("No probe shows an enrolled person, so there is nothing to measure.")
    return scores, truth.astype(np.intp, copy=False)


def _finite(scores: ArrayLike) -> Floats:
    """Refuse NaN, and pull infinities in so that a threshold can lie beyond them."""
    scores = np.asarray(scores, dtype=np.float64)
    if np.isfinite(scores).all():
        return scores
    if count := np.count_nonzero(np.isnan(scores)):
        raise ValueError(f"{count} of {scores.size} scores are NaN, which has no rank. Check the method.")
    limit = np.finfo(np.float64).max / 2
    return np.clip(scores, -limit, limit)
