"""Adaptive principal component analysis (Chen, Shan and Lovell, section 2)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils._param_validation import Interval

from odvlab.linalg import Floats, signs, spectrum, unit_rows
from odvlab.methods.apca.samples import Codes, Samples, training_samples
from odvlab.methods.apca.warp import Powers, measure, tune
from odvlab.methods.base import Recognizer
from odvlab.methods.neighbours import nearest_image_scores
from odvlab.methods.projection import FEWEST_FOR_COSINE
from odvlab.methods.settings import METRIC, SIZE, checked_size

PAPER_FEATURES = 40

_POWER = [Interval(Real, -8, 8, closed="both"), None]


class APCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Recognizer):
    """Adaptive PCA: eigenfaces, then a warp that plays down light and expression, then the nearest image.

    An image's PCA features s become ::

        Z Γ R s                                                     (Eq. 6)

    R rotates to the axes of the within-person covariance, whose variances are λ. Z = diag(λ^p) whitens (Eq. 1).
    Γ = diag(ITV^q) favours the axes that change with the person more than with the condition (Eq. 2-3).

    Parameters
    ----------
    n_components : int, optional
        The paper's number of features m. By default 40, or fewer if the training set is small.
    p, q : float, optional
        The powers, within ±8. By default they minimise the error measure OPT (Eq. 5) on the training people.
        `p=0` switches whitening off, and `q=0` filtering.
    pca : bool, default=True
        False warps the input's own features, which must be few, and ignores `n_components`.
    rotate : bool, default=True
        False keeps the principal axes.
    reference : label, optional
        The condition of the images that OPT enrols: neutral, in normal light. By default the one that most
        people have, and of several the one whose images lie nearest to their people's means.
    metric : {"euclidean", "cosine", "auto"}, default="euclidean"
        How features are matched. "auto" is the cosine from 10 features up, and the distance below that.
    unit_length : bool, default=True
        Scale each image to length 1 first, which removes the overall brightness.

    Attributes
    ----------
    warp_ : Warp
        R, λ, ITV and the powers.
    p_, q_ : float
        The powers in use.
    n_components_ : int
        The number of features in use.
    reference_ : label or None
        The reference condition in use.
    mean_ : ndarray of shape (d,)
        The mean image.
    components_ : ndarray of shape (n_components_, d)
        The warped eigenfaces: an image x has the features `components_` · (x − `mean_`).

    References
    ----------
    Chen, Shan and Lovell, "Robust Face Recognition in Rotated Eigenspaces", section 2.

    Examples
    --------
    Learn how faces vary from 30 people, and recognise 10 others from one image each.

    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").resized(28, 23)
    >>> model = odvlab.APCA(20).fit(faces.images[:300], faces.people[:300])
    >>> model = model.set_gallery(faces.images[300::10], faces.people[300::10])
    >>> model.score(faces.images[301::2], faces.people[301::2]) > 0.7
    True
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_components": SIZE,
        "p": _POWER,
        "q": _POWER,
        "pca": ["boolean"],
        "rotate": ["boolean"],
        "reference": "no_validation",
        "metric": METRIC,
        "unit_length": ["boolean"],
    }

    def __init__(
        self,
        n_components: int | None = None,
        p: float | None = None,
        q: float | None = None,
        pca: bool = True,
        rotate: bool = True,
        reference: Any = None,
        metric: str = "euclidean",
        unit_length: bool = True,
    ) -> None:
        self.n_components = n_components
        self.p = p
        self.q = q
        self.pca = pca
        self.rotate = rotate
        self.reference = reference
        self.metric = metric
        self.unit_length = unit_length

    def fit(self, X: ArrayLike, y: ArrayLike, condition: ArrayLike | None = None) -> Self:
        """Learn the eigenfaces and the warp from some people, and enrol the same people.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, d)
            Grey pictures, or rows of features. At least two people need several each.
        y : array-like of shape (n,)
            The person in each: all names, or all whole numbers.
        condition : array-like of shape (n,), optional
            The light or expression in each, by any labels. None, NaN and "" mark gaps.

        Returns
        -------
        self
        """
        return self._fit(X, y, condition=condition)

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        images, self.reference_ = training_samples(
            self._prepare(rows), people, side["condition"], self.reference
        )
        everyone = np.unique(images.people)
        axes, samples = self._eigenspace(images, everyone, [everyone]) if self.pca else self._own_axes(images)
        warp = measure(samples, None if self.rotate else np.eye(len(axes)))  # R, λ and ITV (Eq. 2)
        self.warp_ = tune(warp, samples, self._powers())  # p and q (Eq. 5)
        self.components_ = self.warp_.matrix @ axes  # Eq. 6
        return self._encode(rows)

    def transform(self, X: ArrayLike) -> Floats:
        """Map images to the warped eigenspace.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, d)
            The images, shaped as in `fit`.

        Returns
        -------
        ndarray of shape (n, n_components_)
        """
        return self._in_batches(X, self._encode)

    def _encode(self, rows: Floats) -> Floats:
        return (self._prepare(rows) - self.mean_) @ self.components_.T

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Name the person whose gallery image is nearest to each probe in the warped eigenspace (Eq. 4).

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

    def _score(self, features: Floats) -> Floats:
        size = self.n_components_
        cosine = self.metric == "cosine" or (self.metric == "auto" and size >= FEWEST_FOR_COSINE)
        return nearest_image_scores(features, self.gallery_, self.gallery_counts_, [size], [cosine])[:, 0]

    @property
    def p_(self) -> float | tuple[float, ...]:
        """The whitening power in use."""
        return self.warp_.p

    @property
    def q_(self) -> float | tuple[float, ...]:
        """The filtering power in use."""
        return self.warp_.q

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _ignores_scale(self) -> bool:
        return self.unit_length

    def _prepare(self, rows: Floats) -> Floats:
        return unit_rows(rows) if self.unit_length else rows

    def _powers(self) -> Powers:
        """The default grid for each power that is left open."""
        given = {name: power for name, power in (("p", self.p), ("q", self.q)) if power is not None}
        return Powers(**{name: np.array([power], dtype=float) for name, power in given.items()})

    def _eigenspace(self, images: Samples, basis: Codes, groups: Sequence[Codes]) -> tuple[Floats, Samples]:
        """The eigenfaces (m, d) of the people `basis`, and all `images` along them. Sets `mean_`.

        Each of the `groups` of people will give a covariance, so m cannot exceed its rank. Near that limit
        the least variances are mere chance, so by default m stops at three quarters of it.
        """
        rows = images.of(basis).features
        if (rows == rows[0]).all():
            raise ValueError(
                f"These training images of {rows.shape[1]} feature(s) are all alike. Give different images, or "
                "set unit_length=False if they differ only in length."
            )
        self.mean_ = rows.mean(axis=0)
        axes = spectrum(rows - self.mean_, int(self.n_components or PAPER_FEATURES)).axes()
        axes = axes * signs(axes)[:, None]
        samples = replace(images, features=(images.features - self.mean_) @ axes.T)
        parts = [samples.of(group) for group in groups]
        rank = min(part.varying(np.linalg.eigvalsh(part.covariance)) for part in parts)
        default = max(1, 3 * min(len(part.probes) for part in parts) // 4)
        self.n_components_ = checked_size("n_components", self.n_components, rank, default)
        return axes[: self.n_components_], samples.leading(self.n_components_)

    def _own_axes(self, images: Samples) -> tuple[Floats, Samples]:
        """As `_eigenspace`, with each of the input's features as an axis."""
        self.n_components_ = images.features.shape[1]
        if self.n_components_ > len(images.probes):
            raise ValueError(
                f"These images can give a within-person covariance of at most {len(images.probes)} features, "
                f"not of all {self.n_components_}. Leave pca=True."
            )
        self.mean_ = images.features.mean(axis=0)
        return np.eye(self.n_components_), replace(images, features=images.features - self.mean_)
