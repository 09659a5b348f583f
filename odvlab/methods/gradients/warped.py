"""WarpedODV, our own method: within-class whitening and a ridge nearest subspace, on local gradients."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from odvlab.linalg import Floats, unit_rows
from odvlab.machine import map_threads
from odvlab.methods.base import Recognizer
from odvlab.methods.discriminant import person_labels, person_means
from odvlab.methods.gradients.features import LocalGradients, Part
from odvlab.methods.gradients.subspaces import Subspaces, Warp, learn_warp, person_directions, standardised
from odvlab.methods.settings import own_and_rival
from odvlab.pixels import flattened_shape, neighbour_correlations

# Rows this long, whose neighbouring numbers are this alike, could be pictures of a shape that is hard to see.
_SHORTEST_PICTURE = 25
_ALIKE_AS_PIXELS = 0.35


class Reliability(NamedTuple):
    """How distinct each enrolled person is.

    Attributes
    ----------
    own, rival : ndarray of shape (people,)
        The mean similarity of a person's gallery images to that person, and to the closest other.
    """

    own: Floats
    rival: Floats


class WarpedODV(Recognizer):
    """Within-class whitening with a ridge nearest subspace, on the gradient features of each part of a face.

    It is inspired by the two papers, ODV's subspace for each person and APCA's warp, but it computes no ODV and
    has no ITV. `fit` learns an alignment, a whitening (the warp) for each part, and the cohort, which is the
    training people. `enroll` changes none of them.

    A warped part z has the similarity s = (1 − w) · cos(z, a person's mean) + w · ‖z within their span‖, which
    shrinks if z is unlike any training face. The parts are pooled as log(mean exp(sharpness · s)) / sharpness.
    The score is that, in standard deviations above the probe's similarities to the cohort.

    Pictures must come as (n, h, w). Rows (n, d) count as features computed elsewhere, and form a single part.

    Parameters
    ----------
    levels : sequence of int from 1 to 6, default=(1, 2, 3)
        Level l divides the face into l x l parts.
    align : bool, default=True
        Whether to align the pictures.
    unshaded : bool, default=True
        Whether to add the parts of a second view, which is not aligned and has lost its shading.
    mirror : bool, default=True
        Whether each gallery picture also counts mirrored.
    shrinkage : float, default=0.15
        Added to the within-person covariance before whitening, in units of its mean eigenvalue. Infinity
        leaves the space unwarped.
    n_vectors : int, default=24
        The most directions kept of a person's span, for each part.
    subspace_weight : float, default=0.5
        w, from 0 to 1.
    sharpness : float, default=6.0
        At 0 the parts are averaged. The larger it is, the more the best parts decide.
    precomputed : bool, default=False
        True says that the rows are features. Otherwise rows that could be flattened pictures are refused.

    Attributes
    ----------
    features_ : LocalGradients or None
        The fitted feature step, or None for rows.
    warps_ : list of Warp
        The whitening of each part.
    cohort_ : list of Subspaces
        The training people's, for each part.
    directions_ : list of Subspaces, or None
        The enrolled people's, or None while the gallery is the training set.

    References
    ----------
    Hatch, Kajarekar and Stolcke, "Within-class covariance normalization for SVM-based speaker recognition",
    International Conference on Spoken Language Processing, 2006.

    Naseem, Togneri and Bennamoun, "Linear regression for face recognition", IEEE Transactions on Pattern
    Analysis and Machine Intelligence, 2010.

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").select(list(range(100)))
    >>> model = odvlab.WarpedODV().fit(faces.images[::2], faces.people[::2])
    >>> model.score(faces.images[1::2], faces.people[1::2]) > 0.95
    True
    """

    _parameter_constraints: ClassVar = {
        **LocalGradients._parameter_constraints,
        "mirror": ["boolean"],
        "precomputed": ["boolean"],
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
        precomputed: bool = False,
    ) -> None:
        self.levels = levels
        self.align = align
        self.unshaded = unshaded
        self.mirror = mirror
        self.shrinkage = shrinkage
        self.n_vectors = n_vectors
        self.subspace_weight = subspace_weight
        self.sharpness = sharpness
        self.precomputed = precomputed

    def similarities(self, X: ArrayLike) -> Floats:
        """Give the pooled similarities, before the cohort turns them into scores.

        Parameters
        ----------
        X : array-like of shape (probes, h, w) or (probes, d)
            The probes, shaped as in `fit`.

        Returns
        -------
        ndarray of shape (probes, people)
            Numbers below 1, with the people in the order of `classes_`.
        """
        return self._in_batches(X, lambda rows: self._pooled(self._encode(rows), self._enrolled))

    def trust_maps(self, X: ArrayLike) -> Floats:
        """Show how much each region counted towards each probe's best match.

        A part's weight is the derivative of the pooled similarity by the part's own. A pixel gets the mean
        weight of the parts that cover it.

        Parameters
        ----------
        X : array-like of shape (probes, h, w)
            The probes, shaped as in `fit`.

        Returns
        -------
        ndarray of shape (probes, 64, 64)
            Weights with a mean of 1 in each map.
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

        Returns
        -------
        Reliability
            The arrays `own` and `rival`, (people,). With one person enrolled, `rival` is −∞.
        """
        check_is_fitted(self)
        labels = person_labels(self.gallery_people_)
        pairs = np.column_stack(own_and_rival(self._pooled(self.gallery_, self._enrolled), labels))
        return Reliability(*person_means(pairs, labels).T)

    @property
    def _enrolled(self) -> list[Subspaces]:
        return self.directions_ or self.cohort_

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        self.features_ = None
        if len(self.image_shape_) == 2:
            if self.precomputed:
                raise ValueError("precomputed=True takes rows of features (n, d), but these are pictures.")
            transformer = LocalGradients(self.levels, self.align, self.unshaded)
            self.features_ = transformer.fit(rows.reshape(-1, *self.image_shape_))
        elif not self.precomputed:
            _require_features(rows)
        else:
            self.training_peak_, self.training_marks_ = None, []
        self.cohort_: list[Subspaces] = []  # It is learned from the features, in `_index`.
        return self._encode(rows)

    def _as_images(self, X: ArrayLike) -> NDArray[Any]:
        images = super()._as_images(X)
        if self.features_ is None and images.ndim == 3:
            raise ValueError(
                f"This model was fitted on rows of features, but these are pictures of shape {images.shape}. "
                "Compute the same features for them, or fit on pictures (n, height, width)."
            )
        return images

    def _encode(self, rows: Floats) -> Floats:
        return unit_rows(rows) if self.features_ is None else self.features_._features(rows)

    def _relearn(self) -> None:
        """Learn the warps and the cohort. The alignment is an average that holds nobody's picture, and stays."""
        if len(self.training_) == 0:
            raise ValueError("That would remove every training image. Fit a new model on other people.")
        labels = person_labels(self.training_people_)
        self.warps_ = map_threads(
            lambda part: learn_warp(self._copies(self.training_, part), labels, self.shrinkage), self._parts
        )
        self.cohort_ = self._directions(self.training_, labels)

    def _index(self) -> None:
        if not self.cohort_:
            self._relearn()
        people = self.gallery_people_
        is_cohort = self.gallery_ is self.training_ and np.array_equal(people, self.training_people_)
        self.directions_ = None if is_cohort else self._directions(self.gallery_, person_labels(people))

    def _directions(self, features: Floats, labels: NDArray[np.intp]) -> list[Subspaces]:
        def of_part(part: Part | None, warp: Warp) -> Subspaces:
            warped = warp.apply(self._copies(features, part))
            return Subspaces.of(person_directions(warped, labels, self.n_vectors))

        return map_threads(lambda pair: of_part(*pair), zip(self._parts, self.warps_, strict=True))

    def _score(self, features: Floats) -> Floats:
        cohort = self._pooled(features, self.cohort_)
        return standardised(self._pooled(features, self.directions_) if self.directions_ else cohort, cohort)

    def _pooled(self, features: Floats, directions: list[Subspaces]) -> Floats:
        parts = self._part_similarities(features, directions)
        if self.sharpness == 0:
            return np.divide(sum(parts), len(directions))
        return np.log(sum(np.exp(self.sharpness * part) for part in parts) / len(directions)) / self.sharpness

    def _best_match_weights(self, features: Floats) -> Floats:
        best = np.arange(len(features)), self._pooled(features, self._enrolled).argmax(axis=1)
        parts = self._part_similarities(features, self._enrolled)
        return np.exp(self.sharpness * np.column_stack([part[best] for part in parts]))

    def _part_similarities(self, features: Floats, directions: list[Subspaces]) -> Iterator[Floats]:
        for warp, part, own in zip(self.warps_, self._parts, directions, strict=True):
            warped = warp.apply(part.of(features) if part else features)
            familiarity = warp.familiarity(warped).astype(np.float64)
            yield familiarity[:, None] * own.similarity(warped, self.subspace_weight)

    @property
    def _parts(self) -> Sequence[Part | None]:
        """None stands for whole rows of features."""
        return [None] if self.features_ is None else self.features_._parts

    def _copies(self, features: Floats, part: Part | None) -> Floats:
        """(n, copies, d): one part of every image, and of its mirror image."""
        if part is None:
            return features[:, None]
        sides = (False, True) if self.mirror else (False,)
        return np.stack([part.of(features, mirrored) for mirrored in sides], axis=1)

    def _ignores_scale(self) -> bool:
        return True

    # As a part of MatchedPatches.

    def _for_scoring(self, gallery: tuple[Floats, NDArray[Any]] | None) -> Self:
        """A copy with this gallery or none, and without the features of any picture, which would outlive `remove`."""
        model = copy(self)
        model.directions_ = None if gallery is None else model.set_gallery(*gallery).directions_
        model.gallery_ = model.training_ = np.empty((0, 0))
        return model

    def _cohort_then_enrolled(self, pictures: Floats) -> Floats:
        """The similarities (probes, cohort + enrolled) of such a copy."""
        features = self._encode(pictures)
        return np.hstack([self._pooled(features, each) for each in (self.cohort_, self.directions_) if each])


def _require_features(rows: Floats) -> None:
    """Refuse rows that are, or could be, flattened pictures: as features they would be matched far worse."""
    otherwise = "If they really are features, say so with WarpedODV(precomputed=True)."
    if shape := flattened_shape(rows):
        raise ValueError(
            f"These rows look like flattened pictures of shape {shape}. WarpedODV needs their shape: pass "
            f"X.reshape(-1, {shape[0]}, {shape[1]}). {otherwise}"
        )
    # Neighbouring cells of a histogram are alike too, but such descriptors come at unit length.
    is_descriptor = np.allclose(np.linalg.norm(rows, axis=1), 1, atol=1e-4)
    could_be_pixels = (
        rows.shape[1] >= _SHORTEST_PICTURE and neighbour_correlations(rows)[1] >= _ALIKE_AS_PIXELS
    )
    if could_be_pixels and not is_descriptor:
        raise ValueError(
            "These rows could be flattened pictures, since neighbouring numbers are alike. If so, WarpedODV "
            f"needs their shape: pass grey pictures as (n, height, width). {otherwise}"
        )
