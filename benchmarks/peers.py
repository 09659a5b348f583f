"""Three classical recognisers from other libraries, as estimators for `odvlab.compare`. Notebook 07 runs them."""

from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.feature import hog
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils import Tags

from odvlab.linalg import Floats, unit_rows


def classical_peers(pictures: Floats) -> dict[str, Any]:
    """The three methods by name, for a comparison on `pictures` (n, h, w).

    HOG learns nothing, so its features are computed here once, and not for every split. Its cells are 8 pixels
    wide, or 4 in pictures of under 64 pixels a side.
    """
    cell = 8 if min(pictures.shape[1:]) >= 64 else 4
    settings = {"pixels_per_cell": (cell, cell), "cells_per_block": (2, 2), "transform_sqrt": True}
    histograms = unit_rows(np.array([hog(picture, **settings) for picture in pictures]))
    return {"HOG + ridge": (histograms, RidgeClassifier(alpha=0.1)), "PCA + LDA": PcaLda(), "LBPH": LBPH()}


class LBPH(BaseEstimator):
    """OpenCV's histograms of local binary patterns, with its default settings."""

    def fit(self, X: Floats, y: NDArray[Any]) -> Self:
        """Enrol pictures (n, h, w) from 0 to 1, which show the people `y` (n,)."""
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.recognizer_ = cv2.face.LBPHFaceRecognizer_create()
        self.recognizer_.train(_as_bytes(X), labels.astype(np.int32))
        return self

    def match_scores(self, X: Floats) -> Floats:
        """Minus the distance to each person's closest picture, (probes, people)."""
        scores = np.full((len(X), len(self.classes_)), -np.inf)
        for row, probe in zip(scores, _as_bytes(X), strict=True):
            collector = cv2.face.StandardCollector_create()
            self.recognizer_.predict_collect(probe, collector)
            labels, distances = np.transpose(collector.getResults())
            np.maximum.at(row, labels.astype(int), -distances)
        return scores

    def predict(self, X: Floats) -> NDArray[Any]:
        """The person of the closest picture, (probes,)."""
        return self.classes_[[self.recognizer_.predict(probe)[0] for probe in _as_bytes(X)]]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True  # So `compare` passes pictures, and not flat rows.
        return tags


class PcaLda(TransformerMixin, BaseEstimator):
    """scikit-learn's LDA on 200 principal components, or on one for every three images if that is fewer."""

    def fit(self, X: Floats, y: NDArray[Any]) -> Self:
        """Learn from rows of pixels (n, d), which show the people `y` (n,)."""
        pca = PCA(min(200, len(X) // 3), random_state=0)
        self.steps_ = make_pipeline(Normalizer(), pca, LinearDiscriminantAnalysis()).fit(X, y)
        return self

    def transform(self, X: Floats) -> Floats:
        """The discriminant features (n, f), which `compare` matches by the cosine."""
        return self.steps_.transform(X)


def _as_bytes(pictures: Floats) -> list[NDArray[np.uint8]]:
    return list(np.rint(255 * pictures).astype(np.uint8))
