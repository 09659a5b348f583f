"""Telling flattened pictures from other features."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_SAMPLE = 32  # rows
_SHORTEST_SIDE = 6
_MOST_ELONGATED = 4
# The least correlation of a pixel with the one beside it, and with the one below it.
_ALIKE = 0.35


def flattened_shape(rows: ArrayLike) -> tuple[int, int] | None:
    """The shape of the pictures that some rows evidently are, or None.

    A pixel is like the one beside it, and like the one below it, which a flattened picture holds one width
    further on. So along such a row the correlation starts high, falls, and peaks again at the width.
    Embeddings and PCA coordinates have no such peak, and histograms of gradients have earlier ones.

    Parameters
    ----------
    rows : array-like of shape (n, d)
        Numbers on any scale, centred or not. Only a few rows are read.

    Returns
    -------
    tuple of int or None
        The (height, width) in C order, so that ``rows.reshape(n, height, width)`` gives the pictures. None
        also for pictures under 6 pixels a side, or over 4 times as long as wide, which hold too little to tell.

    Examples
    --------
    >>> import odvlab
    >>> pictures = odvlab.load_faces("orl").images
    >>> flattened_shape(pictures.reshape(400, -1))
    (112, 92)
    >>> flattened_shape(np.random.default_rng(0).random((400, 1024))) is None
    True
    """
    alike = neighbour_correlations(rows)
    length = len(alike)
    if length < _SHORTEST_SIDE**2 or alike[1] < _ALIKE:
        return None
    for width in range(_SHORTEST_SIDE, length // _SHORTEST_SIDE + 1):
        height, rest = divmod(length, width)
        if (
            not rest
            and max(height, width) <= _MOST_ELONGATED * min(height, width)
            and _peaks_at(alike, width)
        ):
            return height, width
    return None


def neighbour_correlations(rows: ArrayLike) -> NDArray[np.float64]:
    """How alike the numbers of a row are at each distance, averaged over a few rows.

    Parameters
    ----------
    rows : array-like of shape (n, d)
        Numbers on any scale.

    Returns
    -------
    ndarray of shape (d,)
        The autocorrelation at each lag, from 1 at lag 0. It is all 0 if the rows that were read are constant
        or not finite, and empty if `rows` is no table of numbers.
    """
    table = np.asarray(rows)
    if table.ndim != 2 or not table.size or table.dtype.kind not in "biuf":
        return np.empty(0)
    count, length = table.shape
    sample = table[np.linspace(0, count - 1, min(count, _SAMPLE)).astype(int)].astype(float)
    sample = sample[np.isfinite(sample).all(axis=1)]
    sample = sample[np.ptp(sample, axis=1) > 0]
    if not len(sample):
        return np.zeros(length)
    sample -= sample.mean(axis=1, keepdims=True)
    sample /= np.abs(sample).max(axis=1, keepdims=True)
    # The autocorrelation is the inverse Fourier transform of the power spectrum. Padding stops it wrapping.
    padded = 2 ** (2 * length - 1).bit_length()
    power = np.abs(np.fft.rfft(sample, padded)) ** 2 / (sample**2).sum(axis=1, keepdims=True)
    sums = np.fft.irfft(power.mean(axis=0), padded)[:length]
    return sums * length / (length - np.arange(length))


def _peaks_at(alike: NDArray[np.float64], width: int) -> bool:
    """Whether the correlation falls into one valley, and climbs out of it to a peak at lag `width`."""
    peak, valley = alike[width], alike[1:width].min()
    if peak < _ALIKE or peak <= max(alike[width - 1], alike[width + 1]):
        return False
    # A second hill on the way, as from two eyes, is low. The hills of a repeating histogram are not.
    steps = np.diff(alike[1 : width + 1])
    climbed = steps[steps > 0].sum()
    return bool(peak - valley > 0.1 and climbed < 1.5 * (peak - valley))
