"""The feature step of WarpedODV, as a transformer that any method can use."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, product
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from odvlab.linalg import Floats, unit_rows
from odvlab.machine import map_threads
from odvlab.methods.gradients.alignment import learn_aligner, moved
from odvlab.methods.gradients.histograms import (
    ORIENTATIONS,
    SIDE,
    gradient_grids,
    mirror_grid,
    to_squares,
    without_shading,
)
from odvlab.methods.pictures import check_not_blank
from odvlab.methods.validation import as_images, as_rows

_PART_CELLS = 6
_IMAGES_PER_BATCH = 32


class Part(NamedTuple):
    """A part of the face: a `window` on the grid of `cells` x `cells` whose features begin at column `start`."""

    start: int
    cells: int
    window: tuple[slice, slice]

    def of(self, features: Floats, mirrored: bool = False) -> Floats:
        """Its share (n, 432) of `features` (n, f), or of those that the mirrored images would have."""
        columns = features[:, self.start : self.start + ORIENTATIONS * self.cells**2]
        grid = columns.reshape(-1, ORIENTATIONS, self.cells, self.cells)
        down, across = self.window
        opposite = slice(self.cells - across.stop, self.cells - across.start)
        part = mirror_grid(grid[:, :, down, opposite]) if mirrored else grid[:, :, down, across]
        return part.reshape(len(grid), -1)


class LocalGradients(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Histograms of gradient orientation on grids of several sizes, as one unit-length row for each image.

    Images of any size and pixel scale are resized to 64 x 64 and described twice. The first view keeps the
    shading, and is aligned. The second stays as cropped, and loses the shading. `fit` learns the alignment,
    and needs no names.

    Parameters
    ----------
    levels : sequence of int from 1 to 6, default=(1, 2, 3)
        Level l is a grid of 5l + 1 cells a side, which makes l x l parts of 6 x 6 cells.
    align : bool, default=True
        Whether to align the first view.
    unshaded : bool, default=True
        Whether to add the second view.

    Attributes
    ----------
    aligner_ : Aligner or None
        The learned alignment.
    cells_ : list of int
        The cells a side at each level.
    image_shape_ : tuple
        The shape of one training image, (h, w).

    References
    ----------
    Dalal and Triggs, "Histograms of oriented gradients for human detection", CVPR, 2005.

    Examples
    --------
    >>> import odvlab
    >>> images = odvlab.load_faces("orl").images[:20]
    >>> odvlab.LocalGradients().fit_transform(images).shape
    (20, 9912)
    """

    _parameter_constraints: ClassVar = {
        "levels": ["array-like"],
        "align": ["boolean"],
        "unshaded": ["boolean"],
    }

    def __init__(self, levels: Sequence[int] = (1, 2, 3), align: bool = True, unshaded: bool = True) -> None:
        self.levels = levels
        self.align = align
        self.unshaded = unshaded

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the alignment.

        Parameters
        ----------
        X : array-like of shape (n, h, w)
            Grey pictures.
        y : ignored

        Returns
        -------
        self
        """
        self._validate_params()
        images = as_images(X)
        if images.ndim != 3:
            raise ValueError(f"Expected images (n, height, width), got {images.shape}. Reshape your data.")
        levels = checked_levels(self.levels)
        squares = _map_squares(np.asarray, images, images.shape[1:])
        self.aligner_ = learn_aligner(squares) if self.align else None
        self.cells_ = [(_PART_CELLS - 1) * level + 1 for level in levels]
        self.image_shape_ = images.shape[1:]
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Describe pictures by their gradients.

        Parameters
        ----------
        X : array-like of shape (n, h, w)
            Grey pictures, of the size given to `fit`.

        Returns
        -------
        ndarray of shape (n, f)
            Rows of length 1, in single precision. By default f is 9,912.
        """
        check_is_fitted(self)
        return self._features(as_images(X, self.image_shape_))

    def parts(self, features: Floats, mirrored: bool = False) -> Iterator[Floats]:
        """Split features into the parts of the face.

        Parameters
        ----------
        features : ndarray of shape (n, f)
            What `transform` returned.
        mirrored : bool, default=False
            Give the parts that the mirrored views would have.

        Yields
        ------
        ndarray of shape (n, 432)
            Each part's share of the features.
        """
        for part in self._parts:
            yield part.of(features, mirrored)

    def part_areas(self) -> Floats:
        """Show where each part lies.

        Returns
        -------
        ndarray of shape (parts, 64, 64)
            1 where a part lies in its view, and 0 elsewhere.
        """
        areas = []
        for part in self._parts:
            cell = np.arange(SIDE) * part.cells // SIDE
            areas.append(np.outer(*((span.start <= cell) & (cell < span.stop) for span in part.window)))
        return np.array(areas, dtype=float)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return ORIENTATIONS * sum(cells**2 for cells in self._grids)

    @property
    def _grids(self) -> list[int]:
        return self.cells_ * (2 if self.unshaded else 1)

    @property
    def _parts(self) -> list[Part]:
        starts = accumulate((ORIENTATIONS * cells**2 for cells in self._grids), initial=0)
        grids = zip(starts, self._grids, strict=False)
        return [Part(start, cells, window) for start, cells in grids for window in _windows(cells)]

    def _features(self, images: Floats) -> Floats:
        """What `transform` gives, but as an array whatever scikit-learn's `transform_output` says."""
        return _map_squares(self._describe, images, self.image_shape_)

    def _describe(self, squares: Floats) -> Floats:
        views = [squares if self.aligner_ is None else moved(squares, self.aligner_.corrections(squares))]
        if self.unshaded:
            views.append(without_shading(squares))
        grids = [grid for view in views for grid in gradient_grids(view, self.cells_)]
        return unit_rows(np.hstack([grid.reshape(len(grid), -1) for grid in grids]))


def checked_levels(levels: Sequence[int]) -> list[int]:
    """`levels` as whole numbers. Beyond level 6, a cell would be under two pixels wide."""
    if np.ndim(levels) != 1 or len(levels) == 0 or not set(levels) <= set(range(1, 7)):
        raise ValueError(f"levels must list whole numbers from 1 to 6, such as (1, 2, 3), got {levels!r}.")
    return [int(level) for level in levels]


def _map_squares(function: Callable[[Floats], Floats], images: Floats, shape: tuple[int, ...]) -> Floats:
    """Check the images, bring them to 64 x 64 and apply `function`, a few at a time on every core."""

    def batch(first: int) -> Floats:
        rows = as_rows(images[first : first + _IMAGES_PER_BATCH], first)
        check_not_blank(rows, first)
        return function(to_squares(rows.reshape(-1, *shape)))

    return np.concatenate(map_threads(batch, range(0, len(images), _IMAGES_PER_BATCH)))


def _windows(cells: int) -> Iterator[tuple[slice, slice]]:
    """The parts of a grid, row by row. Neighbours share their border cells."""
    spans = [slice(start, start + _PART_CELLS) for start in range(0, cells - 1, _PART_CELLS - 1)]
    return product(spans, spans)
