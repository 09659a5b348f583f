"""Orthogonal Discriminant Vectors (Wang, You, Li and Xu, Pattern Recognition, 2012)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from odvlab.linalg import Floats, accurate_spectrum, signs
from odvlab.machine import map_threads
from odvlab.methods.base import NestedRecognizer
from odvlab.methods.odv.solver import CONSTRAINTS, solve
from odvlab.methods.settings import wanted_size


class ODV(NestedRecognizer):
    """Recognise a person by the vectors that are orthogonal to their images and large on everyone else's.

    For a person's images X and the others' Y, the ODVs solve Eq. 25: max ‖Yᵀv‖ subject to Xᵀv = 0. A probe x
    scores the mean of Eq. 33, 1 − |cos(x, v)|, over the person's ODVs, and goes to the highest (Eq. 35).

    `enroll` and `remove` equal a refit. After `set_gallery`, the training people who are not enrolled stay
    in Y, so even one enrolled person has ODVs.

    Args:
        n_vectors: ODVs for each person. By default the paper's 198, or as many as everyone has if fewer.
        constraint: Whose length Eq. 25 fixes: that of the "coefficients" μ in v = Yμ, as Algorithm 1 does,
            or that of the "vector" v.

    Attributes:
        n_vectors_: The number of ODVs for each person.
    """

    training_: Floats
    training_people_: NDArray[Any]
    _weighs_gallery_by_scale = True

    def __init__(self, n_vectors: int | None = None, constraint: str = "vector") -> None:
        self.n_vectors = n_vectors
        self.constraint = constraint

    @property
    def size_(self) -> int:
        return self.n_vectors_

    def vectors(self, person: Any) -> Floats:
        """A person's ODVs as unit rows, (n_vectors_, d), the most discriminative first."""
        check_is_fitted(self)
        (column,) = self._columns(person)
        vectors = self.spectrum_.combined_axes(self.odvs_[column].coordinates()[: self.n_vectors_])
        return vectors * signs(vectors)[:, None]

    def remove(self, people: ArrayLike, images: ArrayLike | None = None) -> Self:
        """Take people, or some of their `images`, out of the gallery. No copy of those images is kept."""
        check_is_fitted(self)
        with self._all_or_nothing():
            kept = ~np.isin(self.training_people_, self.classes_[self._columns(people)])
            self.training_, self.training_people_ = self.training_[kept], self.training_people_[kept]
            return super().remove(people, images)

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        self.training_, self.training_people_ = rows[:0], people[:0]
        return rows

    def _fit(self, X: ArrayLike, y: ArrayLike, **side: Any) -> Self:
        super()._fit(X, y)
        self.training_, self.training_people_ = self.gallery_, self.gallery_people_
        return self

    def _index(self) -> None:
        if self.constraint not in CONSTRAINTS:
            raise ValueError(f"constraint must be one of {CONSTRAINTS}, got {self.constraint!r}.")
        wanted = wanted_size("n_vectors", self.n_vectors)
        background = self.training_[~np.isin(self.training_people_, self.classes_)]
        self.spectrum_ = accurate_spectrum(
            np.vstack([self.gallery_, background]) if len(background) else self.gallery_
        )
        self.odvs_ = solve(self.spectrum_, self._person_slices(), wanted, self.constraint)
        found = np.array([odvs.head.shape[1] for odvs in self.odvs_])
        self.n_vectors_ = int(found.min())
        if self.n_vectors_ < (self.n_vectors or 1):
            raise ValueError(self._explain_shortage(int(found.argmin())))

    def _explain_shortage(self, column: int) -> str:
        person = f"Person {self.classes_[column].item()!r}"
        remedies = ["fit on more people (set_gallery can then enrol just a few)"]
        if self.gallery_counts_[column] >= self.n_features_in_:
            remedies = ["use more pixels than the person has images"]
        elif self.constraint == "coefficients" and len(self.classes_) > 1:
            remedies.append('try constraint="vector", which finds the ODVs that Algorithm 1 misses')
        if self.n_vectors_:
            shortage = f"{person} has only {self.n_vectors_} ODVs, not the {self.n_vectors} asked for."
            remedies.insert(0, f"ask for at most {self.n_vectors_}, or leave n_vectors unset")
        else:
            shortage = f"{person} has no ODV: the others' images leave no direction orthogonal to theirs."
        return f"{shortage} To go on, {'; or '.join(remedies)}."

    def _score_by_size(self, features: Floats, sizes: list[int]) -> Floats:
        coordinates = self.spectrum_.project(features)
        coordinates /= np.sqrt(np.einsum("ij,ij->i", features, features))[:, None]
        means = (np.arange(sizes[-1])[:, None] < sizes) / np.array(sizes)
        cosines = map_threads(lambda odvs: np.abs(odvs.project(coordinates, sizes[-1])) @ means, self.odvs_)
        return 1 - np.stack(cosines, axis=-1)

    def _ignores_scale(self) -> bool:
        return True

    def _bytes_needed(self, images: int, pixels: int, people: int) -> float:
        rank = min(images, pixels)
        count = min(rank, wanted_size("n_vectors", self.n_vectors))
        stored = people * count * min(rank, 1.2 * count + 12 * images / people)
        return super()._bytes_needed(images, pixels, people) + 8 * (images * rank + stored)
