"""A scikit-learn pipeline that can enrol, remove and decide, with its preprocessing applied."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from odvlab.linalg import Floats
from odvlab.methods.base import Recognizer
from odvlab.methods.decisions import Decisions, Thresholds
from odvlab.methods.gradients.features import LocalGradients
from odvlab.methods.validation import as_names, is_among

_IMAGES_PER_LOOK = 64


class Faces(Protocol):
    """What a model reads of a `FaceSet`, which the methods do not import."""

    @property
    def images(self) -> Floats: ...
    @property
    def people(self) -> NDArray[Any]: ...
    @property
    def preparation(self) -> dict[str, Any] | None: ...


class FacePipeline(Decisions, Pipeline):
    """Preprocessing steps and a recogniser, with the recogniser's whole interface on raw images.

    `load_model` returns one for every saved pipeline.

    Parameters
    ----------
    steps : list of (str, estimator)
        The named steps, of which the last is one of odvlab's recognisers. They may be fitted already:
        ``FacePipeline(pipeline.steps)`` shares the steps of any `Pipeline`.
    transform_input, memory, verbose
        Passed to scikit-learn's `Pipeline`.

    Attributes
    ----------
    classes_ : ndarray of shape (people,)
        The enrolled people, sorted.
    thresholds_ : Thresholds or None
        Set by `calibrate`, and cleared by every change to the gallery or the settings.
    preparation_ : dict or None
        The `FaceSet.preparation` of its faces, if it was saved with them and loaded. `fit` clears it.

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").resized(56, 46)
    >>> pipeline = FacePipeline([("light", odvlab.TanTriggs()), ("match", odvlab.LRC())])
    >>> pipeline = pipeline.fit(faces.images[:50], faces.people[:50]).enroll(faces.images[50:59], "new")
    >>> pipeline.candidates(faces.images[59:60], count=1).people.tolist()
    [['new']]
    """

    @property
    def thresholds_(self) -> Thresholds | None:
        """The last step's thresholds."""
        return self._recognizer.thresholds_

    @thresholds_.setter
    def thresholds_(self, thresholds: Thresholds | None) -> None:
        self._recognizer.thresholds_ = thresholds

    @property
    def preparation_(self) -> dict[str, Any] | None:
        """How the pictures that enter the first step were made. The last step keeps it."""
        return self._recognizer.preparation_

    @preparation_.setter
    def preparation_(self, preparation: dict[str, Any] | None) -> None:
        self._recognizer.preparation_ = preparation

    def set_params(self, **params: Any) -> Self:
        """Change the steps' settings. Some act on the scores at once, so the thresholds are cleared.

        Parameters
        ----------
        **params
            New values, named as ``step__parameter``.

        Returns
        -------
        self
        """
        super().set_params(**params)
        if hasattr(self, "thresholds_"):
            self.thresholds_ = None
        return self

    def match_scores(self, X: ArrayLike) -> Floats:
        """Preprocess each probe, and score it against each enrolled person. Higher is a better match.

        Parameters
        ----------
        X : array-like of shape (probes, h, w) or (probes, d)
            Raw probes, shaped as in `fit`.

        Returns
        -------
        ndarray of shape (probes, people)
            The columns are in the order of `classes_`.
        """
        *_, (recognizer, prepared) = self._inputs(X)
        return recognizer.match_scores(prepared)

    def set_gallery(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Replace the enrolled people, and keep what `fit` learned.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, d)
            Raw images, shaped as in `fit`.
        y : array-like of shape (n,), or one name
            The person in each image, or in all of them.

        Returns
        -------
        self
        """
        with self._all_or_nothing():
            for recognizer, prepared in self._inputs(X):
                recognizer.set_gallery(prepared, y)
        return self

    def enroll(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Add images of new or already enrolled people to the gallery.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, d)
            Raw images, shaped as in `fit`.
        y : array-like of shape (n,), or one name
            The person in each image, or in all of them.

        Returns
        -------
        self
        """
        with self._all_or_nothing():
            for recognizer, prepared in self._inputs(X):
                recognizer.enroll(prepared, y)
        return self

    def remove(self, people: ArrayLike, images: ArrayLike | None = None) -> Self:
        """Take people out of the gallery and the training set, and leave no picture of them in any step.

        Steps that learned from the removed images learn again. Another library's step cannot, so with one of
        those, only people who were not trained on can be removed.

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
        first, *later = self._recognizers()
        self._check_removable(as_names(people))
        trained = len(first.training_people_)
        with self._all_or_nothing():
            for recognizer in (first, *later):
                recognizer.remove(people, images)
            if later and len(first.training_people_) < trained:
                preparation = self.preparation_
                self._refit_after(first)
                self.preparation_ = preparation
        return self

    @property
    def _recognizer(self) -> Recognizer:
        if not isinstance(self[-1], Recognizer):
            raise AttributeError(f"The last step must be one of odvlab's recognisers, not {self[-1]!r}.")
        return self[-1]

    def _active_steps(self) -> list[Any]:
        return [step for _, step in self.steps if step not in (None, "passthrough")]

    def _recognizers(self) -> list[Recognizer]:
        """The steps that hold a gallery: the last, and any before it such as `Eigenfaces`."""
        check_is_fitted(self._recognizer)
        return [step for step in self._active_steps() if isinstance(step, Recognizer)]

    def _inputs(self, X: ArrayLike) -> Iterator[tuple[Recognizer, ArrayLike]]:
        """Each step that holds a gallery, with `X` as it reaches that step."""
        for step in self._active_steps()[:-1]:
            if isinstance(step, Recognizer):
                yield step, X
            X = step.transform(X)  # type: ignore[attr-defined, unused-ignore]
        yield self._recognizer, X

    def _preparation_of(self, faces: Faces) -> dict[str, Any] | None:
        """The preparation of `faces`, once one of their pictures has turned up in the gallery.

        The same files loaded with other options would misprepare every probe, and nothing later could tell.
        """
        if getattr(faces, "preparation", None) is None:
            raise ValueError("faces must be a FaceSet of pictures, as load_faces returns.")
        enrolled = set(self.classes_.tolist())
        order = np.argsort([person not in enrolled for person in faces.people.tolist()], kind="stable")
        order = order[np.ptp(faces.images, axis=(1, 2))[order] > 0]  # A blank picture would be refused.
        mismatch = (
            "None of these faces is enrolled in the model as it is here. Give the set that was enrolled, "
            "loaded with the same size and eyes, and with its pixels unchanged."
        )
        for first in range(0, len(order), _IMAGES_PER_LOOK):
            try:
                recognizer, prepared = next(
                    self._inputs(faces.images[order[first : first + _IMAGES_PER_LOOK]])
                )
                features = recognizer._in_batches(prepared, recognizer._encode)
            except ValueError as error:
                raise ValueError(f"{mismatch} ({error})") from error
            if is_among(features, recognizer.gallery_).any():
                return faces.preparation
        raise ValueError(mismatch)

    def _check_removable(self, names: list[Any]) -> None:
        first, last = self._recognizers()[0], self._recognizer
        if not np.array_equal(first.gallery_people_, last.gallery_people_):
            raise ValueError("The steps hold different galleries. Call the pipeline's set_gallery first.")
        trained = [name for name in names if name in last.training_people_.tolist()]
        for step in self._active_steps():
            # The alignment of LocalGradients is an average that holds nobody's picture.
            if trained and get_tags(step).requires_fit and not isinstance(step, Recognizer | LocalGradients):
                raise ValueError(
                    f"{step!r} learned from {trained} and cannot unlearn. Fit again without them."
                )

    def _refit_after(self, first: Recognizer) -> None:
        """`first` has learned again, so the later steps need its new features."""
        steps = self._active_steps()
        training, gallery = first.training_, first.gallery_images_
        position = steps.index(first)
        for before, step in zip(steps[position:], steps[position + 1 :], strict=False):
            training, gallery = before.transform(training), before.transform(gallery)
            if isinstance(step, Recognizer):
                step._fit(training, first.training_people_, **step.training_side_)
                step.set_gallery(gallery, first.gallery_people_)
            else:
                step.fit(training)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        with ExitStack() as stack:
            for recognizer in self._recognizers():
                stack.enter_context(recognizer._all_or_nothing())
            yield


def as_face_pipeline(model: BaseEstimator) -> FacePipeline:
    """Give a recogniser, or any `Pipeline` that ends in one, the interface of a `FacePipeline`.

    Parameters
    ----------
    model : estimator
        It must be fitted.

    Returns
    -------
    FacePipeline
        It shares the fitted steps.
    """
    pipeline = FacePipeline(model.steps if isinstance(model, Pipeline) else [("method", model)])
    if not isinstance(pipeline[-1], Recognizer):
        raise ValueError(f"Expected one of odvlab's recognisers, alone or ending a pipeline, not {model!r}.")
    check_is_fitted(pipeline[-1])
    return pipeline
