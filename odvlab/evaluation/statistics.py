"""Intervals and paired tests in which the person is the unit.

Scores of one person are not independent, and repeated splits reuse the same images. So pool the probes of
all splits, and pass the person of each. More splits then sharpen each person's mean, but never pass for
more people. Rows may also be totals, such as one for each person and split.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, ndtr, ndtri, stdtr, stdtrit

from odvlab.evaluation.metrics import checked, crossing, roc, true_columns
from odvlab.linalg import Floats

LEVEL = 0.95
FAR_GRID = 10 ** (np.arange(-40, 1) / 10)
RESAMPLES = 2000

_TAIL = (1 - LEVEL) / 2


class Interval(NamedTuple):
    """An `estimate` and its 95% interval, `low` to `high`. The ends are NaN if there is only one person."""

    estimate: float
    low: float
    high: float


class ErrorTally(NamedTuple):
    """One split's verification errors, from `tally_errors`.

    Attributes
    ----------
    eer : float
    frr : array (41,)
        The false-rejection rate at each false-acceptance rate of `FAR_GRID`.
    people : array (people,)
    rejected, accepted_as_probe, accepted_as_target : arrays (people, thresholds)
        Each person's false rejections, and the false acceptances in which they played either role.
    """

    eer: float
    frr: Floats
    people: NDArray[Any]
    rejected: NDArray[np.int32]
    accepted_as_probe: NDArray[np.int32]
    accepted_as_target: NDArray[np.int32]


def mean_interval(values: ArrayLike, people: ArrayLike) -> Interval:
    """The mean of some values, with a 95% interval in which the person is the unit.

    Parameters
    ----------
    values : array (probes,)
        Such as `metrics.hits`, which get the interval of a rate, or the difference of two methods' hits.
    people : array (probes,)

    Examples
    --------
    >>> rate = mean_interval([1] * 38 + [0] * 2, np.repeat(np.arange(20), 2))
    >>> print(np.round(rate, 2))
    [0.95 0.75 1.  ]
    """
    return ratio_interval(values, np.ones(np.shape(values)), people)


def ratio_interval(numerators: ArrayLike, denominators: ArrayLike, people: ArrayLike) -> Interval:
    """Σ numerators / Σ denominators, with a 95% interval in which the person is the unit.

    Counts of successes and of trials get `rate_interval`. Any other ratio gets percentiles of resampled people.

    Parameters
    ----------
    numerators, denominators, people : arrays (rows,)
    """
    successes, trials = np.asarray(numerators, float), np.asarray(denominators, float)
    # A tie counts as a fraction of a success, so only most of them need be whole.
    are_counts = np.all(trials == trials.round()) and 2 * np.sum(successes == successes.round()) > trials.size
    if are_counts and np.all((successes >= 0) & (successes <= trials)) and trials.any():
        return rate_interval(successes, trials, people, int(trials.sum()))
    return resampled_interval(numerators, denominators, people)


def rate_interval(successes: ArrayLike, attempts: ArrayLike, people: ArrayLike, trials: int) -> Interval:
    """The rate Σ successes / Σ attempts, with an exact binomial interval on an effective number of trials.

    That number is p(1 − p) over the variance that the differences between people give to the rate p. Errors
    often sit in a few people, whom a small sample misses. So the end that faces ½ also counts one imagined
    person who fails half the time.

    Parameters
    ----------
    successes, attempts, people : arrays (rows,)
        The first two may be weighted.
    trials : int
        The number of distinct probes, which the effective number never exceeds.

    References
    ----------
    Korn and Graubard, "Confidence intervals for proportions with small expected number of positive counts
    estimated from survey data", Survey Methodology, 1998.
    """
    above, below = _by_person(successes, people), _by_person(attempts, people)
    rate = float(np.clip(above.sum() / below.sum(), 0, 1))
    return _exact_interval(rate, _variance(above, below), len(above), trials)


def difference_interval(gains: ArrayLike, attempts: ArrayLike, people: ArrayLike) -> Interval:
    """The difference Σ gains / Σ attempts between two methods' rates on the same probes, with its interval.

    It is Student's interval over people, with one imagined person on whom the methods differ by a quarter, so
    that a sample in which they happen to agree is no proof. The end that lies away from 0 reaches as far as
    that of a rate, since a small sample tends to miss the few people on whom a method gains most.

    Parameters
    ----------
    gains, attempts, people : arrays (rows,)
        `gains` are one method's hits less the other's. The first two may be weighted.
    """
    above, below = _by_person(gains, people), _by_person(attempts, people)
    difference, count = float(above.sum() / below.sum()), len(above)
    if count < 2:
        return Interval(difference, np.nan, np.nan)
    variance = _variance(above, below)
    reach = -stdtrit(count - 1, _TAIL) * np.sqrt(variance + (0.25 / count) ** 2)
    # The rate is what the leader gains. Net of its losses it could be near 0, and stand for hardly any trials.
    gained = min(max(above.clip(min=0).sum(), -above.clip(max=0).sum()) / below.sum(), 1)
    far = min(abs(difference) + max(reach, _exact_interval(gained, variance, count).high - gained), 1)
    low = -far if difference <= 0 else difference - reach
    return Interval(difference, float(low), float(far if difference >= 0 else difference + reach))


def resampled_interval(numerators: ArrayLike, denominators: ArrayLike, people: ArrayLike) -> Interval:
    """Any ratio Σ numerators / Σ denominators, with percentiles from 2,000 resamples of people.

    The percentiles are widened as Student's t widens the normal, since plain ones are too narrow for few people.

    Parameters
    ----------
    numerators, denominators, people : arrays (rows,)
    """
    above, below = _by_person(numerators, people), _by_person(denominators, people)
    count, weights = len(above), _resample(len(above))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio, resampled = float(above.sum() / below.sum()), (weights @ above) / (weights @ below)
    resampled = resampled[~np.isnan(resampled)]
    if count < 2 or not len(resampled):
        return Interval(ratio, np.nan, np.nan)
    tail = ndtr(np.sqrt(count / (count - 1)) * stdtrit(count - 1, _TAIL))
    low, high = np.quantile(resampled, [tail, 1 - tail], method="nearest")
    return Interval(ratio, float(min(low, ratio)), float(max(high, ratio)))


def paired_test(differences: ArrayLike, people: ArrayLike) -> float:
    """The two-sided p-value of the hypothesis that two methods do equally well on the same probes.

    It is a t-test on each person's total. With m people whose total is not 0, it is at least 2^(1 − m),
    the chance that they all lean one way.

    Parameters
    ----------
    differences, people : arrays (rows,)
    """
    totals = _by_person(differences, people)
    leaning = np.count_nonzero(np.abs(totals) > 1e-9 * np.abs(np.asarray(differences, float)).max())
    if leaning < 2:
        return 1.0
    with np.errstate(divide="ignore"):
        t = abs(totals.mean()) / totals.std(ddof=1) * np.sqrt(len(totals))
    return float(max(2 * stdtr(len(totals) - 1, -t), 2.0 ** (1 - leaning)))


def holm(p_values: ArrayLike) -> Floats:
    """P-values (tests,) corrected for multiple comparisons by Holm's step-down rule."""
    p_values = np.asarray(p_values, dtype=float)
    order = np.argsort(p_values)
    corrected = np.empty_like(p_values)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)


def tally_errors(scores: ArrayLike, classes: ArrayLike, probe_people: ArrayLike) -> ErrorTally:
    """Count one split's verification errors by person, for `eer_interval`.

    Parameters
    ----------
    scores : array (probes, people)
    classes : array (people,)
        The person of each column.
    probe_people : array (probes,)
    """
    scores, truth = checked(scores, true_columns(classes, probe_people))
    curve = roc(scores, truth)
    # Keep every corner of the curve near the EER, and ever fewer away from it.
    middle, last = np.argmax(curve.frr >= curve.far), len(curve.thresholds) - 1
    offsets = np.concatenate([np.arange(16), np.geomspace(16, max(last, 16), 20).round()]).astype(int)
    thresholds = curve.thresholds[np.unique(np.clip([middle - offsets, middle + offsets], 0, last))]
    people, codes = np.unique(np.concatenate([classes, probe_people]), return_inverse=True)
    targets, probes = np.split(codes, [scores.shape[1]])

    def accepted(person: NDArray[np.intp], rows: Floats) -> NDArray[np.int32]:
        """How many of each person's scores reach each threshold. Sorting beats placing every score."""
        counts, order = np.zeros((len(people), len(thresholds)), np.int32), np.argsort(person)
        for code, (start, end) in enumerate(pairwise(np.searchsorted(person[order], range(len(people) + 1)))):
            own = rows[order[start:end]].ravel()
            own.sort()
            counts[code] = len(own) - own.searchsorted(thresholds)
        return counts

    known = np.flatnonzero(truth >= 0)
    genuine = accepted(probes[known], scores[known, truth[known]])
    as_probe, as_target = accepted(probes, scores), accepted(targets, scores.T)
    errors = genuine[:, :1] - genuine, as_probe - genuine, as_target - genuine
    return ErrorTally(curve.eer, curve.frr_at(FAR_GRID), people, *errors)


def eer_interval(tallies: Sequence[ErrorTally]) -> Interval:
    """The mean equal error rate of some splits, with an interval like that of `rate_interval`.

    The variance comes from resampling people, each both as a probe and as a target of impostors.

    Parameters
    ----------
    tallies : list of ErrorTally
        One for each split, from `tally_errors`.
    """
    resampled, people = _resampled_eer(tallies)
    trials = sum(int(tally.rejected[:, -1].sum()) for tally in tallies)
    variance = np.nanvar(resampled) * people / max(people - 1, 1)
    return _exact_interval(float(np.mean([tally.eer for tally in tallies])), variance, people, 2 * trials)


def eer_difference_interval(tallies: Sequence[ErrorTally], rivals: Sequence[ErrorTally]) -> Interval:
    """One method's mean equal error rate less another's on the same splits, with its interval.

    Both methods get the same resamples of people. As in `difference_interval`, the variance includes one
    imagined person on whom they differ by a quarter.

    Parameters
    ----------
    tallies, rivals : list of ErrorTally
        For each method, one for each split, from `tally_errors`.
    """
    if [tally.people.tolist() for tally in tallies] != [rival.people.tolist() for rival in rivals]:
        raise ValueError("Two equal error rates can be paired only on the same splits of the same people.")
    (ours, people), (theirs, _) = _resampled_eer(tallies), _resampled_eer(rivals)
    difference = float(np.mean([tally.eer - rival.eer for tally, rival in zip(tallies, rivals, strict=True)]))
    variance = np.nanvar(ours - theirs) * people / (people - 1) + (0.25 / people) ** 2
    reach = float(-stdtrit(people - 1, _TAIL) * np.sqrt(variance))
    return Interval(difference, difference - reach, difference + reach)


def _resampled_eer(tallies: Sequence[ErrorTally]) -> tuple[Floats, int]:
    everyone = np.unique(np.concatenate([tally.people for tally in tallies]))
    resamples, rates = _resample(len(everyone)), []
    for tally in tallies:
        weights = resamples[:, np.searchsorted(everyone, tally.people)]
        rejected, as_probe, as_target = (weights @ counts for counts in tally[-3:])
        overall = tally.accepted_as_probe.sum(axis=0) / tally.accepted_as_probe[:, 0].sum()
        with np.errstate(divide="ignore", invalid="ignore"):
            # Each of the two roles moves the FAR by a factor. That is exact to first order, and needs no
            # people x people table for each threshold.
            far = as_probe / as_probe[:, :1] * as_target / as_target[:, :1] / np.maximum(overall, 1e-300)
            rates.append(crossing(np.minimum(far, 1), rejected / rejected[:, -1:]))
    return np.mean(rates, axis=0), len(everyone)


def _by_person(values: ArrayLike, people: ArrayLike) -> Floats:
    values, people = np.asarray(values, dtype=float), np.asarray(people)
    if values.ndim != 1 or values.shape != people.shape or not len(values):
        raise ValueError(f"Expected one person for each value, got shapes {people.shape} and {values.shape}.")
    if not np.isfinite(values).all():
        raise ValueError("The values hold NaN or infinity. Leave out the splits that failed.")
    return np.bincount(np.unique(people, return_inverse=True)[1], weights=values).astype(float)


@lru_cache(maxsize=2)
def _resample(people: int) -> Floats:
    """How often each person is drawn, (resamples, people). Fixed, so that results repeat and pair up."""
    draws = np.random.default_rng(0).integers(people, size=(RESAMPLES, people))
    cells = draws + people * np.arange(RESAMPLES)[:, None]
    return np.bincount(cells.ravel(), minlength=draws.size).reshape(draws.shape).astype(float)


def _variance(above: Floats, below: Floats) -> float:
    """The variance of Σ above / Σ below, from each person's totals."""
    residues = above - below * above.sum() / below.sum()
    return float(np.square(residues).sum() / below.sum() ** 2 * len(above) / max(len(above) - 1, 1))


def _exact_interval(rate: float, variance: float, people: int, trials: float = 1e9) -> Interval:
    """Clopper and Pearson's interval, on as many trials as would give `rate` this `variance`."""
    if people < 2:
        return Interval(rate, np.nan, np.nan)

    def end(rate: float) -> float:
        """The upper end. The lower one is that of the opposite rate."""
        imagined = max(0.5 - rate, 0) / (people + 1)  # How far the imagined person would raise the rate.
        raised, spread = rate + imagined, variance + imagined**2
        count = min(raised * (1 - raised) / spread, trials) if spread > 1e-20 else trials
        count *= (ndtri(_TAIL) / stdtrit(people - 1, _TAIL)) ** 2
        return float(betaincinv(rate * count + 1, (1 - rate) * count, 1 - _TAIL)) if rate < 1 else 1.0

    return Interval(rate, 1 - end(1 - rate), end(rate))
