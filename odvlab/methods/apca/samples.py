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
    """Features (n, m), with a number for each image's person (n,) and condition (n,).

    Condition 0 is the reference, and -1 is unknown.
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


def condition_codes(condition: ArrayLike | None, reference: Any, people: NDArray[Any]) -> tuple[Codes, Any]:
    """`Samples.conditions` for any labels, and the reference's label (None if there are no labels).

    Left open, the reference is the condition that most people have, and of several the first to appear.
    """
    labels = np.full(len(people), None) if condition is None else np.asarray(condition, dtype=object)
    if labels.shape != people.shape:
        raise ValueError(
            f"Got {len(people)} images but conditions of shape {labels.shape}: "
            "give one for each image, with None where it is unknown."
        )
    codes, distinct = pd.factorize(pd.Series(labels).mask(lambda label: label.isin([""])))
    names = distinct.infer_objects().tolist()
    if reference is not None and reference not in names:
        raise ValueError(
            f"No training image has the reference condition {reference!r}; the conditions are {names[:20]}. "
            "Pass condition= to fit and name one of them, or leave reference=None."
        )
    if not names:
        return codes, None
    people_in = [len(np.unique(people[codes == code])) for code in range(len(names))]
    first = int(np.argmax(people_in)) if reference is None else names.index(reference)
    return np.where(codes < 0, -1, (codes - first) % len(names)), names[first]


def reference_images(people: NDArray[Any], conditions: Codes) -> Codes:
    """For each person in sorted order, their first image in the reference condition, or else their first."""
    order = np.argsort(conditions != 0, kind="stable")
    return order[np.unique(people[order], return_index=True)[1]]


def deal_people(people: Codes, count: int, random: np.random.Generator) -> list[Codes]:
    """Deal the people at random into `count` sets that share out those with several images evenly.

    ITV and OPT need two such people in a set, so sets overlap if there are fewer than 2 · `count`.
    """
    names, images = np.unique(people, return_counts=True)
    several, single = random.permutation(names[images > 1]), random.permutation(names[images == 1])
    several = np.resize(several, max(len(several), 2 * count))
    hands = zip(np.array_split(several, count), np.array_split(single, count), strict=True)
    return [np.concatenate(hand) for hand in hands]
