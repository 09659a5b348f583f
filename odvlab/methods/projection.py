"""Methods that project images and then match the nearest gallery image."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from odvlab.linalg import Floats, Spectrum, signs, spectrum, unit_rows
from odvlab.methods.base import NestedRecognizer
from odvlab.methods.neighbours import nearest_image_scores
from odvlab.methods.settings import METRIC

# From this many components up, metric="auto" is the cosine.
FEWEST_FOR_COSINE = 10


class Projection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NestedRecognizer):
    """Nearest neighbour after the projection (x − `mean_`) · `components_`ᵀ.

    A subclass's `_learn` sets `mean_` and `components_` from `_prepare(rows)`. A person's score is that of
    their closest gallery image: minus the Euclidean distance, or the cosine, as `metric` says. "auto" is the
    cosine, except below 10 components, where too little is left once the length is ignored.

    Attributes
    ----------
    mean_ : ndarray of shape (d,)
        The origin of the features.
    components_ : ndarray of shape (k, d)
        The axes.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {"metric": METRIC, "unit_length": ["boolean"]}

    unit_length: bool
    metric: str = "euclidean"
    mean_: Floats
    components_: Floats

    def transform(self, X: ArrayLike) -> Floats:
        """Project images on the fitted axes.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, d)
            The images, shaped as in `fit`.

        Returns
        -------
        ndarray of shape (n, k)
            Their features.
        """
        return self._in_batches(X, self._encode)

    @property
    def _n_features_out(self) -> int:
        return self.size_

    @property
    def size_(self) -> int:
        """The number of components fitted."""
        return self.gallery_.shape[1]

    def _prepare(self, rows: Floats) -> Floats:
        """The images at the length that `unit_length` asks for, as a new array."""
        return unit_rows(rows) if self.unit_length else rows.copy()

    def _centred(self, rows: Floats) -> tuple[Floats, Floats]:
        """The prepared training `rows` less their mean, and that mean."""
        if all(np.array_equal(row, rows[0]) for row in rows):
            raise ValueError("Nothing can be learned from 1 sample, or from copies of it. Add other images.")
        prepared = self._prepare(rows)
        if all(np.array_equal(row, prepared[0]) for row in prepared):
            raise ValueError(
                f"At unit length, these images of {rows.shape[1]} feature(s) are all alike. Set unit_length=False."
            )
        mean = prepared.mean(axis=0)
        prepared -= mean
        return prepared, mean

    def _principal_components(self, rows: Floats, count: int | None = None) -> Spectrum:
        """Set `mean_`, and decompose the prepared and centred `rows`."""
        centred, self.mean_ = self._centred(rows)
        return spectrum(centred, count)

    def _keep(self, components: Floats, features: Floats) -> Floats:
        """Set `components_` (k, d) under the sign rule, and return the training `features` to match."""
        flips = signs(components)
        self.components_, self.n_components_ = components * flips[:, None], len(components)
        return features * flips

    def _ignores_scale(self) -> bool:
        return self.unit_length

    def _encode(self, rows: Floats) -> Floats:
        prepared = self._prepare(rows)
        prepared -= self.mean_
        return prepared @ self.components_.T

    def _score_by_size(self, features: Floats, sizes: list[int]) -> Floats:
        cosine = [
            self.metric == "cosine" or (self.metric == "auto" and size >= FEWEST_FOR_COSINE) for size in sizes
        ]
        return nearest_image_scores(features, self.gallery_, self.gallery_counts_, sizes, cosine)
