"""ODV's closest rivals, which express a probe as a combination of gallery images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from odvlab.linalg import Floats, orthonormal_basis, spectrum, unit_rows
from odvlab.machine import map_threads
from odvlab.methods.base import Recognizer
from odvlab.methods.discriminant import person_labels
from odvlab.methods.settings import POSITIVE, REGULARIZATIONS, candidates, held_out_images, smoothed_error

# A stronger one spreads the code so evenly that whoever has the most images wins.
_CRC_REGULARIZATIONS = tuple(strength for strength in REGULARIZATIONS if strength < 1)


class _Regression(Recognizer):
    _parameter_constraints: ClassVar = {"regularization": POSITIVE, "unit_length": ["boolean"]}
    _keeps = "names"
    unit_length: bool

    def _ignores_scale(self) -> bool:
        return self.unit_length

    def _encode(self, rows: Floats) -> Floats:
        return unit_rows(rows) if self.unit_length else rows


class LRC(_Regression):
    """Linear regression classification: the score is minus the probe's distance from a person's span.

    For a probe z and a person's images Aᵢ it is −min ‖z − Aᵢᵀβ‖ over β, the length of the ODV paper's residue
    (Eq. 41).

    Parameters
    ----------
    unit_length : bool, default=True
        Scale each image to length 1 first. It changes the scores' scale and no ranking.

    Attributes
    ----------
    ranks_ : ndarray of shape (people,)
        The dimension of each enrolled person's span.

    References
    ----------
    Naseem, Togneri and Bennamoun, "Linear regression for face recognition", IEEE Transactions on Pattern
    Analysis and Machine Intelligence, 2010.

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").resized(28, 23)
    >>> model = odvlab.LRC().fit(faces.images[::2], faces.people[::2])
    >>> model.score(faces.images[1::2], faces.people[1::2]) > 0.85
    True
    """

    def __init__(self, unit_length: bool = True) -> None:
        self.unit_length = unit_length

    def _index(self) -> None:
        bases = map_threads(lambda own: orthonormal_basis(self.gallery_[own]), self._person_slices())
        self.ranks_ = np.array([len(basis) for basis in bases])
        if self.ranks_.max() == self.gallery_.shape[1]:
            raise ValueError(
                f"The images of {self.classes_[self.ranks_.argmax()].item()!r} span all "
                f"{self.ranks_.max()} feature(s), so they fit any probe. Use larger images, or CRC."
            )
        self.bases_ = np.vstack(bases)

    def _score(self, features: Floats) -> Floats:
        energies = np.square(features @ self.bases_.T)
        explained = np.zeros((len(features), len(self.ranks_)))
        spans = self.ranks_ > 0  # Rows of zeros span nothing.
        explained[:, spans] = np.add.reduceat(energies, (np.cumsum(self.ranks_) - self.ranks_)[spans], axis=1)
        squares = np.einsum("ij,ij->i", features, features)[:, None]
        return -np.sqrt(np.maximum(squares - explained, 0))


class CRC(_Regression):
    """Collaborative representation: ridge regression of a probe z on the whole gallery A at once.

    With α = (AAᵀ + λI)⁻¹Az, a person's score is ‖αᵢ‖ / ‖z − Aᵢᵀαᵢ‖, the inverse of the regularised residual.

    Parameters
    ----------
    regularization : float, optional
        λ as a multiple of the gallery images' mean squared length. By default it is chosen by leave-one-out on
        the training images.
    unit_length : bool, default=True
        Scale each image to length 1 first.

    Attributes
    ----------
    regularization_ : float
        The value in use.

    References
    ----------
    Zhang, Yang and Feng, "Sparse representation or collaborative representation: which helps face
    recognition?", ICCV, 2011.

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").resized(28, 23)
    >>> model = odvlab.CRC().fit(faces.images[::2], faces.people[::2])
    >>> model.score(faces.images[1::2], faces.people[1::2]) > 0.85
    True
    """

    def __init__(self, regularization: float | None = None, unit_length: bool = True) -> None:
        self.regularization = regularization
        self.unit_length = unit_length

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        features = self._encode(rows)
        strengths = candidates(self.regularization, _CRC_REGULARIZATIONS)
        errors = _leave_one_out_errors(features, people, strengths) if len(strengths) > 1 else [0.0]
        self.regularization_ = strengths[np.argmin(errors)]
        return features

    def _index(self) -> None:
        gallery = self.gallery_
        if not gallery.any():
            raise ValueError("Every gallery image is all zeros, so no probe can be made of them.")
        is_dual = gallery.shape[0] <= gallery.shape[1]
        gram = gallery @ gallery.T if is_dual else gallery.T @ gallery
        gram[np.diag_indices_from(gram)] += self.regularization_ * gram.trace() / len(gallery)
        inverse = np.linalg.inv(gram)
        self.coder_ = inverse if is_dual else gallery @ inverse
        self.person_grams_ = [gallery[own] @ gallery[own].T for own in self._person_slices()]

    def _score(self, features: Floats) -> Floats:
        products = self.gallery_ @ features.T
        is_dual = self.gallery_.shape[0] <= self.gallery_.shape[1]
        codes = self.coder_ @ (products if is_dual else features.T)
        return _crc_scores(codes, products, np.einsum("ij,ij->i", features, features), self.person_grams_)


def _crc_scores(codes: Floats, products: Floats, squares: Floats, grams: Sequence[Floats]) -> Floats:
    """Scores (probes, people) from α and Az, both (n, probes), ‖z‖² and each person's AᵢAᵢᵀ."""
    ends = np.cumsum([len(gram) for gram in grams])
    starts = np.append(0, ends[:-1])
    fitted = np.vstack([gram @ own for gram, own in zip(grams, np.split(codes, ends[:-1]), strict=True)])
    residuals = squares + np.add.reduceat(codes * (fitted - 2 * products), starts)
    least = 1e-15 * squares + np.finfo(float).tiny  # An exact fit, or a probe of zeros, has no residual.
    return np.sqrt(np.add.reduceat(codes**2, starts) / np.maximum(residuals, least)).T


def _leave_one_out_errors(features: Floats, people: NDArray[Any], strengths: list[float]) -> list[float]:
    """Without image j, its code is column j of the hat matrix, less its own entry h, over 1 − h."""
    order = np.argsort(people, kind="stable")
    gallery, labels = features[order], person_labels(people)[order]
    held_out = held_out_images(gallery, labels)
    own = held_out, np.arange(len(held_out))
    grams = [images @ images.T for images in np.split(gallery, np.cumsum(np.bincount(labels))[:-1])]
    whole = spectrum(gallery)
    left = whole.left()
    products = left @ (left[held_out] * whole.values).T
    errors = []
    for strength in strengths:
        kept = whole.values / (whole.values + strength * whole.values.sum() / len(gallery))
        codes = left @ (left[held_out] * kept).T
        codes /= 1 - codes[own]
        codes[own] = 0
        errors.append(smoothed_error(_crc_scores(codes, products, products[own], grams), labels[held_out]))
    return errors
