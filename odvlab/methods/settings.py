"""The settings that methods share, and the choice of those left open, on training images alone."""

from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.utils._param_validation import Interval, StrOptions

from odvlab.linalg import Floats
from odvlab.methods.neighbours import nearest_image_scores

PAPER_SIZE = 198

# For `_parameter_constraints`. None leaves the choice to `fit`.
SIZE = [Interval(Integral, 1, None, closed="left"), None]
POSITIVE = [Interval(Real, 0, None, closed="neither"), None]
NOT_NEGATIVE = [Interval(Real, 0, None, closed="left"), None]
METRIC = [StrOptions({"auto", "cosine", "euclidean"})]

# Multiples of the mean eigenvalue, strongest first, since the first candidate wins a tie.
REGULARIZATIONS = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001)

_MOST_HELD_OUT = 600
_SAMPLE_SIZE = 400
_MOST_OF_A_PERSON = 20


class Sample(NamedTuple):
    """Some training `images`, grouped by their `labels`. Two thirds of each person's are for `learning`."""

    images: NDArray[np.intp]
    labels: NDArray[np.intp]
    learning: NDArray[np.bool_]

    def error(self, features: Floats, cosine: bool) -> float:
        """The smoothed error of matching the other third against those, by their `features` (images, k)."""
        gallery, counts = features[self.learning], np.bincount(self.labels[self.learning])
        scores = nearest_image_scores(
            features[~self.learning], gallery, counts, [features.shape[1]], [cosine]
        )
        return smoothed_error(scores[:, 0], self.labels[~self.learning])


class SizeError(ValueError):
    """The training images give only `available` vectors, fewer than the `parameter` asks for."""

    def __init__(self, parameter: str, asked: int, available: int) -> None:
        super().__init__(parameter, asked, available)
        self.parameter, self.asked, self.available = parameter, asked, available

    def __str__(self) -> str:
        return (
            f"{self.parameter}={self.asked}, but these training images give only {self.available}. "
            f"Ask for fewer, or leave {self.parameter}=None."
        )


def checked_size(name: str, asked: int | None, available: int, default: int = PAPER_SIZE) -> int:
    """The size `asked` for, which must exist. Left open, it is `default`, or all there are if fewer."""
    if available < 1:
        raise ValueError(f"These training images leave {name} at 0. Give different images of several people.")
    if asked is not None and asked > available:
        raise SizeError(name, asked, available)
    return int(min(asked or default, available))


def size_limit(found: int, wanted: int, bound: int) -> int | None:
    """How many vectors exist, if a search for `wanted` of at most `bound` has shown it by finding `found`."""
    return found if found < wanted or found == bound else None


def candidates(asked: float | None, grid: tuple[float, ...]) -> list[float]:
    """The values to try: all of `grid`, or only the one `asked` for."""
    return list(grid) if asked is None else [float(asked)]


def _by_content(rows: Floats) -> NDArray[np.intp]:
    """The positions of `rows` (n, d) by their distance from the mean, so that a draw ignores their order."""
    return np.argsort(np.einsum("ij,ij->i", rows, rows) - 2 * (rows @ rows.mean(axis=0)), kind="stable")


def held_out_images(rows: Floats, labels: NDArray[np.intp]) -> NDArray[np.intp]:
    """The training `rows` to leave out in turn: a fixed sample of those whose person has another."""
    positions = _by_content(rows)
    eligible = positions[np.bincount(labels)[labels[positions]] > 1]
    return np.sort(np.random.default_rng(0).permutation(eligible)[:_MOST_HELD_OUT])


def sample_of_people(rows: Floats, labels: NDArray[np.intp]) -> Sample:
    """A fixed sample of about 400 training `rows`: whole people, with at most 20 images of each."""
    random = np.random.default_rng(0)
    counts = np.bincount(labels)
    order = random.permutation(len(counts))
    order = order[np.argsort(counts[order] == 1, kind="stable")]  # A lone image cannot be held out.
    chosen = order[np.cumsum(np.minimum(counts[order], _MOST_OF_A_PERSON)) <= _SAMPLE_SIZE]
    positions = _by_content(rows)
    images = [
        random.permutation(positions[labels[positions] == person])[:_MOST_OF_A_PERSON] for person in chosen
    ]
    return Sample(
        np.concatenate(images),
        np.repeat(np.arange(len(chosen)), [len(own) for own in images]),
        np.concatenate([np.arange(len(own)) % 3 != 1 for own in images]),
    )


def own_and_rival(scores: Floats, truth: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Of `scores` (probes, people): each probe's in its column `truth`, and its best in any other."""
    is_own = np.arange(scores.shape[1]) == truth[:, None]
    return scores[is_own], np.where(is_own, -np.inf, scores).max(axis=1)


def smoothed_error(scores: Floats, truth: NDArray[np.intp]) -> float:
    """The error rate of `scores` (probes, people), with near misses and narrow wins counted in part.

    A plain count ties whole ranges of settings on a small gallery. The margins' scale cancels out.
    """
    if scores.shape[0] == 0 or scores.shape[1] < 2:
        return 0.5
    margins = np.subtract(*own_and_rival(scores, truth))
    return float(expit(-margins / (0.2 * np.abs(margins).mean() or 1.0)).mean())
