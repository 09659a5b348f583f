"""Orthogonal Discriminant Vectors (Wang, You, Li and Xu, Pattern Recognition, 2012)."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

from odvlab.linalg import Floats, accurate_spectrum, numerical_rank, signs
from odvlab.machine import map_threads
from odvlab.methods.base import NestedRecognizer
from odvlab.methods.odv.solver import CONSTRAINTS, PersonVectors, solve
from odvlab.methods.settings import PAPER_SIZE, SIZE, size_limit


class ODV(NestedRecognizer):
    """Recognise a person by the vectors that are orthogonal to their images and large on everyone else's.

    With a person's images as the columns of X and the others' as those of Y, the person's ODVs v solve ::

        max ‖Yᵀv‖  subject to  Xᵀv = 0                              (Eq. 25)

    and a probe x goes to the person with the highest ::

        score(x) = mean over the person's v of  1 − |cos(x, v)|     (Eq. 33, 35)

    Parameters
    ----------
    n_vectors : int, optional
        ODVs for each person. By default the paper's 198, or as many as everyone has if that is fewer.
    constraint : {"vector", "coefficients"}, default="vector"
        Whose length Eq. 25 fixes: that of v, or that of the coefficients μ in v = Yμ, as Algorithm 1 does.
    balance : bool, default=True
        A person with far more images than the rest would fit everyone's probes, so replace those images by
        their leading principal components. This never acts on galleries of equal size, such as the paper's.

    Attributes
    ----------
    classes_ : ndarray of shape (people,)
        The enrolled people, sorted.
    n_vectors_ : int
        The number of ODVs for each person.

    Notes
    -----
    `enroll` and `remove` equal a refit. After `set_gallery`, the training people who are not enrolled stay
    in Y, so even one enrolled person has ODVs.

    References
    ----------
    Wang, You, Li and Xu, "Orthogonal discriminant vector for face recognition across pose", Pattern
    Recognition, 2012.

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").resized(28, 23)
    >>> model = odvlab.ODV(n_vectors=50).fit(faces.images[::2], faces.people[::2])
    >>> model.score(faces.images[1::2], faces.people[1::2]) > 0.85
    True
    >>> model.vectors(model.classes_[0]).shape
    (50, 644)
    """

    _parameter_constraints: ClassVar = {
        "n_vectors": SIZE,
        "constraint": [StrOptions(set(CONSTRAINTS))],
        "balance": ["boolean"],
    }
    _keeps = "features"
    _weighs_gallery_by_scale = True

    def __init__(
        self, n_vectors: int | None = None, constraint: str = "vector", balance: bool = True
    ) -> None:
        self.n_vectors = n_vectors
        self.constraint = constraint
        self.balance = balance

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Enrol some people, and solve Eq. 25 for each one's ODVs.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, d)
            Grey pictures, or rows of features.
        y : array-like of shape (n,)
            The person in each: all names, or all whole numbers.

        Returns
        -------
        self
        """
        return self._fit(X, y)

    def _index(self) -> None:
        """Training, which `fit` and every change to the gallery call."""
        self._solve()
        if self.n_vectors_ < (self.n_vectors or 1):
            raise ValueError(self._explain_shortage())

    def _solve(self) -> None:
        self._validate_params()
        rows, people = self.gallery_, self._person_slices()
        if not rows.any():
            raise ValueError("Every gallery image is all zeros, so nobody has an ODV.")
        if self.balance:
            rows, people = _balanced(rows, people)
        not_enrolled = self.training_[~np.isin(self.training_people_, self.classes_)]
        self.spectrum_ = accurate_spectrum(np.vstack([rows, not_enrolled]) if len(not_enrolled) else rows)
        wanted = int(self.n_vectors or PAPER_SIZE)
        self.odvs_ = solve(self.spectrum_, people, wanted, self.constraint)  # Eq. 25
        self.n_vectors_ = min(odvs.size for odvs in self.odvs_)
        existing = len(self.spectrum_.values) - max(own.stop - own.start for own in people)  # Eq. 14
        self.size_limit_ = size_limit(self.n_vectors_, wanted, existing)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Name the person to whose ODVs each probe is most nearly orthogonal (Eq. 33 and 35).

        Parameters
        ----------
        X : array-like of shape (probes, h, w) or (probes, d)
            The probes, shaped as in `fit`.

        Returns
        -------
        ndarray of shape (probes,)
            The person with the highest of `match_scores`. A tie goes to the first in `classes_`.
        """
        return super().predict(X)

    def _score_by_size(self, features: Floats, sizes: list[int]) -> Floats:
        """Testing: the scores (probes, sizes, people) behind `predict` and `match_scores`."""
        lengths = np.sqrt(np.einsum("ij,ij->i", features, features))
        probes = self.spectrum_.project(features) / np.where(lengths > 0, lengths, 1)[:, None]
        # Column j averages the first sizes[j] ODVs.
        averages = (np.arange(sizes[-1])[:, None] < sizes) / np.array(sizes)

        def score(odvs: PersonVectors) -> Floats:
            cosines = odvs.project(probes, sizes[-1])
            return 1 - np.abs(cosines) @ averages  # Eq. 33, 1 − |cos(x, v)|, averaged over the ODVs v

        return np.stack(map_threads(score, self.odvs_, len(probes)), axis=-1)

    def vectors(self, person: Any) -> Floats:
        """A person's ODVs, the solutions of Eq. 25.

        Parameters
        ----------
        person : name
            One of `classes_`.

        Returns
        -------
        ndarray of shape (n_vectors_, d)
            Unit rows, the most discriminative first.
        """
        check_is_fitted(self)
        (column,) = self._columns(person)
        vectors = self.spectrum_.combined_axes(self.odvs_[column].coordinates()[: self.n_vectors_])
        return vectors * signs(vectors)[:, None]

    @property
    def size_(self) -> int:
        """The number of ODVs for each person."""
        return self.n_vectors_

    def _ignores_scale(self) -> bool:
        return True

    def _relearn(self) -> None:
        """Lower `n_vectors` to what the remaining people give, so that it cannot prevent a removal."""
        if self.n_vectors is not None:
            self._solve()
            self.n_vectors = self.n_vectors_ or self.n_vectors

    def _explain_shortage(self) -> str:
        column = int(np.argmin([odvs.size for odvs in self.odvs_]))
        person = f"Person {self.classes_[column].item()!r}"
        remedies = ["fit on more people (set_gallery can then enrol just a few)"]
        if len(self.classes_) == 1:
            remedies = ["fit on more people than this one class (set_gallery can then enrol just one)"]
        if self.gallery_counts_[column] >= self.n_features_in_:
            remedies = [
                f"use more pixels than the person has images: there are {self.n_features_in_} feature(s)"
            ]
        elif self.constraint == "coefficients" and len(self.classes_) > 1:
            remedies.append('try constraint="vector", which finds the ODVs that Algorithm 1 misses')
        if self.n_vectors_:
            shortage = f"{person} has only {self.n_vectors_} ODVs, not the {self.n_vectors} asked for."
            remedies.insert(0, f"ask for at most {self.n_vectors_}, or leave n_vectors unset")
        else:
            shortage = f"{person} has no ODV: the others' images leave no direction orthogonal to theirs."
        return f"{shortage} To go on, {'; or '.join(remedies)}."


def _balanced(rows: Floats, people: list[slice]) -> tuple[Floats, list[slice]]:
    """The gallery and each person's rows of it, after condensing those who have far more images than usual.

    The larger a span, the nearer it lies to any probe, and the fewer ODVs it leaves. A fair share is four times
    the usual number of images, or less where the pixels are few. A person stays whole, as in the paper, up to
    that share or up to 32 images that fill at most a quarter of the pixels.
    """
    counts, pixels = np.array([own.stop - own.start for own in people]), rows.shape[1]
    usual = int(np.quantile(counts, 0.75, method="lower"))
    share = usual + min(3 * usual, (pixels - usual) // 4)
    too_many = counts > max(share, min(32, pixels // 4))
    if usual >= pixels or not too_many.any():
        return rows, people
    parts = [
        _condensed(rows[own], share) if large else rows[own]
        for own, large in zip(people, too_many, strict=True)
    ]
    ends = np.cumsum([len(part) for part in parts]).tolist()
    return np.vstack(parts), [slice(end - len(part), end) for part, end in zip(parts, ends, strict=True)]


def _condensed(images: Floats, count: int) -> Floats:
    """The leading `count` principal components of `images`, uncentred, which weigh in Y as that many images."""
    _, lengths, axes = np.linalg.svd(images, full_matrices=False)
    kept = max(1, min(count, numerical_rank(lengths, max(images.shape))))
    return np.sqrt(count / len(images)) * lengths[:kept, None] * axes[:kept]
