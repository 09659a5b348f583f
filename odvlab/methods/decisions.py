"""From scores to decisions: ranked candidates, verification and "unknown"."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from odvlab.linalg import Floats
from odvlab.methods.validation import as_names


class Candidates(NamedTuple):
    """The best matches of each probe, best first. Both arrays are (probes, count)."""

    people: NDArray[Any]
    scores: Floats


class Thresholds(NamedTuple):
    """Scores to exceed: `verify` for one claimed person, `identify` for the best of the whole gallery."""

    false_accept_rate: float
    verify: float
    identify: float


class Decisions:
    """The decisions that any recogniser makes from its `match_scores`.

    Attributes:
        thresholds_: Set by `calibrate`, and cleared by every change to the gallery.
    """

    classes_: NDArray[Any]
    thresholds_: Thresholds | None

    def match_scores(self, X: ArrayLike) -> Floats:
        raise NotImplementedError

    def candidates(self, X: ArrayLike, count: int = 5) -> Candidates:
        """The `count` best people for each probe, or all of them if fewer are enrolled."""
        if count < 1:
            raise ValueError(f"count must be at least 1, got {count}.")
        scores = self.match_scores(X)
        order = np.argsort(-scores, axis=1, kind="stable")[:, :count]
        return Candidates(self.classes_[order], np.take_along_axis(scores, order, axis=1))

    def calibrate(self, strangers: ArrayLike, false_accept_rate: float = 0.01) -> Self:
        """Set the thresholds from images of people who are neither enrolled nor in the training set.

        Each threshold is the ⌊rate · (n + 1)⌋-th highest of n impostor scores, which a new stranger drawn
        like these exceeds with probability at most `false_accept_rate`.
        """
        if not 0 < false_accept_rate < 1:
            raise ValueError(f"false_accept_rate must lie between 0 and 1, got {false_accept_rate}.")
        scores = self.match_scores(strangers)
        if false_accept_rate * (len(scores) + 1) < 1:
            raise ValueError(
                f"A false-accept rate of {false_accept_rate:g} needs at least "
                f"{int(np.ceil(1 / false_accept_rate)) - 1} images of strangers, got {len(scores)}."
            )
        verify, identify = (
            float(np.sort(impostors)[-int(false_accept_rate * (len(impostors) + 1))])
            for impostors in (scores.ravel(), scores.max(axis=1))
        )
        self.thresholds_ = Thresholds(false_accept_rate, verify, identify)
        return self

    def verify(self, X: ArrayLike, claimed: ArrayLike) -> NDArray[np.bool_]:
        """Whether each probe is the person `claimed`: one name for all, or one for each."""
        threshold = self._calibrated().verify
        columns = self._columns(claimed)
        scores = self.match_scores(X)
        if len(columns) not in (1, len(scores)):
            raise ValueError(f"Got {len(scores)} probes but {len(columns)} claimed names.")
        return scores[np.arange(len(scores)), columns] > threshold

    def identify(self, X: ArrayLike, unknown: Any = "unknown") -> NDArray[np.object_]:
        """The best match for each probe, or `unknown` where a stranger could have scored as well."""
        threshold = self._calibrated().identify
        if unknown in self.classes_.tolist():
            raise ValueError(f"Someone is enrolled as {unknown!r}: pass another value as unknown=.")
        people, scores = self.candidates(X, 1)
        return np.where(
            scores[:, 0] > threshold, people[:, 0].astype(object), np.array(unknown, dtype=object)
        )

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
