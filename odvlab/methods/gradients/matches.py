"""Where a probe's patches find their counterparts, and the Wᵢ of Eq. 6 that this gives."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from odvlab.linalg import Floats
from odvlab.methods.gradients.descriptors import (
    CENTRES,
    PATCH_SIDE,
    PROBE_COLUMNS,
    PROBE_ROWS,
    band,
    sources,
)
from odvlab.methods.gradients.histograms import SIDE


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
    turns, zooms, mirrored : ndarray of shape (patches,)
        The virtual view in which it was found: its turn in degrees, its zoom, and whether it is mirrored.
    operator : sparse array of shape (h · w, images · h · w)
        The Wᵢ of Eq. 6 side by side, so `operator @ gallery.ravel()` rebuilds the probe from the person's
        pictures (images, h, w). Each row sums to 1.
    """

    places: Floats
    images: NDArray[np.intp]
    sources: Floats
    similarities: Floats
    turns: Floats
    zooms: Floats
    mirrored: NDArray[np.bool_]
    operator: sparse.csr_array


def find_matches(
    patches: Floats, described: Floats, views: Floats, search: bool, shape: tuple[int, ...]
) -> Matches:
    """Match a probe's `patches` (128, d) with all of one person's, `described` (31, n, views, 31, d).

    `shape` is that of the pictures as they were given.
    """
    places = np.column_stack([PROBE_ROWS.ravel(), PROBE_COLUMNS.ravel()])
    found, similarities = [], []
    for patch, (row, column) in zip(patches, places, strict=True):
        down, across = (band(row), np.s_[0:]) if search else np.s_[row : row + 1, column : column + 1]
        cosines = described[down, :, :, across] @ patch
        corner = [down.start, 0, 0, across.start]
        found.append(np.add(corner, np.unravel_index(cosines.argmax(), cosines.shape)))
        similarities.append(cosines.max())
    rows, images, seen, columns = np.transpose(found)
    counterparts, gallery_shape = CENTRES[np.column_stack([rows, columns])], (described.shape[1], *shape)
    return _in_pixels(
        CENTRES[places], counterparts, images, views[seen], np.array(similarities), gallery_shape
    )


def _in_pixels(
    places: Floats,
    counterparts: Floats,
    images: NDArray[np.intp],
    views: Floats,
    similarities: Floats,
    gallery_shape: tuple[int, ...],
) -> Matches:
    """Carry matches between 64 x 64 views back to the pictures as they were given."""
    count, *shape = gallery_shape
    scale = np.array(shape) / SIDE

    def origins(points: Floats, patch: NDArray[np.intp]) -> Floats:
        rows, columns = (points + counterparts[patch] - places[patch]).T
        return (np.column_stack(sources(rows, columns, views[patch])) + 0.5) * scale - 0.5

    # Each pixel takes the mean of the pixels that the patches over it lead to.
    pixels = (np.indices(shape).reshape(2, -1).T + 0.5) / scale - 0.5
    pixel, patch = np.nonzero((np.abs(pixels[:, None] - places) <= PATCH_SIDE / 2).all(axis=2))
    nearest = np.rint(origins(pixels[pixel], patch)).astype(int).T
    taken = np.ravel_multi_index((images[patch], *nearest), gallery_shape, mode="clip")
    shares = 1 / np.bincount(pixel)[pixel]
    operator = sparse.csr_array((shares, (pixel, taken)), shape=(len(pixels), count * len(pixels)))
    centres = origins(places, np.arange(len(places)))
    turns, zooms, mirrored = views.T
    return Matches(
        (places + 0.5) * scale - 0.5, images, centres, similarities, turns, zooms, mirrored > 0, operator
    )
