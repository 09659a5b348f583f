"""MatchedPatches, our method for wide pose: it estimates the Wᵢ of the ODV paper's Eq. 6, patch by patch."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval

from odvlab.linalg import Floats
from odvlab.methods.base import Recognizer
from odvlab.methods.gradients.descriptors import (
    CELL,
    CENTRES,
    PATCH_CELLS,
    PLACES,
    learn_patch_warp,
    source_columns,
    virtual_view,
)
from odvlab.methods.gradients.histograms import SIDE, to_squares

_STEP = 2
_REACH = 2


class Matches(NamedTuple):
    """Where each patch of a probe finds its counterpart in one person's gallery.

    A place is (row, column) in the pixels of the pictures as they were given.

    Attributes
    ----------
    places : ndarray of shape (patches, 2)
        The centre of each patch in the probe.
    images : ndarray of shape (patches,)
        Which of the person's images holds its counterpart, numbered from 0 in the order of enrolment.
    sources : ndarray of shape (patches, 2)
        The counterpart's centre in that image, with any turn and mirroring undone.
    similarities : ndarray of shape (patches,)
        The cosine between the two descriptors.
    turns, mirrored : ndarray of shape (patches,)
        The virtual view in which it was found: its turn in degrees, and whether it was then mirrored.
    operator : sparse array of shape (h · w, images · h · w)
        The Wᵢ of Eq. 6 side by side, so `operator @ gallery.ravel()` rebuilds the probe from the person's
        pictures (images, h, w). Each row sums to 1.
    """

    places: Floats
    images: NDArray[np.intp]
    sources: Floats
    similarities: Floats
    turns: Floats
    mirrored: NDArray[np.bool_]
    operator: sparse.csr_array


class MatchedPatches(Recognizer):
    """Recognition across wide pose: each patch of the probe looks for its counterpart in a person's gallery.

    Parameters
    ----------
    turns : sequence of float, default=(40,)
        Each gallery picture also counts turned left and right by these angles, in degrees. () turns none.
    mirror : bool, default=True
        Whether each view also counts mirrored.
    search : bool, default=True
        False compares each patch only with the same place in each view.
    shrinkage : float, default=0.1
        The smaller, the stronger the learned warp. Infinity leaves plain principal axes.
    n_components : int, default=96
        The length of a patch's descriptor.
    sharpness : float, default=3.0
        At 0 the patches' similarities are averaged. The larger it is, the more the best patches decide.

    Examples
    --------
    >>> import odvlab
    >>> faces = odvlab.load_faces("orl").select(list(range(50)))
    >>> model = odvlab.MatchedPatches().fit(faces.images[::10], faces.people[::10])
    >>> model.score(faces.images, faces.people) > 0.9
    True
    """

    _parameter_constraints: ClassVar = {
        "turns": ["array-like"],
        "mirror": ["boolean"],
        "search": ["boolean"],
        "shrinkage": [Interval(Real, 1e-6, np.inf, closed="both")],
        "n_components": [Interval(Integral, 1, 432, closed="both")],
        "sharpness": [Interval(Real, 0, 50, closed="both")],
    }
    _keeps = "names"

    def __init__(
        self,
        turns: Sequence[float] = (40,),
        mirror: bool = True,
        search: bool = True,
        shrinkage: float = 0.1,
        n_components: int = 96,
        sharpness: float = 3.0,
    ) -> None:
        self.turns = turns
        self.mirror = mirror
        self.search = search
        self.shrinkage = shrinkage
        self.n_components = n_components
        self.sharpness = sharpness

    def matches(self, probe: ArrayLike, person: Any) -> Matches:
        """Find the counterpart of each patch of one probe in one person's gallery: the Wᵢ of Eq. 6.

        Parameters
        ----------
        probe : array-like of shape (h, w)
            One picture, shaped as in `fit`.
        person : a name
            Someone who is enrolled.

        Returns
        -------
        Matches
            Each patch's place, its counterpart and their similarity, and the operator that rebuilds the probe.
        """
        (square,) = self._in_batches(probe, self._encode)
        (column,) = self._columns([person])
        patches, bank = self.warp_.describe(square.reshape(1, SIDE, SIDE), _STEP)[0], self.banks_[column]
        found, similarities = [], []
        for row, across in np.ndindex(patches.shape[:2]):
            rows, columns = self._window(row, across)
            cosines = bank[rows, columns] @ patches[row, across]
            best = np.unravel_index(cosines.argmax(), cosines.shape)
            found.append(np.add(best, [rows.start, columns.start, 0, 0]))
            similarities.append(cosines[best])
        down, along, views, images = np.transpose(found)
        turns, mirrored = self.views_[views, 0], self.views_[views, 1] > 0
        places = CENTRES[_STEP * np.array(list(np.ndindex(patches.shape[:2])))]
        shifts = CENTRES[np.column_stack([down, along])] - places
        scale = np.array(self.image_shape_) / SIDE

        def sources(points: Floats, patch: NDArray[np.intp]) -> Floats:
            rows, columns = (points + shifts[patch]).T
            moved = np.column_stack([rows, source_columns(columns, turns[patch], mirrored[patch])])
            return (moved + 0.5) * scale - 0.5

        pixels = (np.indices(self.image_shape_).reshape(2, -1).T + 0.5) / scale - 0.5
        pixel, patch = np.nonzero((abs(pixels[:, None] - places) <= CELL * PATCH_CELLS / 2).all(axis=2))
        origins = np.ravel_multi_index(
            tuple(np.rint(sources(pixels[pixel], patch)).astype(int).T), self.image_shape_, mode="clip"
        )
        operator = sparse.csr_array(
            (1 / np.bincount(pixel)[pixel], (pixel, images[patch] * len(pixels) + origins)),
            shape=(len(pixels), self.gallery_counts_[column] * len(pixels)),
        )
        centres = sources(places, np.arange(len(places)))
        return Matches(
            (places + 0.5) * scale - 0.5, images, centres, np.array(similarities), turns, mirrored, operator
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _learn(self, rows: Floats, people: NDArray[Any], **side: Any) -> Floats:
        if len(self.image_shape_) != 2:
            raise ValueError("MatchedPatches needs pictures (n, height, width), not rows. Reshape your data.")
        features = self._encode(rows)
        self.warp_ = learn_patch_warp(features.reshape(-1, SIDE, SIDE), self.n_components, self.shrinkage)
        turns = [0, *self.turns, *np.negative(self.turns)]
        self.views_ = np.array(
            [(turn, side) for turn in turns for side in range(1 + self.mirror)], dtype=float
        )
        return features

    def _encode(self, rows: Floats) -> Floats:
        return to_squares(rows.reshape(-1, *self.image_shape_)).reshape(len(rows), -1)

    def _index(self) -> None:
        self.banks_ = []
        for own in self._person_slices():
            squares = self.gallery_[own].reshape(-1, SIDE, SIDE)
            views = np.stack([self.warp_.describe(virtual_view(squares, *view)) for view in self.views_])
            self.banks_.append(np.ascontiguousarray(views.transpose(2, 3, 0, 1, 4)))

    def _window(self, row: int, column: int) -> tuple[slice, slice]:
        row, column = _STEP * row, _STEP * column
        if not self.search:
            return slice(row, row + 1), slice(column, column + 1)
        return slice(max(row - _REACH, 0), row + _REACH + 1), slice(0, PLACES)

    def _score(self, features: Floats) -> Floats:
        scores = np.empty((len(features), len(self.banks_)))
        for first in range(0, len(features), 32):
            patches = self.warp_.describe(features[first : first + 32].reshape(-1, SIDE, SIDE), _STEP)
            for person, bank in enumerate(self.banks_):
                best = np.empty(patches.shape[:3])
                for row, column in np.ndindex(patches.shape[1:3]):
                    candidates = bank[self._window(row, column)].reshape(-1, bank.shape[-1])
                    best[:, row, column] = (candidates @ patches[:, row, column].T).max(axis=0)
                scores[first : first + 32, person] = (
                    np.log(np.exp(self.sharpness * best).mean(axis=(1, 2))) / self.sharpness
                    if self.sharpness
                    else best.mean(axis=(1, 2))
                )
        return scores

    def _ignores_scale(self) -> bool:
        return True
