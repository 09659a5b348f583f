"""Eigenfaces and Fisherfaces in the feature space of a Gaussian kernel."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from odvlab.linalg import Floats, positive_eigenpairs
from odvlab.methods.discriminant import Discriminant, fisher_discriminant, person_labels
from odvlab.methods.projection import Projection
from odvlab.methods.settings import (
    PAPER_SIZE,
    POSITIVE,
    REGULARIZATIONS,
    SIZE,
    Sample,
    candidates,
    checked_size,
    sample_of_people,
    size_limit,
)

# Multiples of the mean squared distance between training images. The widest is nearly linear.
_WIDTHS = (32.0, 8.0, 2.0, 1.0, 0.5, 0.25)


class _KernelProjection(Projection):
    """A projection of the kernel values k(x, xⱼ) = exp(−‖x − xⱼ‖² / (`width_` · `spread_`)).

    `centres_` (n, d) holds the training images xⱼ less their mean `origin_`. `spread_` is the mean squared
    distance between them, which frees the width from the pixels' scale. `components_` is (k, n).
    """

    _parameter_constraints: ClassVar = {
        **Projection._parameter_constraints,
        "n_components": SIZE,
        "width": POSITIVE,
        "regularization": POSITIVE,
    }
    width: float | None

    def _width_error(self, kernel: Floats, sample: Sample) -> float:
        """The held-out error of the method on a `sample` of the training images, given their `kernel`."""
        raise NotImplementedError

    def _kernel_components(
        self, rows: Floats, people: NDArray[Any], count: int | None = None
    ) -> tuple[Floats, Floats]:
        """Choose the width, and return the eigenvalues and eigenvectors of the centred kernel matrix."""
        widths = candidates(self.width, _WIDTHS)
        centres, self.origin_ = self._centred(rows)
        products = centres @ centres.T
        self.centres_, self.centre_squares_ = centres, products.diagonal().copy()
        self.spread_ = 2 * float(self.centre_squares_.mean())
        distances = self._distances(products, self.centre_squares_)

        sample = sample_of_people(rows, person_labels(people))

        def error(width: float) -> float:
            return self._width_error(
                _gaussian(distances[np.ix_(sample.images, sample.images)], width), sample
            )

        self.width_ = min(widths, key=error) if len(widths) > 1 else widths[0]
        kernel = _gaussian(distances, self.width_)
        self.mean_ = kernel.mean(axis=0)
        return positive_eigenpairs(_centre(kernel, self.mean_), count)

    def _encode(self, rows: Floats) -> Floats:
        images = self._prepare(rows)
        images -= self.origin_
        distances = self._distances(images @ self.centres_.T, np.einsum("ij,ij->i", images, images))
        return _centre(_gaussian(distances, self.width_), self.mean_) @ self.components_.T

    def _distances(self, products: Floats, squares: Floats) -> Floats:
        """Turn `products` with the centres, in place, into squared distances over `spread_`."""
        products *= -2 / self.spread_
        products += squares[:, None] / self.spread_
        products += self.centre_squares_ / self.spread_
        return products


class KernelEigenfaces(_KernelProjection):
    """Kernel PCA (KPCA) with a Gaussian kernel, then the nearest gallery image.

    The kernel is k(x, y) = exp(−‖x − y‖² / (width · s)), where s is the mean squared distance between training
    images. The axes are the leading eigenvectors of the centred kernel matrix.

    Parameters
    ----------
    n_components : int, optional
        The number of axes. By default 198, or as many as exist if fewer.
    width : float, optional
        The kernel's width, as a multiple of s. By default it is chosen on held-out training images.
    metric : {"euclidean", "cosine", "auto"}, default="euclidean"
        How features are matched. "auto" is the cosine from 10 components up, and the distance below that.
    unit_length : bool, default=True
        Scale each image to length 1 first, which removes the overall brightness.

    Attributes
    ----------
    n_components_ : int
        The number of axes in use.
    width_ : float
        The width in use.

    References
    ----------
    Yang, "Kernel Eigenfaces vs. Kernel Fisherfaces: face recognition using kernel methods", IEEE Conference on
    Automatic Face and Gesture Recognition, 2002.

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").resized(28, 23)
    >>> model = odvlab.KernelEigenfaces(width=2).fit(faces.images[::2], faces.people[::2])
    >>> model.score(faces.images[1::2], faces.people[1::2]) > 0.85
    True
    """

    def __init__(
        self,
        n_components: int | None = None,
        width: float | None = None,
        metric: str = "euclidean",
        unit_length: bool = True,
    ) -> None:
        self.n_components = n_components
        self.width = width
        self.metric = metric
        self.unit_length = unit_length

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        wanted = self.n_components or PAPER_SIZE
        values, vectors = self._kernel_components(rows, people, wanted)
        self.size_limit_ = size_limit(len(values), wanted, len(rows) - 1)
        checked_size("n_components", self.n_components, len(values))
        return self._keep((vectors / np.sqrt(values)).T, vectors * np.sqrt(values))

    def _width_error(self, kernel: Floats, sample: Sample) -> float:
        columns = kernel[:, sample.learning]
        columns = _centre(columns, columns[sample.learning].mean(axis=0))
        # With every component kept, all widths would rank the neighbours alike.
        values, vectors = positive_eigenpairs(columns[sample.learning], max(1, columns.shape[1] // 4))
        return sample.error(columns @ (vectors / np.sqrt(values)), cosine=self.metric != "euclidean")


class KernelFisherfaces(_KernelProjection):
    """Kernel PCA with a Gaussian kernel, then Fisher's discriminant (KFDA) and the nearest gallery image.

    The kernel is k(x, y) = exp(−‖x − y‖² / (width · s)), where s is the mean squared distance between training
    images. In its feature space the axes solve S_b w = γ (S_w + λI) w for the largest γ, where S_b and S_w are
    the scatter between and within people.

    Parameters
    ----------
    n_components : int, optional
        The number of axes. By default all, which is people − 1.
    width : float, optional
        The kernel's width, as a multiple of s. By default it is chosen on held-out training images.
    regularization : float, optional
        λ as a multiple of the mean eigenvalue of S_w + S_b. It must be positive, as S_w is always singular in
        this space. By default it is chosen by leave-one-out on the training images.
    metric : {"auto", "cosine", "euclidean"}, default="auto"
        How features are matched. "auto" is the cosine from 10 components up, and the distance below that.
    unit_length : bool, default=True
        Scale each image to length 1 first, which removes the overall brightness.

    Attributes
    ----------
    n_components_ : int
        The number of axes in use.
    width_, regularization_ : float
        The values in use.

    References
    ----------
    Yang, "Kernel Eigenfaces vs. Kernel Fisherfaces: face recognition using kernel methods", IEEE Conference on
    Automatic Face and Gesture Recognition, 2002.

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").resized(28, 23)
    >>> model = odvlab.KernelFisherfaces(width=2).fit(faces.images[::2], faces.people[::2])
    >>> model.score(faces.images[1::2], faces.people[1::2]) > 0.85
    True
    """

    def __init__(
        self,
        n_components: int | None = None,
        width: float | None = None,
        regularization: float | None = None,
        metric: str = "auto",
        unit_length: bool = True,
    ) -> None:
        self.n_components = n_components
        self.width = width
        self.regularization = regularization
        self.metric = metric
        self.unit_length = unit_length

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        values, vectors = self._kernel_components(rows, people)
        coordinates = vectors * np.sqrt(values)
        directions, self.regularization_, _ = self._discriminant(rows, coordinates, people)
        self.size_limit_ = len(directions)
        directions = directions[: checked_size("n_components", self.n_components, len(directions), len(rows))]
        return self._keep((directions / np.sqrt(values)) @ vectors.T, coordinates @ directions.T)

    def _width_error(self, kernel: Floats, sample: Sample) -> float:
        values, vectors = positive_eigenpairs(_centre(kernel, kernel.mean(axis=0)))
        coordinates = vectors * np.sqrt(values)  # The sample is small enough to leave out every image.
        return self._discriminant(coordinates, coordinates, sample.labels).error

    def _discriminant(self, rows: Floats, coordinates: Floats, people: NDArray[Any]) -> Discriminant:
        strengths = candidates(self.regularization, REGULARIZATIONS)
        return fisher_discriminant(rows, coordinates, people, strengths)


def _gaussian(distances: Floats, width: float) -> Floats:
    """The kernel less 1, in place. Centring removes the 1 anyway, and a wide kernel keeps its digits."""
    distances /= -width
    return np.expm1(distances, out=distances)


def _centre(kernel: Floats, training_mean: Floats) -> Floats:
    """Move the origin of the feature space to the training images' mean, in place."""
    kernel -= training_mean
    kernel -= kernel.mean(axis=1, keepdims=True)
    return kernel
