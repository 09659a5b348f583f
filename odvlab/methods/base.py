"""What every recogniser shares: the roles of training set, gallery and probes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from odvlab.linalg import Floats
from odvlab.machine import map_rows, require_memory
from odvlab.methods import pictures
from odvlab.methods.decisions import Decisions
from odvlab.methods.settings import SizeError
from odvlab.methods.validation import as_images, as_names, as_people, as_plain_labels, as_rows, is_among

_PROBES_PER_BATCH = 2048


class Recognizer(Decisions, ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier whose enrolled people can change after `fit`.

    Attributes
    ----------
    classes_ : ndarray of shape (c,)
        The enrolled people, sorted.
    gallery_ : ndarray of shape (n, f)
        Their images' features, grouped in the order of `classes_`.
    gallery_counts_ : ndarray of shape (c,)
        The number of images of each.
    gallery_images_ : ndarray of shape (n, d)
        The enrolled images themselves, where `remove` needs them for a refit.
    training_, training_people_ : ndarray
        What is kept of each training image that has not been removed, and who is in it, sorted by person.
    image_shape_ : tuple
        The shape of one training image, (h, w) or (d,).
    thresholds_ : Thresholds or None
        Set by `calibrate`, and cleared by every change to the gallery.
    preparation_ : dict or None
        The `FaceSet.preparation` of its faces, if it was saved with them and loaded. `fit` clears it.

    Notes
    -----
    A method lists its settings in `_parameter_constraints`, and fills in up to four steps. Each assigns
    attributes and never changes an array in place, so a failed call leaves the model as it was.

    - `_learn`: what `fit` takes from the training people.
    - `_encode`: images to features, with what was learned.
    - `_index`: what is derived from `gallery_`, again after each change to it.
    - `_score`: features to a score for each enrolled person.

    `remove` takes a person out of the gallery, `training_` and `training_people_`. If that changed the
    training set it calls `_relearn`, and then always `_index`. `_keeps` says what `training_` holds:

    - "images", the default: the training images, on which `remove` simply fits again.
    - "features": their features. This suits a method, such as ODV, whose `_encode` holds nobody's picture.
      It reads `training_` in `_index` or in `_relearn`.
    - "names": nothing, for a method that learns nothing of the training people.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {}
    gallery_images_: NDArray[Any]
    preparation_: dict[str, Any] | None = None
    _keeps = "images"
    # Whether an enrolled image's scale matters even where a probe's does not.
    _weighs_gallery_by_scale = False

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from images of some people, and enrol the same people.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, d)
            Grey pictures, or rows of pixels or of any other features.
        y : array-like of shape (n,)
            The person in each: all names, or all whole numbers.

        Returns
        -------
        self
        """
        return self._fit(X, y)

    def set_params(self, **params: Any) -> Self:
        """Change settings for the next `fit`. Some act on the scores at once, so the thresholds are cleared.

        Parameters
        ----------
        **params
            New values of the constructor's parameters.

        Returns
        -------
        self
        """
        if hasattr(self, "thresholds_"):
            self.thresholds_ = None
        return super().set_params(**params)

    def set_gallery(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Replace the enrolled people, and keep what `fit` learned.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, d)
            The new gallery, shaped as in `fit`.
        y : array-like of shape (n,), or one name
            The person in each image, or in all of them.

        Returns
        -------
        self
        """
        return self._store(*self._newcomers(X, y))

    def enroll(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Add images of new or already enrolled people to the gallery.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, d)
            The images to add, shaped as in `fit`.
        y : array-like of shape (n,), or one name
            The person in each image, or in all of them.

        Returns
        -------
        self
        """
        features, people, images = self._newcomers(X, y)
        everyone = self.gallery_people_.tolist() + people.tolist()
        if images is not None:
            images = np.vstack([self.gallery_images_, images])
        return self._store(np.vstack([self.gallery_, features]), as_people(everyone, len(everyone)), images)

    def remove(self, people: ArrayLike, images: ArrayLike | None = None) -> Self:
        """Take people out of the gallery and the training set, and leave no picture of them in the model.

        If `fit` learned from the removed images, the model learns again from the remaining ones, so other
        people's scores can change. A size that those no longer give, such as `n_components`, is lowered.

        Parameters
        ----------
        people : one name, or several
            People who are enrolled, or were trained on.
        images : array-like of int, optional
            Remove only these of each person's enrolled images, numbered from 0 in the order of enrolment.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        names = as_names(people)
        stays_enrolled = self._gallery_without(names, images)
        stays_trained = self._training_without(names if images is None else [], stays_enrolled)
        gallery, people = self.gallery_[stays_enrolled], self.gallery_people_[stays_enrolled]
        gallery_images = self.gallery_images_[stays_enrolled] if self._keeps == "images" else None
        with self._all_or_nothing():
            self._arrange(gallery, people, gallery_images)
            if not stays_trained.all():
                self._keep_training(stays_trained)
                self._relearn()
            self._index()
        return self

    def match_scores(self, X: ArrayLike) -> Floats:
        """Score each probe against each enrolled person. Higher is a better match.

        Parameters
        ----------
        X : array-like of shape (probes, h, w) or (probes, d)
            The probes, shaped as in `fit`.

        Returns
        -------
        ndarray of shape (probes, people)
            The columns are in the order of `classes_`.
        """
        return self._in_batches(X, lambda rows: self._score(self._encode(rows)))

    def decision_function(self, X: ArrayLike) -> Floats:
        """Score each probe against each enrolled person, in the shape that scikit-learn expects.

        Parameters
        ----------
        X : array-like of shape (probes, h, w) or (probes, d)
            The probes, shaped as in `fit`.

        Returns
        -------
        ndarray of shape (probes, people), or (probes,)
            The `match_scores`. With exactly two people enrolled, the second's score less the first's.
        """
        scores = self.match_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Name the enrolled person who matches each probe best.

        Parameters
        ----------
        X : array-like of shape (probes, h, w) or (probes, d)
            The probes, shaped as in `fit`.

        Returns
        -------
        ndarray of shape (probes,)
            A tie goes to the first in `classes_`.
        """
        best = self._in_batches(X, lambda rows: self._score(self._encode(rows)).argmax(axis=1))
        return self.classes_[best]

    @property
    def gallery_people_(self) -> NDArray[Any]:
        """The person in each row of `gallery_`, (n,)."""
        return np.repeat(self.classes_, self.gallery_counts_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    # The steps that a method fills in.

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        """Learn from the training images `rows` (n, d), and return their features."""
        return self._encode(rows)

    def _encode(self, rows: Floats) -> Floats:
        return rows

    def _index(self) -> None:
        pass

    def _score(self, features: Floats) -> Floats:
        raise NotImplementedError

    def _relearn(self) -> None:
        """Replace whatever was learned from images that `remove` has just taken out of `training_`."""
        if self._keeps != "images":
            return
        if len(self.training_) == 0:
            raise ValueError("That would remove every training image. Fit a new model on other people.")
        while True:
            try:
                self._learn(as_rows(self.training_), self.training_people_, **self.training_side_)
                break
            except SizeError as shortage:
                setattr(self, shortage.parameter, shortage.available)
            except ValueError as error:
                raise ValueError(f"Nothing was removed: the others are too few to refit. {error}") from error
        self.gallery_ = self._encode(as_rows(self.gallery_images_))

    def _ignores_scale(self) -> bool:
        """Whether multiplying a probe by a constant leaves its scores unchanged."""
        return False

    # Fitting and enrolling.

    def _fit(self, X: ArrayLike, y: ArrayLike | None, **side: Any) -> Self:
        """`side` holds further labels for `_learn`: each is None, or has one value for each image."""
        self._validate_params()
        images = as_images(X)
        people = as_people(y, len(images))
        count, pixels = len(images), images[0].size
        # Three copies of the images, and one eigenproblem.
        needed = 8 * (3 * count * pixels + 4 * min(count, pixels) ** 2)
        require_memory(needed, f"{type(self).__name__}.fit on {count:,} images of {pixels:,} pixels")
        rows = as_rows(images)
        with self._all_or_nothing():
            validate_data(self, X, skip_check_array=True, ensure_2d=False)
            self.image_shape_, self.n_features_in_ = images.shape[1:], pixels
            self.preparation_ = None
            self.training_peak_, self.training_marks_ = pictures.describe(rows, self.image_shape_)
            self._arrange(self._learn(rows, people, **side), people, self._images_to_keep(images))
            self._remember_training(people, side)
            self._index()
        return self

    def _remember_training(self, people: NDArray[Any], side: dict[str, Any]) -> None:
        """Just after `fit`, the gallery is the training set, so the two share their arrays."""
        order = np.argsort(people, kind="stable")
        self.training_people_ = people[order]
        self.training_ = np.empty((len(people), 0)) if self._keeps == "names" else self._kept_gallery()
        self.training_side_ = {
            name: None if labels is None else as_plain_labels(labels)[order] for name, labels in side.items()
        }

    def _kept_gallery(self) -> NDArray[Any]:
        return self.gallery_images_ if self._keeps == "images" else self.gallery_

    def _images_to_keep(self, images: NDArray[Any]) -> NDArray[Any] | None:
        return images.reshape(len(images), -1) if self._keeps == "images" else None

    def _newcomers(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, NDArray[Any], NDArray[Any] | None]:
        features = self._in_batches(X, self._encode, same_scale=self._weighs_gallery_by_scale)
        people = as_people(np.full(len(features), y) if np.ndim(y) == 0 else y, len(features))
        return features, people, self._images_to_keep(self._as_images(X))

    def _store(self, features: Floats, people: NDArray[Any], images: NDArray[Any] | None = None) -> Self:
        with self._all_or_nothing():
            self._arrange(features, people, images)
            self._index()
        return self

    def _arrange(self, features: Floats, people: NDArray[Any], images: NDArray[Any] | None) -> None:
        order = np.argsort(people, kind="stable")
        self.classes_, self.gallery_counts_ = np.unique(people, return_counts=True)
        self.gallery_ = features[order]
        if images is not None:
            self.gallery_images_ = images[order]
        self.thresholds_ = None

    def _person_slices(self) -> list[slice]:
        """Each enrolled person's rows of `gallery_`."""
        ends = np.cumsum(self.gallery_counts_).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    # Removing.

    def _gallery_without(self, names: list[Any], images: ArrayLike | None) -> NDArray[np.bool_]:
        """Which rows of the gallery stay."""
        if images is None:
            only_trained = set(self.training_people_.tolist()) - set(self.classes_.tolist())
            names = [name for name in names if name not in only_trained]
        stays, slices = np.ones(len(self.gallery_), dtype=bool), self._person_slices()
        for column in self._columns(names):
            count = self.gallery_counts_[column]
            chosen = np.ravel(range(count) if images is None else images).tolist()
            if not all(type(image) is int and 0 <= image < count for image in chosen):
                name = self.classes_[column].item()
                raise ValueError(f"{name!r} has images 0 to {count - 1}, so {chosen} cannot be removed.")
            stays[slices[column]][chosen] = False
        if not stays.any():
            raise ValueError("That would leave nobody enrolled. Use set_gallery to replace everyone.")
        return stays

    def _training_without(self, names: list[Any], stays_enrolled: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which training images stay: none of `names`, and none that leaves the gallery, whatever its name."""
        gone = np.array([person in names for person in self.training_people_.tolist()], dtype=bool)
        if self._keeps != "names":
            gallery = self._kept_gallery()
            leaving = np.flatnonzero(is_among(self.training_, gallery[~stays_enrolled]))
            gone[leaving] |= ~is_among(self.training_[leaving], gallery[stays_enrolled])
        return ~gone

    def _keep_training(self, stays: NDArray[np.bool_]) -> None:
        self.training_, self.training_people_ = self.training_[stays], self.training_people_[stays]
        self.training_side_ = {
            name: None if labels is None else labels[stays] for name, labels in self.training_side_.items()
        }
        if np.array_equal(self.training_, self._kept_gallery()):
            self.training_ = self._kept_gallery()  # One array takes half the room.

    # Checking probes.

    def _as_images(self, X: ArrayLike) -> NDArray[Any]:
        return as_images(X, self.image_shape_, type(self).__name__)

    def _in_batches(
        self, X: ArrayLike, function: Callable[[Floats], NDArray[Any]], same_scale: bool = False
    ) -> NDArray[Any]:
        """Check the images and apply `function` to them as rows, a bounded number at a time."""
        check_is_fitted(self)
        self._validate_params()  # Some settings act on the scores with no new fit.
        images = self._as_images(X)
        if not isinstance(X, np.ndarray):  # A table's columns must be those of fit.
            validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)
        scale_matters = same_scale or not self._ignores_scale()
        for first in range(0, len(images), _PROBES_PER_BATCH):
            rows = as_rows(images[first : first + _PROBES_PER_BATCH], first)
            if self.training_peak_ is not None or images.ndim == 3:
                pictures.check_not_blank(rows, first)
            pictures.check_marks(rows, self.image_shape_, self.training_marks_, scale_matters, first)
            if self.training_peak_ is not None and scale_matters:
                pictures.check_scale(rows, images.dtype.kind in "iu", self.training_peak_, first)
            batch = map_rows(function, rows)
            if first == 0:
                result = np.empty((len(images), *batch.shape[1:]), dtype=batch.dtype)
            result[first : first + len(batch)] = batch
        return result

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise


class NestedRecognizer(Recognizer):
    """A recogniser whose first k vectors are the model that k alone would give, so one fit serves every k.

    Attributes
    ----------
    size_ : int
        The number of vectors fitted: components, or ODVs for each person.
    size_limit_ : int or None
        The most vectors that these training images give, or None if `fit` stopped before finding out.
    """

    size_limit_: int | None = None

    @property
    def size_(self) -> int:
        """The number of vectors fitted: components, or ODVs for each person."""
        raise NotImplementedError

    def match_scores_by_size(self, X: ArrayLike, sizes: Sequence[int]) -> Floats:
        """Score the probes with only the first few vectors, for several numbers of them at once.

        Parameters
        ----------
        X : array-like of shape (probes, h, w) or (probes, d)
            The probes, shaped as in `fit`.
        sizes : sequence of int
            Ascending numbers of vectors, from 1 to at most `size_`.

        Returns
        -------
        ndarray of shape (sizes, probes, people)
            Higher is a better match. The people are in the order of `classes_`.
        """
        check_is_fitted(self)
        sizes = list(sizes)
        if not sizes or sizes != sorted(set(sizes)) or sizes[0] < 1 or sizes[-1] > self.size_:
            raise ValueError(f"sizes must ascend from 1 to at most {self.size_}, got {sizes}.")
        by_probe = self._in_batches(X, lambda rows: self._score_by_size(self._encode(rows), sizes))
        return by_probe.swapaxes(0, 1)

    def _score(self, features: Floats) -> Floats:
        return self._score_by_size(features, [self.size_])[:, 0]

    def _score_by_size(self, features: Floats, sizes: list[int]) -> Floats:
        """Scores (probes, sizes, people)."""
        raise NotImplementedError
