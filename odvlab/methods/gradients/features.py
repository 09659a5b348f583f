"""The feature step of WarpedODV, as a transformer that any method can use."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from odvlab.linalg import Floats, unit_rows
from odvlab.methods.gradients.alignment import learn_aligner, moved
from odvlab.methods.gradients.histograms import (
    ORIENTATIONS,
    SIDE,
    gradient_grids,
    mirror_grid,
    to_squares,
    without_shading,
)
from odvlab.methods.validation import as_images, as_rows

_PART_CELLS = 6
_IMAGES_PER_BATCH = 128

PART_LENGTH = ORIENTATIONS * _PART_CELLS**2


class LocalGradients(TransformerMixin, BaseEstimator):
    """Histograms of gradient orientation on grids of several sizes, as one unit-length row for each image.

    Images of any size and pixel scale are resized to 64 x 64 and described twice. The first view keeps the
    shading, and is aligned. The second stays as cropped, and loses the shading. `fit` learns the alignment,
    and needs no names.

    Args:
        levels: Level l is a grid of 5l + 1 cells a side, which makes l x l parts of 6 x 6 cells.
        align: Whether to align the first view.
        unshaded: Whether to add the second view.

    Attributes:
        aligner_: The learned alignment, or None.
        cells_: The cells a side at each level.
        image_shape_: The shape of one training image, (h, w).
    """

    def __init__(self, levels: Sequence[int] = (1, 2, 3), align: bool = True, unshaded: bool = True) -> None:
        self.levels = levels
        self.align = align
        self.unshaded = unshaded

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the alignment from images (n, h, w)."""
        images = as_images(X)
        if images.ndim != 3:
            raise ValueError(f"Expected images (n, height, width), got {images.shape}. Reshape your data.")
        levels = checked_levels(self.levels)
        squares = np.concatenate(list(_squares_in_batches(images, images.shape[1:])))
        self.aligner_ = learn_aligner(squares) if self.align else None
        self.cells_ = [(_PART_CELLS - 1) * level + 1 for level in levels]
        self.image_shape_ = images.shape[1:]
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The features (n, f) of images (n, h, w), in single precision. By default f is 9,912."""
        check_is_fitted(self)
        batches = _squares_in_batches(as_images(X, self.image_shape_), self.image_shape_)
        return np.vstack([self._describe(squares) for squares in batches])

    def parts(self, features: Floats, mirrored: bool = False) -> Iterator[Floats]:
        """Each part's share (n, 432) of `features` (n, f), or of those that mirrored views would give."""
        ends = np.cumsum(ORIENTATIONS * np.square(self._grids))
        for cells, columns in zip(self._grids, np.split(features, ends[:-1], axis=1), strict=True):
            grid = columns.reshape(-1, ORIENTATIONS, cells, cells)
            grid = mirror_grid(grid) if mirrored else grid
            for down, across in _windows(cells):
                yield grid[:, :, down, across].reshape(len(grid), -1)

    def part_areas(self) -> Floats:
        """(parts, 64, 64): 1 where a part lies in its view, and 0 elsewhere."""
        areas = []
        for cells in self._grids:
            cell = np.arange(SIDE) * cells // SIDE
            for window in _windows(cells):
                areas.append(np.outer(*((span.start <= cell) & (cell < span.stop) for span in window)))
        return np.array(areas, dtype=float)

    @property
    def _grids(self) -> list[int]:
        return self.cells_ * (2 if self.unshaded else 1)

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


def _squares_in_batches(images: Floats, shape: tuple[int, ...]) -> Iterator[Floats]:
    for first in range(0, len(images), _IMAGES_PER_BATCH):
        rows, _ = as_rows(images[first : first + _IMAGES_PER_BATCH], first)
        yield to_squares(rows.reshape(-1, *shape))


def _windows(cells: int) -> Iterator[tuple[slice, slice]]:
    """The parts of a grid, row by row. Neighbours share their border cells."""
    spans = [slice(start, start + _PART_CELLS) for start in range(0, cells - 1, _PART_CELLS - 1)]
    return product(spans, spans)
