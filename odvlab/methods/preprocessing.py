"""Steps before a method in a scikit-learn pipeline. Each treats every image alone and keeps its shape."""

from __future__ import annotations

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import validate_data

from odvlab.linalg import Floats, unit_rows
from odvlab.methods.validation import as_images

_POSITIVE = [Interval(Real, 0, None, closed="neither")]


class _ImageStep(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A step that learns nothing, so that nothing can pass from one image to another."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {}
    _needs_pictures = False

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Check the settings and the images. There is nothing to learn, so `transform` works without this.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, d)
            Grey pictures, or rows where the step allows them.
        y : ignored

        Returns
        -------
        self
        """
        images = self._checked(X)
        validate_data(self, X, skip_check_array=True, ensure_2d=False)
        self.n_features_in_ = images[0].size
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Process each image.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, d)
            Grey pictures, or rows where the step allows them.

        Returns
        -------
        ndarray
            The processed images, shaped as `X`.
        """
        images = self._checked(X)
        if images.ndim == 2:
            validate_data(self, X, reset=False, skip_check_array=True)
        return self._apply(images)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Let a pipeline ask its steps for tables. This one still gives arrays, as pictures fit in no table.

        Parameters
        ----------
        transform : ignored

        Returns
        -------
        self
        """
        return self

    def _checked(self, X: ArrayLike) -> Floats:
        self._validate_params()
        images = as_images(X).astype(np.float64, copy=False)
        assert_all_finite(images, input_name="X")
        if self._needs_pictures and images.ndim != 3:
            raise ValueError(
                f"{type(self).__name__} needs pictures (n, height, width), got shape {images.shape}. "
                "Reshape your data, and put this step before any that flattens it."
            )
        return images

    def _apply(self, images: Floats) -> Floats:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.three_d_array = True
        tags.input_tags.two_d_array = not self._needs_pictures
        return tags


class UnitLength(_ImageStep):
    """Divide each image by its Euclidean length, which cancels the strength of the light.

    Examples
    --------
    >>> UnitLength().transform([[3, 4]])
    array([[0.6, 0.8]])
    """

    def _apply(self, images: Floats) -> Floats:
        return unit_rows(images.reshape(len(images), -1)).reshape(images.shape)


class EqualizeHistogram(_ImageStep):
    """Replace each pixel by the share of its image's pixels that are no brighter.

    Examples
    --------
    >>> EqualizeHistogram().transform([[0, 10, 10, 200]])
    array([[0.25, 0.75, 0.75, 1.  ]])
    """

    def _apply(self, images: Floats) -> Floats:
        shares = np.empty(images.shape)
        for image, result in zip(images, shares, strict=True):
            _, levels, counts = np.unique(image, return_inverse=True, return_counts=True)
            result[...] = (np.cumsum(counts) / image.size)[levels]
        return shares


class TanTriggs(_ImageStep):
    """Tan and Triggs' normalisation of lighting. Results lie between −tau and tau.

    I ← I^gamma; I ← G(inner) * I − G(outer) * I; I ← I / mean(|I|^alpha)^(1/alpha);
    I ← I / mean(min(tau, |I|)^alpha)^(1/alpha); I ← tau tanh(I / tau).

    Parameters
    ----------
    gamma : float, default=0.2
        The power that brightens shadows.
    inner, outer : float, default=1.0 and 2.0
        The deviations of the two Gaussians G, in pixels.
    alpha : float, default=0.1
        The power that lessens the pull of large values on the contrast.
    tau : float, default=10.0
        The limit on large values.

    References
    ----------
    Tan and Triggs, "Enhanced local texture feature sets for face recognition under difficult lighting
    conditions", IEEE Transactions on Image Processing, 2010.

    Examples
    --------
    >>> pictures = np.random.default_rng(0).random((2, 8, 8))
    >>> np.allclose(TanTriggs().transform(pictures), TanTriggs().transform(255 * pictures))
    True
    """

    _parameter_constraints: ClassVar = {
        "gamma": _POSITIVE,
        "inner": [Interval(Real, 0, None, closed="left")],
        "outer": _POSITIVE,
        "alpha": _POSITIVE,
        "tau": _POSITIVE,
    }
    _needs_pictures = True

    def __init__(
        self,
        gamma: float = 0.2,
        inner: float = 1.0,
        outer: float = 2.0,
        alpha: float = 0.1,
        tau: float = 10.0,
    ) -> None:
        self.gamma = gamma
        self.inner = inner
        self.outer = outer
        self.alpha = alpha
        self.tau = tau

    def _apply(self, images: Floats) -> Floats:
        if self.inner >= self.outer:
            raise ValueError(f"{self!r} needs inner < outer.")
        if images.min() < 0:
            raise ValueError("TanTriggs needs brightness values, none negative. Make it the first step.")
        return np.array([self._normalised(image) for image in images])

    def _normalised(self, image: Floats) -> Floats:
        bright = image**self.gamma
        edges = gaussian_filter(bright, self.inner) - gaussian_filter(bright, self.outer)
        # In flat areas only rounding error is left, which the small power alpha would blow up.
        edges[np.abs(edges) < 1e-12 * bright.max()] = 0
        for limit in (np.inf, self.tau):
            edges /= np.mean(np.minimum(np.abs(edges), limit) ** self.alpha) ** (1 / self.alpha) or 1
        return self.tau * np.tanh(edges / self.tau)


class BlankFace(_ImageStep):
    """A control: black out the middle of each picture. What a method still scores, it owes to the rest.

    Parameters
    ----------
    border : float between 0 and 0.5, default=0.1
        The share of the width and of the height that is kept on each side.

    Examples
    --------
    >>> BlankFace(0.25).transform(np.ones((1, 3, 4)))
    array([[[1., 1., 1., 1.],
            [1., 0., 0., 1.],
            [1., 1., 1., 1.]]])
    """

    _parameter_constraints: ClassVar = {"border": [Interval(Real, 0, 0.5, closed="neither")]}
    _needs_pictures = True

    def __init__(self, border: float = 0.1) -> None:
        self.border = border

    def _apply(self, images: Floats) -> Floats:
        top, left = (max(1, round(self.border * side)) for side in images.shape[1:])
        blanked = images.copy()
        blanked[:, top:-top, left:-left] = 0
        # A black border would leave a blank image, which no method takes.
        blanked[~blanked.any(axis=(1, 2)), top:-top, left:-left] = 1
        return blanked
