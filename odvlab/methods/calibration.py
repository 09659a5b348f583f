"""Thresholds that new strangers exceed at a stated rate, from the scores of a few strangers.

One person's images score alike, so 100 images of 10 people show the tail of the scores far less well than 100
people would. The plain quantile is then too low on average. The constants here were chosen by simulation on
ORL, AR and FERET, so that the mean rate holds with as few as 4 people.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from odvlab.linalg import Floats, unit_rows
from odvlab.methods.discriminant import person_labels
from odvlab.methods.validation import as_images, as_people
from odvlab.pixels import flattened_shape

_ASSUMED_IMAGES_EACH = 10  # When the strangers have no names.
_FEWEST_PEOPLE = 4
_TAIL_PEOPLE = 10  # The tail is fitted to this many people's worth of the highest scores,
_LONGEST_TAIL = 100  # but to no more than this many scores.
_TAIL_FREEDOM = 8  # Of Student's t. A normal tail is too light where one stranger resembles someone enrolled.

_THUMBNAIL = 16
_COPY_CORRELATION = 0.995
_ROWS_AT_ONCE = 256
# Different strangers' scores vary at least a quarter as much as one stranger's do over the gallery.
_LEAST_VARIETY = 0.1


def impostor_threshold(scores: Floats, rate: float, labels: NDArray[np.intp] | None = None) -> float:
    """The score that a new stranger exceeds with probability `rate`, or less, on average.

    With n images, r for each person, the rate is first divided by 1 + ½√((r − 1) / (n · rate)). The threshold
    is the higher of the scores' quantile at that rate, and that of a tail fitted to the highest scores.

    Parameters
    ----------
    scores : ndarray of shape (images, claims)
        Strangers' scores: against each enrolled person, or only their best.
    rate : float
        The false-accept rate, between 0 and 1.
    labels : ndarray of int, of shape (images,), optional
        Who is in each image, numbered from 0. Each person then weighs the same. By default r is taken as 10.

    Returns
    -------
    float
    """
    if labels is None:
        each, weights = float(_ASSUMED_IMAGES_EACH), np.ones(len(scores))
    else:
        counts = np.bincount(labels)
        each = len(labels) / len(counts)
        weights = each / counts[labels]
    rate /= 1 + np.sqrt((each - 1) / (len(scores) * rate)) / 2

    depth = min(_TAIL_PEOPLE * each, _LONGEST_TAIL, scores.size / 2)
    # Neither the quantile nor the tail reads beyond this many of the highest scores.
    count = min(int(max(rate * (scores.size + 1), depth) / weights.min()) + 2, scores.size)
    highest = np.argpartition(scores, -count, axis=None)[-count:]
    order = highest[np.argsort(-scores.flat[highest])]
    ranked, weights = scores.flat[order], weights[order // scores.shape[1]]
    ranks = np.cumsum(weights)
    shares = ranks / (scores.size + 1)  # The chance that a new score exceeds each.
    quantile = ranked[max(int(np.sum(shares <= rate)) - 1, 0)]

    tail = max(int(np.sum(ranks <= depth)), 1)
    if tail == scores.size or shares[tail] <= rate:
        return float(quantile)
    # A straight line from Student's quantiles to the scores, through the foot of the tail and its mean.
    foot = stdtrit(_TAIL_FREEDOM, 1 - shares[tail])
    excess = weights[:tail] @ (ranked[:tail] - ranked[tail])
    slope = excess / (weights[:tail] @ (stdtrit(_TAIL_FREEDOM, 1 - shares[:tail]) - foot))
    return float(max(quantile, ranked[tail] + slope * (stdtrit(_TAIL_FREEDOM, 1 - rate) - foot)))


def usable_strangers(
    strangers: ArrayLike, scores: Floats, rate: float, people: ArrayLike | None
) -> tuple[Floats, NDArray[np.intp] | None]:
    """The `scores` without those of repeated images, and who is in each. Too few for `rate` is an error."""
    needed = int(np.ceil(1 / rate)) - 1
    wish = f"A false-accept rate of {rate:g} needs at least"
    if len(scores) < needed:
        raise ValueError(f"{wish} {needed} images of strangers, got {len(scores)}.")
    kept = _first_copies(as_images(strangers)) if len(scores) > 1 else np.array([0])
    if len(kept) < needed / 2:
        raise ValueError(f"{wish} {needed} images of strangers, but these are copies of only {len(kept)}.")
    labels = None if people is None else person_labels(as_people(people, len(scores))[kept])
    scores, fewest = scores[kept], min(_FEWEST_PEOPLE, needed)
    if labels is not None and labels.max() + 1 < fewest:
        raise ValueError(f"{wish} {fewest} different strangers, got {labels.max() + 1}.")
    if fewest > 1 and scores.var(axis=0).mean() < _LEAST_VARIETY * scores.var(axis=1).mean():
        raise ValueError(
            f"{wish} {fewest} different strangers, but these all score like copies of one image."
        )
    return scores, labels


def _first_copies(images: NDArray[np.number]) -> NDArray[np.intp]:
    """Where each different image first occurs. Pictures count as copies despite noise or a change of light."""
    shape = images.shape[1:] if images.ndim == 3 else flattened_shape(images)
    if shape is None or min(shape) < _THUMBNAIL / 2:
        return np.sort(np.unique(images.reshape(len(images), -1), axis=0, return_index=True)[1])
    thumbnails = images.reshape(-1, *shape)
    for axis, side in enumerate(shape, start=1):
        starts = np.unique(np.arange(_THUMBNAIL) * side // _THUMBNAIL)
        sums = np.add.reduceat(thumbnails, starts, axis=axis, dtype=float)
        thumbnails = sums / np.expand_dims(np.diff(starts, append=side), 2 - axis)
    rows = thumbnails.reshape(len(images), -1)
    rows = unit_rows(rows - rows.mean(axis=1, keepdims=True))
    is_first = np.ones(len(rows), dtype=bool)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        later_copies = np.triu(rows[start : start + _ROWS_AT_ONCE] @ rows[start:].T >= _COPY_CORRELATION, 1)
        for row in np.flatnonzero(later_copies.any(axis=1)):
            if is_first[start + row]:
                is_first[start:] &= ~later_copies[row]
    return np.flatnonzero(is_first)
