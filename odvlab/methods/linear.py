"""The linear baselines that start from principal components."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags, check_array
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

from odvlab.linalg import EPSILON, Floats, unit_rows
from odvlab.methods.discriminant import (
    fisher_discriminant,
    person_labels,
    person_means,
    within_person_deviations,
)
from odvlab.methods.projection import Projection
from odvlab.methods.settings import (
    NOT_NEGATIVE,
    PAPER_SIZE,
    REGULARIZATIONS,
    SIZE,
    candidates,
    checked_size,
    size_limit,
)
from odvlab.methods.validation import as_images


class Eigenfaces(Projection):
    """Principal component analysis (PCA), then the nearest gallery image.

    The axes are the leading eigenvectors of Σ (x − m)(x − m)ᵀ, for the training images x and their mean m.

    Parameters
    ----------
    n_components : int, optional
        The number of axes. By default 198, or as many as exist if fewer.
    metric : {"euclidean", "cosine", "auto"}, default="euclidean"
        How features are matched. "auto" is the cosine from 10 components up, and the distance below that.
    unit_length : bool, default=True
        Scale each image to length 1 first, which removes the overall brightness.

    Attributes
    ----------
    mean_ : ndarray of shape (d,)
        The mean image.
    components_ : ndarray of shape (n_components_, d)
        The eigenfaces, as orthonormal rows.
    n_components_ : int
        The number of axes in use.

    References
    ----------
    Turk and Pentland, "Eigenfaces for recognition", Journal of Cognitive Neuroscience, 1991.

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").resized(28, 23)
    >>> model = odvlab.Eigenfaces(20).fit(faces.images[::2], faces.people[::2])
    >>> model.score(faces.images[1::2], faces.people[1::2]) > 0.85
    True
    >>> model.inverse_transform(model.transform(faces.images[:3])).shape
    (3, 28, 23)
    """

    _parameter_constraints: ClassVar = {**Projection._parameter_constraints, "n_components": SIZE}

    def __init__(
        self, n_components: int | None = None, metric: str = "euclidean", unit_length: bool = True
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.unit_length = unit_length

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the eigenfaces of some images, and enrol the people in them.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, d)
            Grey pictures, or rows of pixels or of any other features.
        y : array-like of shape (n,), optional
            The person in each. The axes do not depend on it. Without it, each image is enrolled under its
            own number, from 0.

        Returns
        -------
        self
        """
        return self._fit(X, np.arange(len(as_images(X))) if y is None else y)

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Rebuild images from their features, as `mean_` + X · `components_`.

        Parameters
        ----------
        X : array-like of shape (n, n_components_)
            Features, as `transform` gives them.

        Returns
        -------
        ndarray of shape (n, h, w) or (n, d)
            Images shaped as in `fit`. With `unit_length=True` they approach the originals scaled to length 1,
            since the features do not hold the brightness.
        """
        check_is_fitted(self)
        features = check_array(X)
        if features.shape[1] != self.size_:
            raise ValueError(f"Expected features of shape (n, {self.size_}), got {features.shape}.")
        return (self.mean_ + features @ self.components_).reshape(-1, *self.image_shape_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        return self._keep(*_principal_axes(self, rows))


class PRM(Projection):
    """The probabilistic reasoning model: PCA with each axis divided by its within-person deviation.

    A probe goes to the nearest gallery image. The merged-APCA paper compares with PRM without defining it, so
    this is our interpretation.

    Parameters
    ----------
    n_components : int, optional
        The number of axes. By default 198, or as many as exist if fewer.
    metric : {"auto", "cosine", "euclidean"}, default="auto"
        How features are matched. "auto" is the cosine from 10 components up, and the distance below that.
    unit_length : bool, default=True
        Scale each image to length 1 first, which removes the overall brightness.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, d)
        The scaled axes.
    n_components_ : int
        The number of axes in use.

    References
    ----------
    Chen, Shan and Lovell, "Robust face recognition in rotated eigenspaces".

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").resized(28, 23)
    >>> model = odvlab.PRM(40).fit(faces.images[::2], faces.people[::2])
    >>> model.score(faces.images[1::2], faces.people[1::2]) > 0.85
    True
    """

    _parameter_constraints: ClassVar = {**Projection._parameter_constraints, "n_components": SIZE}

    def __init__(
        self, n_components: int | None = None, metric: str = "auto", unit_length: bool = True
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.unit_length = unit_length

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        axes, coordinates = _principal_axes(self, rows)
        within = np.square(within_person_deviations(coordinates, people)).sum(axis=0)
        if within.min() <= len(rows) * EPSILON * np.square(coordinates[:, 0]).sum():
            raise ValueError(
                "PRM divides by the variation within people, and these training images have none along "
                "some axis. Give different images of each person, or use Eigenfaces."
            )
        deviations = np.sqrt(within / len(rows))
        return self._keep(axes / deviations[:, None], coordinates / deviations)


def _principal_axes(model: Eigenfaces | PRM, rows: Floats) -> tuple[Floats, Floats]:
    """The axes (k, d) that `model` asks for, and `rows` along them. Sets its `mean_` and `size_limit_`."""
    wanted = model.n_components or PAPER_SIZE
    principal = model._principal_components(rows, wanted)
    model.size_limit_ = size_limit(len(principal.values), wanted, min(len(rows) - 1, rows.shape[1]))
    size = checked_size("n_components", model.n_components, len(principal.values))
    return principal.axes(size), principal.coordinates(size)


class Fisherfaces(Projection):
    """PCA, then Fisher's discriminant (FDA, FLD), then the nearest gallery image.

    The axes w solve S_b w = γ (S_w + λI) w for the largest γ, where S_b and S_w are the scatter between and
    within people. By default every principal component is kept and λ is tuned. The plain method has
    `regularization=0`, and needs an `n_pca` well below images − people: at that limit S_w is nearly singular.

    Parameters
    ----------
    n_components : int, optional
        The number of axes. By default all, which is min(people − 1, `n_pca`).
    n_pca : int, optional
        The principal components kept first. By default all.
    regularization : float, optional
        λ as a multiple of the mean eigenvalue of S_w + S_b. By default it is chosen by leave-one-out on the
        training images.
    metric : {"auto", "cosine", "euclidean"}, default="auto"
        How features are matched. "auto" is the cosine from 10 components up, and the distance below that.
    unit_length : bool, default=True
        Scale each image to length 1 first, which removes the overall brightness.
    axes : {"whitened", "unit"}, default="whitened"
        The length of each axis: wᵀ(S_w + λI)w = the number of images, or ‖w‖ = 1.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, d)
        The axes, the most discriminative first.
    n_components_, n_pca_ : int
        The sizes in use.
    regularization_ : float
        The value in use.

    References
    ----------
    Belhumeur, Hespanha and Kriegman, "Eigenfaces vs. Fisherfaces: recognition using class specific linear
    projection", IEEE Transactions on Pattern Analysis and Machine Intelligence, 1997.

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").resized(28, 23)
    >>> model = odvlab.Fisherfaces().fit(faces.images[::2], faces.people[::2])
    >>> model.n_components_, model.score(faces.images[1::2], faces.people[1::2]) > 0.9
    (39, True)
    """

    _parameter_constraints: ClassVar = {
        **Projection._parameter_constraints,
        "n_components": SIZE,
        "n_pca": SIZE,
        "regularization": NOT_NEGATIVE,
        "axes": [StrOptions({"whitened", "unit"})],
    }
    axes: str = "whitened"

    def __init__(
        self,
        n_components: int | None = None,
        n_pca: int | None = None,
        regularization: float | None = None,
        metric: str = "auto",
        unit_length: bool = True,
        axes: str = "whitened",
    ) -> None:
        self.n_components = n_components
        self.n_pca = n_pca
        self.regularization = regularization
        self.metric = metric
        self.unit_length = unit_length
        self.axes = axes

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        principal = self._principal_components(rows, self.n_pca)
        self.n_pca_ = checked_size("n_pca", self.n_pca, len(principal.values), default=len(rows))
        coordinates = principal.coordinates(self.n_pca_)
        strengths = candidates(self.regularization, REGULARIZATIONS)
        directions, self.regularization_, _ = fisher_discriminant(rows, coordinates, people, strengths)
        self.size_limit_ = len(directions)
        directions = directions[: checked_size("n_components", self.n_components, len(directions), len(rows))]
        if self.axes == "unit":
            directions = unit_rows(directions)
        return self._keep(principal.combined_axes(directions), coordinates @ directions.T)


class MLDA(Fisherfaces):
    """The Gaussian maximum-a-posteriori rule in Fisher's space.

    A probe's features z come from Fisher's discriminant, S_b w = γ (S_w + λI) w, in whose space all people
    share the identity as their covariance. Person i scores log pᵢ − ½‖z − mᵢ‖², where mᵢ is their mean and pᵢ
    their share of the gallery. The ODV paper compares with MLDA without defining it, so this is our
    interpretation.

    Parameters
    ----------
    n_components : int, optional
        The number of axes. By default all, which is min(people − 1, `n_pca`).
    n_pca : int, optional
        The principal components kept first. By default all.
    regularization : float, optional
        λ as a multiple of the mean eigenvalue of S_w + S_b. By default it is chosen by leave-one-out on the
        training images.
    unit_length : bool, default=True
        Scale each image to length 1 first, which removes the overall brightness.

    Attributes
    ----------
    means_ : ndarray of shape (people, n_components_)
        Each enrolled person's mean features.
    n_components_, n_pca_ : int
        The sizes in use.
    regularization_ : float
        The value in use.

    References
    ----------
    Wang, You, Li and Xu, "Orthogonal discriminant vector for face recognition across pose", Pattern
    Recognition, 2012, section 4.

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").resized(28, 23)
    >>> model = odvlab.MLDA().fit(faces.images[::2], faces.people[::2])
    >>> model.score(faces.images[1::2], faces.people[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        n_components: int | None = None,
        n_pca: int | None = None,
        regularization: float | None = None,
        unit_length: bool = True,
    ) -> None:
        self.n_components = n_components
        self.n_pca = n_pca
        self.regularization = regularization
        self.unit_length = unit_length

    def _index(self) -> None:
        self.means_ = person_means(self.gallery_, person_labels(self.gallery_people_))

    def _score_by_size(self, features: Floats, sizes: list[int]) -> Floats:
        log_priors = np.log(self.gallery_counts_ / len(self.gallery_))
        scores = np.empty((len(features), len(sizes), len(self.means_)))
        for position, size in enumerate(sizes):
            probes, means = features[:, :size], self.means_[:, :size]
            squares = np.square(probes).sum(axis=1, keepdims=True) + np.square(means).sum(axis=1)
            scores[:, position] = log_priors + probes @ means.T - squares / 2
        return scores
