"""Finding the copies of one picture among many."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from odvlab.datasets.pictures import Pixels
from odvlab.datasets.sketches import (
    SIDE,
    Sketch,
    are_jpegs_of_one,
    coarse_contrast,
    frequencies,
    gaps_beyond_blur,
    is_jpeg_of,
    sketch,
)
from odvlab.linalg import Floats

Groups = NDArray[np.intp]  # (n,): a number for each image, which copies share
Pairs = NDArray[np.intp]  # (k, 2): the positions of two images

#: Pictures with a shorter side hold too little to tell a copy from another photograph.
SHORTEST_SIDE = 16

# How far the thumbnails of two copies may differ, in standard deviations of a thumbnail: overall, and at
# any one place. The second keeps a change of expression before a still background from passing for a copy.
_OVERALL, _ANYWHERE = 0.05, 0.25
# The limits for `gaps_beyond_blur` overall. Two photographs in the real databases come as near as 0.022, so
# the wider limits need a sign that one picture was resized.
_SAME_SIZE, _RESIZED, _RESIZED_AND_COMPRESSED = 0.018, 0.035, 0.06
# How far JPEG moves a low frequency, in grey levels (root mean square), with a margin.
_JPEG_NOISE_AT_75, _JPEG_NOISE_AT_50 = 3, 6
_SEARCH_RADIUS = 0.06
_PAIRS_AT_ONCE = 4096


def group_copies(images: Floats) -> Groups:
    """Number some images so that copies share a number.

    Pictures are copies if one is the other mirrored, brightened, resized or saved as JPEG. Features must be
    equal, and pictures under 16 pixels a side must be equal or mirrored.

    Parameters
    ----------
    images : ndarray of shape (n, h, w) or (n, d)
        Pictures in [0, 1], or features.

    Returns
    -------
    ndarray of shape (n,)
        Numbers from 0, in order of first appearance.

    Examples
    --------
    >>> one, other = np.random.default_rng(0).random((2, 32, 32))
    >>> group_copies(np.array([one, other, one[:, ::-1], other / 2])).tolist()
    [0, 1, 0, 1]
    """
    if images.ndim != 3:
        return group_equal(images)
    if min(images.shape[1:]) < SHORTEST_SIDE:
        return _numbered(min(_digest(picture), _digest(picture[:, ::-1])) for picture in images)
    return group_sketches([sketch(picture) for picture in images], images.__getitem__)


def group_sketches(sketches: Sequence[Sketch], picture_at: Callable[[int], Pixels]) -> Groups:
    """Do as `group_copies` for pictures that differ in size, or that do not all fit in memory.

    Parameters
    ----------
    sketches : sequence of Sketch
        One for each picture.
    picture_at : callable
        Gives the picture at a position. It is called only for the few whose sketches leave a doubt.

    Returns
    -------
    ndarray of shape (n,)
        Numbers from 0, in order of first appearance.
    """
    thumbnails, contrasts, sizes = (np.array(part) for part in zip(*sketches, strict=True))
    # Without this, k copies of one picture would make k² pairs.
    equal = group_equal(thumbnails)
    distinct = np.unique(equal, return_index=True)[1]
    distinct = distinct[(sizes[distinct].min(axis=1) >= SHORTEST_SIDE) & (contrasts[distinct] > 0)]
    # What an error of one grey level in each of the 63 lowest frequencies adds to `gaps_beyond_blur`.
    levels = 255 * contrasts.clip(1e-12) * coarse_contrast(thumbnails)
    one_level = np.sqrt(63 / sizes.prod(axis=1)) / levels
    candidates = distinct[_candidates(thumbnails[distinct], one_level[distinct])]
    links = [_links_within(equal)]
    for pairs in np.array_split(candidates, 1 + len(candidates) // _PAIRS_AT_ONCE):
        sure, doubtful, mirrored = _judge(thumbnails[pairs], sizes[pairs], one_level[pairs].max(axis=1))
        for i in np.flatnonzero(doubtful):
            sure[i] = _one_is_a_jpeg(picture_at(pairs[i, 0]), picture_at(pairs[i, 1]), mirrored[i])
        links.append(pairs[sure])
    return _connected(np.concatenate(links), len(sketches))


def group_equal(arrays: NDArray[np.floating]) -> Groups:
    """Number some arrays so that exactly equal ones share a number.

    Parameters
    ----------
    arrays : ndarray of shape (n, ...)

    Returns
    -------
    ndarray of shape (n,)
        Numbers from 0, in order of first appearance.
    """
    return _numbered(map(_digest, arrays))


def remember_copies(images: Floats, groups: ArrayLike) -> dict[str, int]:
    """Tie what is known about copies to the pixels, so that it lasts as long as they do, in any order.

    Parameters
    ----------
    images : ndarray of shape (n, ...)
        The images as they will be kept, such as after shrinking.
    groups : array-like of shape (n,)
        A number for each, which copies share.

    Returns
    -------
    dict
        The number of each image that has a copy, by the SHA-256 of its pixels.
    """
    numbers = pd.Series(np.asarray(groups))
    return {_digest(images[row]): int(numbers[row]) for row in np.flatnonzero(numbers.duplicated(keep=False))}


def with_known_copies(groups: Groups, images: Floats, known: Mapping[str, int]) -> Groups:
    """Join the groups of images that are known to be copies.

    Parameters
    ----------
    groups : ndarray of shape (n,)
        A number for each image, which copies share.
    images : ndarray of shape (n, ...)
        The images.
    known : mapping
        What `remember_copies` gave. It says nothing about an image that has changed since.

    Returns
    -------
    ndarray of shape (n,)
        Numbers from 0, in order of first appearance.
    """
    if not known:
        return groups
    remembered = _numbered(known.get(digest, digest) for digest in map(_digest, images))
    return _connected(np.concatenate([_links_within(groups), _links_within(remembered)]), len(groups))


def _candidates(thumbnails: NDArray[np.float32], one_level: Floats) -> Pairs:
    """The pairs whose 16 lowest frequencies are near enough to deserve a closer look."""
    if len(thumbnails) < 2:
        return np.empty((0, 2), np.intp)
    outlines = frequencies(thumbnails, 4)
    # Mirroring only changes the sign of the odd frequencies from left to right.
    outlines[:, :, 1::2] = np.abs(outlines[:, :, 1::2])
    outlines = outlines.reshape(len(outlines), -1)
    # Neither step lengthens a distance, so this misses no pair within _OVERALL.
    pairs = [KDTree(outlines).query_pairs(_OVERALL, output_type="ndarray")]
    # Blur takes contrast from the high frequencies, so search again with their share left out.
    tree = KDTree(outlines / coarse_contrast(thumbnails)[:, None])
    pairs.append(tree.query_pairs(_SEARCH_RADIUS, output_type="ndarray"))
    # JPEG can move a faint picture further than that, so its nearest neighbours are candidates too.
    faint = np.flatnonzero(_JPEG_NOISE_AT_50 * one_level > 2 * _SEARCH_RADIUS)
    neighbours = tree.query(tree.data[faint], k=min(4, tree.n))[1]
    pairs.append(np.column_stack([faint.repeat(neighbours.shape[1]), neighbours.ravel()]))
    found = np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0)
    return found[found[:, 0] != found[:, 1]]


def _judge(thumbnails: NDArray[np.float32], sizes: NDArray[np.intp], one_level: Floats) -> NDArray[np.bool_]:
    """For pairs of thumbnails (k, 2, 32, 32): which are copies, which may be JPEG copies, and which mirrored."""
    first, second = thumbnails[:, 0], thumbnails[:, 1]
    mirrored = (first * second[:, :, ::-1]).sum(axis=(1, 2)) > (first * second).sum(axis=(1, 2))
    second = np.where(mirrored[:, None, None], second[:, :, ::-1], second)

    gaps = np.abs(first - second)
    retouched = (np.linalg.norm(gaps, axis=(1, 2)) < _OVERALL * SIDE) & (gaps.max(axis=(1, 2)) < _ANYWHERE)
    retouched &= sizes.min(axis=(1, 2)) >= SIDE

    same_size = (sizes[:, 0] == sizes[:, 1]).all(axis=1)
    # A picture that was shrunk and enlarged again has lost its sharp edges.
    sharpness = np.linalg.norm(np.diff(thumbnails, n=2, axis=2), axis=(2, 3))
    resized = ~same_size | (sharpness.min(axis=1) < 0.85 * sharpness.max(axis=1))
    limits = np.where(
        resized, (_JPEG_NOISE_AT_75 * one_level).clip(_RESIZED, _RESIZED_AND_COMPRESSED), _SAME_SIZE
    )
    overall, anywhere = gaps_beyond_blur(first, second)
    # Resizing leaves its largest errors at a few sharp edges.
    sure = retouched | ((overall < limits) & (anywhere < np.where(resized, 10, 6) * limits))
    return np.array([sure, ~sure & same_size & (overall < _JPEG_NOISE_AT_50 * one_level), mirrored])


def _one_is_a_jpeg(first: Pixels, second: Pixels, mirrored: bool) -> bool:
    # JPEG's blocks start at the left edge, so it matters whether the mirroring came before or after.
    pairs = [(first[:, ::-1], second), (first, second[:, ::-1])] if mirrored else [(first, second)]
    return any(
        is_jpeg_of(one, other) or is_jpeg_of(other, one) or are_jpegs_of_one(one, other)
        for one, other in pairs
    )


def _digest(array: NDArray[np.floating]) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()


def _numbered(labels: Iterable[object]) -> Groups:
    return pd.factorize(np.fromiter(labels, object))[0]


def _links_within(groups: Groups) -> Pairs:
    """Each image, with the first of its group."""
    return np.column_stack([np.arange(len(groups)), np.unique(groups, return_index=True)[1][groups]])


def _connected(links: Pairs, count: int) -> Groups:
    graph = coo_array((np.ones(len(links)), (links[:, 0], links[:, 1])), shape=(count, count))
    return pd.factorize(connected_components(graph, directed=False)[1])[0]
