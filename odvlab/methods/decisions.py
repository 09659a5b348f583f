"""From scores to decisions: ranked candidates, verification and "unknown"."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from odvlab.linalg import Floats
from odvlab.methods.calibration import impostor_threshold, usable_strangers
from odvlab.methods.validation import as_names


class Candidates(NamedTuple):
    """The best matches of each probe, best first.

    Attributes
    ----------
    people, scores : ndarray of shape (probes, count)
        Their names and their scores.
    """

    people: NDArray[Any]
    scores: Floats


class Thresholds(NamedTuple):
    """The scores that a probe must exceed to be accepted.

    Attributes
    ----------
    false_accept_rate : float
        The rate that was asked for.
    verify : float
        The threshold for one claimed person.
    identify : float
        The threshold for the best of the whole gallery.
    """

    false_accept_rate: float
    verify: float
    identify: float


class Decisions:
    """The decisions that any recogniser makes from its `match_scores`.

    Attributes
    ----------
    thresholds_ : Thresholds or None
        Set by `calibrate`, and cleared by every change to the gallery.
    """

    classes_: NDArray[Any]
    thresholds_: Thresholds | None

    def match_scores(self, X: ArrayLike) -> Floats:
        """Scores (probes, people) in the order of `classes_`. Higher is a better match."""
        raise NotImplementedError

    def candidates(self, X: ArrayLike, count: int = 5) -> Candidates:
        """List the people who match each probe best.

        Parameters
        ----------
        X : array-like of shape (probes, h, w) or (probes, d)
            The probes, shaped as in `fit`.
        count : int, default=5
            How many to list. If fewer are enrolled, all of them are listed.

        Returns
        -------
        Candidates
            The arrays `people` and `scores`, both (probes, count), best first.
        """
        if count < 1:
            raise ValueError(f"count must be at least 1, got {count}.")
        scores = self.match_scores(X)
        if count == 1:  # Far quicker than a sort, with many people.
            order = scores.argmax(axis=1, keepdims=True)
        else:
            order = np.argsort(-scores, axis=1, kind="stable")[:, :count]
        return Candidates(self.classes_[order], np.take_along_axis(scores, order, axis=1))

    def calibrate(
        self, strangers: ArrayLike, false_accept_rate: float = 0.01, people: ArrayLike | None = None
    ) -> Self:
        """Set the thresholds of `verify` and `identify` from images of strangers.

        On average, new strangers like these are then accepted at about the stated rate or below it. With few
        people the thresholds must be cautious, so more people, and their names, reject fewer genuine probes.

        Parameters
        ----------
        strangers : array-like of shape (n, h, w) or (n, d)
            At least 1 / rate − 1 images, of people who are neither enrolled nor in the training set. Copies of
            an image count once.
        false_accept_rate : float, default=0.01
            The share of strangers' probes that may be accepted, between 0 and 1.
        people : array-like of shape (n,), optional
            Who is in each image. Without it, each stranger is taken to have 10 images.

        Returns
        -------
        self
            With `thresholds_` set.
        """
        if not 0 < false_accept_rate < 1:
            raise ValueError(f"false_accept_rate must lie between 0 and 1, got {false_accept_rate}.")
        scores, labels = usable_strangers(strangers, self.match_scores(strangers), false_accept_rate, people)
        self.thresholds_ = Thresholds(
            false_accept_rate,
            verify=impostor_threshold(scores, false_accept_rate, labels),
            identify=impostor_threshold(scores.max(axis=1, keepdims=True), false_accept_rate, labels),
        )
        return self

    def verify(self, X: ArrayLike, claimed: ArrayLike) -> NDArray[np.bool_]:
        """Decide whether each probe is who they claim to be. Call `calibrate` first.

        Parameters
        ----------
        X : array-like of shape (probes, h, w) or (probes, d)
            The probes, shaped as in `fit`.
        claimed : one name, or array-like of shape (probes,)
            An enrolled person for all probes, or one for each.

        Returns
        -------
        ndarray of bool, of shape (probes,)
        """
        threshold = self._calibrated().verify
        columns = self._columns(claimed)
        scores = self.match_scores(X)
        if len(columns) not in (1, len(scores)):
            raise ValueError(f"Got {len(scores)} probes but {len(columns)} claimed names.")
        return scores[np.arange(len(scores)), columns] > threshold

    def identify(self, X: ArrayLike, unknown: Any = "unknown") -> NDArray[np.object_]:
        """Name each probe, unless a stranger could have scored as well. Call `calibrate` first.

        Parameters
        ----------
        X : array-like of shape (probes, h, w) or (probes, d)
            The probes, shaped as in `fit`.
        unknown : object, default="unknown"
            The answer for a probe who matches nobody well enough.

        Returns
        -------
        ndarray of object, of shape (probes,)
            The best match of each probe, or `unknown`.
        """
        self._calibrated()
        return self._unless_strangers(self.candidates(X, 1), unknown)

    def _unless_strangers(self, best: Candidates, unknown: Any) -> NDArray[np.object_]:
        if unknown in self.classes_.tolist():
            raise ValueError(f"Someone is enrolled as {unknown!r}: pass another value as unknown=.")
        is_known = best.scores[:, 0] > self._calibrated().identify
        return np.where(is_known, best.people[:, 0].astype(object), np.array(unknown, dtype=object))

    def _calibrated(self) -> Thresholds:
        check_is_fitted(self)
        if self.thresholds_ is None:
            raise ValueError(
                "No threshold is set for this gallery. Call calibrate(strangers, false_accept_rate), "
                "and again after each change to the gallery."
            )
        return self.thresholds_

    def _columns(self, people: ArrayLike) -> list[int]:
        names = as_names(people)
        column_of = {name: column for column, name in enumerate(self.classes_.tolist())}
        if missing := [name for name in dict.fromkeys(names) if name not in column_of]:
            raise ValueError(f"Not enrolled: {missing}. The enrolled people are in classes_.")
        return [column_of[name] for name in names]
