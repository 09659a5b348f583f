"""WarpedODV, our own method: within-class whitening and a ridge nearest subspace, on local gradients."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from odvlab.linalg import Floats, unit_rows
from odvlab.methods.base import Recognizer
from odvlab.methods.discriminant import person_labels, person_means
from odvlab.methods.gradients.features import LocalGradients
from odvlab.methods.gradients.subspaces import learn_warp, person_directions, similarity, standardised
from odvlab.methods.settings import own_and_rival


class Reliability(NamedTuple):
    """For each enrolled person (people,): their gallery's mean similarity to them, and to the closest other."""

    own: Floats
    rival: Floats


class WarpedODV(Recognizer):
    """Match each part of a face against each person's subspace, and let the parts that match best decide.

    Images (n, h, w) become the parts of `LocalGradients`. Rows (n, d) count as features computed elsewhere,
    and form a single part. `fit` learns the alignment, a warp for each part and the cohort, and freezes them.
    So `enroll` and `remove` are not a refit, and they never change another person's scores.

    A warped part z has the similarity s = (1 − w) · cos(z, a person's mean) + w · ‖z within their span‖, which
    shrinks if z is unlike any training face. The parts are pooled as log(mean exp(sharpness · s)) / sharpness.
    The score is that, in standard deviations above the probe's similarities to the training people, the cohort.

    Args:
        levels, align, unshaded: As for `LocalGradients`.
        mirror: Whether each gallery image also counts mirrored.
        shrinkage: Added to the within-person covariance before whitening, in units of its mean eigenvalue.
            Infinity leaves the space unwarped.
        n_vectors: The most directions kept of a person's span, for each part.
        subspace_weight: w, from 0 to 1.
        sharpness: At 0 the parts are averaged. The larger it is, the more the best parts decide.

    Attributes:
        features_: The fitted `LocalGradients`, or None for rows.
        warps_: A warp for each part.
        cohort_: The training people's directions, (1 + k, people, d) for each part.
        directions_: The enrolled people's, or None until the gallery first changes.
    """

    _parameter_constraints: ClassVar = {
        **LocalGradients._parameter_constraints,
        "mirror": ["boolean"],
        "shrinkage": [Interval(Real, 1e-6, np.inf, closed="both")],
        "n_vectors": [Interval(Integral, 1, None, closed="left")],
        "subspace_weight": [Interval(Real, 0, 1, closed="both")],
        "sharpness": [Interval(Real, 0, 500, closed="both")],
    }
    _keeps = "features"

    def __init__(
        self,
        levels: Sequence[int] = (1, 2, 3),
        align: bool = True,
        unshaded: bool = True,
        mirror: bool = True,
        shrinkage: float = 0.15,
        n_vectors: int = 24,
        subspace_weight: float = 0.5,
        sharpness: float = 6.0,
    ) -> None:
        self.levels = levels
        self.align = align
        self.unshaded = unshaded
        self.mirror = mirror
        self.shrinkage = shrinkage
        self.n_vectors = n_vectors
        self.subspace_weight = subspace_weight
        self.sharpness = sharpness

    def similarities(self, X: ArrayLike) -> Floats:
        """The pooled similarities (probes, people), below 1, before the cohort turns them into scores."""
        return self._in_batches(X, lambda rows: self._pooled(self._encode(rows), self._enrolled))

    def trust_maps(self, X: ArrayLike) -> Floats:
        """How much each region counted towards each probe's best match, (probes, 64, 64), with a mean of 1.

        A part's weight is the derivative of the pooled similarity by the part's own. A pixel gets the mean
        weight of the parts that cover it.
        """
        check_is_fitted(self)
        if self.features_ is None:
            raise ValueError("Trust maps need a model fitted on images (n, height, width), not on rows.")
        weights = self._in_batches(X, lambda rows: self._best_match_weights(self._encode(rows)))
        areas = self.features_.part_areas()
        maps = np.tensordot(weights, areas, axes=1) / areas.sum(axis=0)
        return maps / maps.mean(axis=(1, 2), keepdims=True)

    def reliability(self) -> Reliability:
        """How well each person's subspace holds their gallery, and how near others come. It needs no probes.

        With one person enrolled there is no rival, and `rival` is −∞.
        """
        check_is_fitted(self)
        labels = person_labels(self.gallery_people_)
        pairs = np.column_stack(own_and_rival(self._pooled(self.gallery_, self._enrolled), labels))
        return Reliability(*person_means(pairs, labels).T)

    @property
    def _enrolled(self) -> list[Floats]:
        return self.directions_ or self.cohort_

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        self.features_ = None
        if len(self.image_shape_) == 2:
            transformer = LocalGradients(self.levels, self.align, self.unshaded)
            self.features_ = transformer.fit(rows.reshape(-1, *self.image_shape_))
        features, labels = self._encode(rows), person_labels(people)
        self.warps_ = [learn_warp(part, labels, self.shrinkage) for part in self._gallery_parts(features)]
        self.cohort_: list[Floats] = []
        return features

    def _encode(self, rows: Floats) -> Floats:
        return unit_rows(rows) if self.features_ is None else self.features_._features(rows)

    def _index(self) -> None:
        people = self._person_slices()
        directions = [
            person_directions(warp.apply(part), people, self.n_vectors)
            for warp, part in zip(self.warps_, self._gallery_parts(self.gallery_), strict=True)
        ]
        self.directions_ = directions if self.cohort_ else None
        self.cohort_ = self.cohort_ or directions

    def _score(self, features: Floats) -> Floats:
        cohort = self._pooled(features, self.cohort_)
        return standardised(self._pooled(features, self.directions_) if self.directions_ else cohort, cohort)

    def _pooled(self, features: Floats, directions: list[Floats]) -> Floats:
        parts = self._part_similarities(features, directions)
        if self.sharpness == 0:
            return np.divide(sum(parts), len(directions))
        return np.log(sum(np.exp(self.sharpness * part) for part in parts) / len(directions)) / self.sharpness

    def _best_match_weights(self, features: Floats) -> Floats:
        best = np.arange(len(features)), self._pooled(features, self._enrolled).argmax(axis=1)
        parts = self._part_similarities(features, self._enrolled)
        return np.exp(self.sharpness * np.column_stack([part[best] for part in parts]))

    def _part_similarities(self, features: Floats, directions: list[Floats]) -> Iterator[Floats]:
        for warp, part, own in zip(self.warps_, self._parts(features), directions, strict=True):
            warped = warp.apply(part)
            familiarity = warp.familiarity(warped).astype(np.float64)
            yield familiarity[:, None] * similarity(warped, own, self.subspace_weight)

    def _parts(self, features: Floats, mirrored: bool = False) -> Iterator[Floats]:
        return iter([features]) if self.features_ is None else self.features_.parts(features, mirrored)

    def _gallery_parts(self, features: Floats) -> Iterator[Floats]:
        """(n, copies, d) for each part: every image, and its mirror image."""
        sides = (False, True) if self.mirror and self.features_ is not None else (False,)
        for copies in zip(*(self._parts(features, mirrored) for mirrored in sides), strict=True):
            yield np.stack(copies, axis=1)

    def _ignores_scale(self) -> bool:
        return True
