"""Scores by the nearest gallery image, for several numbers of features at once."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from odvlab.linalg import Floats
from odvlab.machine import map_threads

_PRODUCTS_IN_CACHE = 50_000


def nearest_image_scores(
    probes: Floats, gallery: Floats, counts: NDArray[np.intp], sizes: list[int], cosine: list[bool]
) -> Floats:
    """Each person's best cosine, or minus their least distance, in the first `sizes` features.

    `gallery` (n, k) is grouped by person, with `counts` (c,) images each. The result is (probes, sizes, c).
    Each size adds its features to the products of the size before, for a few people at a time, so that the
    products stay in the processor's cache.
    """
    steps = list(pairwise([0, *sizes]))
    probe_squares, gallery_squares = _leading_squares(probes, steps), _leading_squares(gallery, steps)
    gallery_scales = _inverse_lengths(gallery_squares)[..., None]
    gallery_halves = gallery_squares[..., None] / 2
    columns = np.ascontiguousarray(probes.T)
    bounds = np.append(0, np.cumsum(counts))
    # Rows of a whole batch, a power of two long, would collide in the cache when read across.
    scores = np.empty((len(sizes), len(counts), len(probes) + 8))[:, :, :-8]

    def find_best(people: slice) -> None:
        own = slice(bounds[people.start], bounds[people.stop])
        products = np.dot(gallery[own, : sizes[0]], columns[: sizes[0]])  # Unlike @, fast for one feature.
        spare = np.empty_like(products) if len(sizes) > 1 else products
        for position, (done, size) in enumerate(steps):
            if done:
                products += np.matmul(gallery[own, done:size], columns[done:size], out=spare)
            if cosine[position]:
                np.multiply(products, gallery_scales[position, own], out=spare)
            else:
                np.subtract(products, gallery_halves[position, own], out=spare)
            scores[position, people] = _best_of_each(spare, counts[people])

    # One size is one large product, which BLAS divides better itself.
    at_once = len(counts) if len(sizes) == 1 else max(1, _PRODUCTS_IN_CACHE // (len(probes) * counts.max()))
    map_threads(find_best, [slice(i, min(i + at_once, len(counts))) for i in range(0, len(counts), at_once)])
    # The probe's own length is the same for every gallery image, so it can wait until now.
    for best, squares, by_cosine in zip(scores, probe_squares, cosine, strict=True):
        if by_cosine:
            best *= _inverse_lengths(squares)
        else:
            best[:] = -np.sqrt(np.maximum(squares - 2 * best, 0))
    return scores.transpose(2, 0, 1)


def _inverse_lengths(squares: Floats) -> Floats:
    return 1 / np.sqrt(np.where(squares > 0, squares, 1))


def _leading_squares(features: Floats, steps: list[tuple[int, int]]) -> Floats:
    """The squared lengths (sizes, n) of the features up to the end of each step."""
    parts = (features[:, done:size] for done, size in steps)
    return np.cumsum([np.einsum("ij,ij->i", part, part) for part in parts], axis=0)


def _best_of_each(values: Floats, counts: NDArray[np.intp]) -> Floats:
    """The maximum over each run of `counts` rows."""
    if len(set(counts.tolist())) == 1:  # Several times faster than reduceat.
        return values.reshape(len(counts), counts[0], values.shape[1]).max(axis=1)
    return np.maximum.reduceat(values, np.cumsum(counts) - counts)
