"""APCA's s_{j,k}: feature vectors by person j and condition k, on a grid that may have gaps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from odvlab.linalg import Floats, numerical_rank
from odvlab.methods.discriminant import person_labels, person_means, within_person_deviations

Codes = NDArray[np.intp]


@dataclass(frozen=True)
class Samples:
    """The paper's s_{j,k}: feature vectors, each with its person j and condition k.

    Attributes
    ----------
    features : ndarray of shape (n, m)
    people : ndarray of int, of shape (n,)
    conditions : ndarray of int, of shape (n,)
        0 is the reference condition, and -1 is unknown.
    """

    features: Floats
    people: Codes
    conditions: Codes

    def of(self, people: Codes) -> "Samples":
        """The images of some people."""
        chosen = np.isin(self.people, people)
        return Samples(self.features[chosen], self.people[chosen], self.conditions[chosen])

    def leading(self, count: int) -> "Samples":
        """The first `count` features."""
        return replace(self, features=self.features[:, :count])

    @cached_property
    def owners(self) -> Codes:
        """`people`, renumbered from 0 without gaps."""
        return person_labels(self.people)

    @cached_property
    def references(self) -> Codes:
        """The row of each person's s_{j,0}."""
        return reference_images(self.people, self.conditions)

    @cached_property
    def probes(self) -> Codes:
        """All other rows."""
        return np.setdiff1d(np.arange(len(self.people)), self.references)

    @cached_property
    def within(self) -> Floats:
        """s_{j,k} − μ_j, (n, m)."""
        return within_person_deviations(self.features, self.people)

    @cached_property
    def between(self) -> Floats:
        """s_{j,k} − ϖ_k, (n, m).

        Where k is unknown, or nobody else has it, μ_j − mean(μ) stands in. The two are equal whenever
        the effects of person and condition add up.
        """
        means = person_means(self.features, self.owners)
        deviations = (means - means.mean(axis=0))[self.owners]
        cells = np.unique(np.column_stack([self.conditions, self.owners]), axis=0)
        labels, people_in = np.unique(cells[:, 0], return_counts=True)
        if (known := np.isin(self.conditions, labels[(labels >= 0) & (people_in > 1)])).any():
            deviations[known] = within_person_deviations(self.features[known], self.conditions[known])
        return deviations

    @cached_property
    def covariance(self) -> Floats:
        """The pooled within-person covariance, (m, m)."""
        return self.within.T @ self.within / len(self.probes)

    def varying(self, variances: Floats) -> int:
        """How many of some within-person `variances` are more than rounding errors of the features."""
        total = self.features.var(axis=0).sum()
        return numerical_rank(np.append(variances, total), len(self.features)) - 1


def training_samples(
    rows: Floats, people: NDArray[Any], condition: ArrayLike | None, reference: Any
) -> tuple[Samples, Any]:
    """Label the training images, and sort them so that the order in which they came decides nothing.

    A person's most typical image, the nearest to their mean, comes first. It is therefore their reference
    image wherever the conditions leave a choice.

    Parameters
    ----------
    rows : ndarray of shape (n, d)
    people : ndarray of shape (n,)
    condition : array-like of shape (n,), or None
        Any labels. None, NaN and "" mark gaps.
    reference : label or None
        The reference condition. By default the one that most people have, and of several the most typical.

    Returns
    -------
    samples : Samples
        With the people numbered from 0, in the sorted order of their names.
    reference : label or None
        The reference condition in use.
    """
    require_variation(people, "The training set")
    labels, people = _condition_labels(condition, people), person_labels(people)
    # Two images are always equally far from their mean. A fixed mix of their pixels settles such ties.
    fingerprints = (rows * np.random.default_rng(0).random(rows.shape[1])).sum(axis=1)
    order = np.lexsort((labels.astype(str), fingerprints, people))
    distances = np.linalg.norm(within_person_deviations(rows[order], people[order]), axis=1)
    distances /= distances.max() or 1
    typical_first = np.lexsort((distances.round(9), people[order]))
    order, distances = order[typical_first], distances[typical_first]
    conditions, reference = condition_codes(labels[order], reference, people[order], distances)
    return Samples(rows[order], people[order], conditions), reference


def require_variation(people: NDArray[Any], role: str) -> None:
    """Refuse `people` (n,) from whom ITV and OPT cannot be computed. `role` names them in the error."""
    if (count := np.count_nonzero(np.unique(people, return_counts=True)[1] > 1)) < 2:
        raise ValueError(
            f"{role} has {count} class(es) with more than 1 sample, but APCA learns how faces vary from at "
            "least 2 people with several images each. Fit on such people, and enrol others with set_gallery."
        )


def condition_codes(
    condition: ArrayLike | None, reference: Any, people: NDArray[Any], distances: Floats | None = None
) -> tuple[Codes, Any]:
    """Number the conditions from the reference.

    Parameters
    ----------
    condition : array-like of shape (n,), or None
        Any labels. None, NaN and "" mark gaps.
    reference : label or None
        By default the condition that most people have. Of several, it is the one with the least mean of
        `distances`, and then the first to appear.
    people : ndarray of shape (n,)
    distances : ndarray of shape (n,), optional
        How far each image lies from its person's mean, from 0 to 1.

    Returns
    -------
    codes : ndarray of int, of shape (n,)
        0 is the reference, and -1 is unknown.
    reference : label or None
        None if there are no labels.

    Examples
    --------
    >>> condition_codes(["smile", "neutral", None, "neutral"], None, np.array([1, 1, 2, 2]))
    (array([ 1,  0, -1,  0]), 'neutral')
    """
    codes, distinct = pd.factorize(_condition_labels(condition, people))
    names = pd.Index(distinct).infer_objects().tolist()
    if reference is not None and reference not in names:
        raise ValueError(
            f"No training image has the reference condition {reference!r}; the conditions are "
            f"{sorted(names, key=str)[:20]}. Pass condition= to fit and name one of them, or leave reference=None."
        )
    if not names:
        return codes, None

    def preference(code: int) -> tuple[int, float]:
        chosen = codes == code
        return -len(np.unique(people[chosen])), 0 if distances is None else distances[chosen].mean().round(9)

    first = min(range(len(names)), key=preference) if reference is None else names.index(reference)
    return np.where(codes < 0, -1, (codes - first) % len(names)), names[first]


def _condition_labels(condition: ArrayLike | None, people: NDArray[Any]) -> NDArray[np.object_]:
    """One label for each image, with None in every gap."""
    labels = np.full(len(people), None) if condition is None else np.asarray(condition, dtype=object)
    if labels.shape != people.shape:
        raise ValueError(
            f"Got {len(people)} images but conditions of shape {labels.shape}: "
            "give one for each image, with None where it is unknown."
        )
    return np.array([None if pd.isna(label) or label == "" else label for label in labels], dtype=object)


def reference_images(people: NDArray[Any], conditions: Codes) -> Codes:
    """Find each person's first image in the reference condition, or else their first of all.

    Parameters
    ----------
    people : ndarray of shape (n,)
    conditions : ndarray of int, of shape (n,)
        As `condition_codes` gives them.

    Returns
    -------
    ndarray of int, of shape (people,)
        Row numbers, in the sorted order of the people.
    """
    order = np.argsort(conditions != 0, kind="stable")
    return order[np.unique(people[order], return_index=True)[1]]


def deal_people(people: Codes, count: int, random: np.random.Generator) -> list[Codes]:
    """Deal the people at random into `count` sets that share out those with several images evenly.

    ITV and OPT need two such people in a set, so sets overlap if there are fewer than 2 · `count`.

    Parameters
    ----------
    people : ndarray of int, of shape (n,)
        The person in each image, in any order.
    count : int
    random : numpy.random.Generator

    Returns
    -------
    list of ndarray
        The people in each set.
    """
    names, images = np.unique(people, return_counts=True)
    several, single = random.permutation(names[images > 1]), random.permutation(names[images == 1])
    several = np.resize(several, max(len(several), 2 * count))
    hands = zip(np.array_split(several, count), np.array_split(single, count), strict=True)
    return [np.concatenate(hand) for hand in hands]
