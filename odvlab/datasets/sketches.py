"""Small summaries of pictures, and the tests that tell whether one picture is a copy of another."""

import io
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.fft import dct

from odvlab.datasets.pictures import Pixels, Size, to_unit_range
from odvlab.linalg import Floats

#: The side of a thumbnail, in cells.
SIDE = 32
# How many frequencies, along each axis, survive JPEG and shrinking almost unchanged, and how many in part.
_COARSE, _FINE = 8, 16
_JPEG_QUALITIES = range(50, 101)
_JPEG_BLOCKS = 32


class Sketch(NamedTuple):
    """What the search for copies keeps of a picture.

    Attributes
    ----------
    thumbnail : ndarray of shape (32, 32)
        Block means, scaled to mean 0 and deviation 1. All 0 for a blank picture.
    contrast : float
        The deviation that was scaled away, where white is 1.
    size : tuple of int
        The picture's (height, width).
    """

    thumbnail: NDArray[np.float32]
    contrast: float
    size: Size


def sketch(pixels: Pixels) -> Sketch:
    """Summarise a picture.

    Parameters
    ----------
    pixels : ndarray of shape (h, w)
        Grey levels of type uint8, or floats.

    Returns
    -------
    Sketch
    """
    height, width = pixels.shape
    means = _block_means(height) @ to_unit_range(pixels) @ _block_means(width).T
    level = means.sum() / SIDE**2
    centred = means - level
    contrast = float(np.linalg.norm(centred)) / SIDE
    if contrast <= 1e-9 * abs(level):
        return Sketch(np.zeros((SIDE, SIDE), np.float32), 0, (height, width))
    return Sketch((centred / contrast).astype(np.float32), contrast, (height, width))


def frequencies(thumbnails: NDArray[np.floating], count: int) -> NDArray[np.floating]:
    """The lowest frequencies of the cosine transform, scaled so that all 32 x 32 have length 1.

    Parameters
    ----------
    thumbnails : ndarray of shape (n, 32, 32)
        Those of some sketches.
    count : int
        How many frequencies to keep along each axis.

    Returns
    -------
    ndarray of shape (n, count, count)
    """
    waves = _waves(SIDE)[:count]
    return waves @ thumbnails @ waves.T / SIDE


def coarse_contrast(thumbnails: NDArray[np.floating]) -> NDArray[np.floating]:
    """The share of each thumbnail's deviation that lies in its 8 x 8 lowest frequencies.

    Parameters
    ----------
    thumbnails : ndarray of shape (n, 32, 32)
        Those of some sketches.

    Returns
    -------
    ndarray of shape (n,)
        Never 0, so that it can divide.
    """
    return np.linalg.norm(frequencies(thumbnails, _COARSE), axis=(1, 2)).clip(1e-3)


def gaps_beyond_blur(first: NDArray[np.floating], second: NDArray[np.floating]) -> tuple[Floats, Floats]:
    """How far pairs of thumbnails differ in ways that resizing does not explain.

    Resizing a picture blurs or sharpens it, which multiplies each frequency by a gain that changes smoothly
    with the frequency. The gain that fits best is taken out.

    Parameters
    ----------
    first, second : ndarray of shape (k, 32, 32)
        The thumbnails of k pairs.

    Returns
    -------
    overall : ndarray of shape (k,)
        The root mean square of the difference in the 8 x 8 lowest frequencies, as a share of their contrast.
    anywhere : ndarray of shape (k,)
        The largest difference at any place of a 16 x 16 thumbnail, in the same unit.
    """
    one, other = (frequencies(each, _FINE) / coarse_contrast(each)[:, None, None] for each in (first, second))
    down, across = (np.indices((_FINE, _FINE)) / _FINE) ** 2
    gains = np.stack([np.ones_like(down), down, across, (down + across) ** 2], axis=-1)
    blurs = ((one + other)[..., None] * gains).reshape(-1, _FINE**2, 4)
    differences = (one - other).reshape(-1, _FINE**2, 1)
    weights = np.linalg.pinv(blurs.mT @ blurs, hermitian=True) @ (blurs.mT @ differences)
    rest = (differences - blurs @ weights).reshape(-1, _FINE, _FINE)
    places = _FINE * _waves(_FINE).T @ rest @ _waves(_FINE)
    return np.linalg.norm(rest[:, :_COARSE, :_COARSE], axis=(1, 2)), np.abs(places).max(axis=(1, 2))


def is_jpeg_of(original: Pixels, copy: Pixels) -> bool:
    """Whether `copy` is what saving `original` as JPEG gives, at some quality from 50 up.

    JPEG rounds the cosine transform of each 8 x 8 block to steps that the quality sets. Rounding the original
    in the same way explains most of its difference from a copy, and little of that from another photograph,
    however alike the two are.

    Parameters
    ----------
    original, copy : ndarray of shape (h, w)
        Grey levels of type uint8, or floats in [0, 1]. At least 8 pixels a side.

    Returns
    -------
    bool
    """
    before, after = _jpeg_blocks(original), _jpeg_blocks(copy)
    busiest = np.argsort(-before.var(axis=(1, 2)), kind="stable")[:_JPEG_BLOCKS]
    before, after = before[busiest], after[busiest]
    waves, steps = _waves(8), _jpeg_steps()[:, None]
    rounded = np.round(waves @ before @ waves.T / steps) * steps
    saved = (waves.T @ rounded @ waves).round().clip(-128, 127)
    unexplained = ((saved - after) ** 2).sum(axis=(1, 2, 3)).min()
    return bool(unexplained < 0.4 * ((before - after) ** 2).sum())


def are_jpegs_of_one(first: Pixels, second: Pixels) -> bool:
    """Whether two pictures are what saving a third as JPEG gives, at two different qualities.

    Each cosine coefficient of both is then within half a rounding step of the third picture's.

    Parameters
    ----------
    first, second : ndarray of shape (h, w)
        Grey levels of type uint8, or floats in [0, 1]. At least 8 pixels a side.

    Returns
    -------
    bool
    """
    blocks = np.array([_jpeg_blocks(first), _jpeg_blocks(second)])
    # Where black or white was clipped, the steps no longer show.
    unclipped = ((blocks > -128) & (blocks < 127)).all(axis=(0, 2, 3))
    one, other = _waves(8) @ blocks[:, unclipped][:, :_JPEG_BLOCKS] @ _waves(8).T
    if len(one) < 3:
        return False
    steps, other_steps = _steps_of(one), _steps_of(other)
    return bool((steps != other_steps).any() and (np.abs(one - other) <= (steps + other_steps) / 2 + 1).all())


def _steps_of(coefficients: NDArray[np.floating]) -> NDArray[np.float32]:
    """The coarsest rounding steps (8, 8) whose multiples the coefficients (k, 8, 8) are."""
    steps = _jpeg_steps()[:, None]
    errors = coefficients - np.round(coefficients / steps) * steps
    # Rounding pixels to whole grey levels leaves a mean square of 1/12, which the finest steps always meet.
    return _jpeg_steps()[np.argmax((errors**2).mean(axis=(1, 2, 3)) < 0.15)]


def _jpeg_blocks(pixels: Pixels) -> NDArray[np.float32]:
    """The whole blocks (k, 8, 8) of a picture, in grey levels from -128 to 127."""
    rows, columns = pixels.shape[0] // 8, pixels.shape[1] // 8
    levels = 255 * to_unit_range(pixels[: 8 * rows, : 8 * columns]).astype(np.float32) - 128
    return levels.reshape(rows, 8, columns, 8).swapaxes(1, 2).reshape(-1, 8, 8)


@cache
def _jpeg_steps() -> NDArray[np.float32]:
    """The standard rounding steps (qualities, 8, 8), as Pillow writes them into a file."""
    tables = []
    for quality in _JPEG_QUALITIES:
        Image.new("L", (8, 8)).save(file := io.BytesIO(), "JPEG", quality=quality)
        tables.append(Image.open(file).quantization[0])  # type: ignore[attr-defined]
    return np.array(tables, np.float32).reshape(-1, 8, 8)


@cache
def _waves(length: int) -> NDArray[np.float32]:
    """The orthonormal cosine transform (length, length), a frequency in each row."""
    return dct(np.eye(length), norm="ortho", axis=0).astype(np.float32)


@lru_cache(maxsize=16)
def _block_means(length: int) -> Floats:
    """The matrix (32, length) that averages 32 equal stretches, sharing the pixels at their ends."""
    edges, pixels = np.linspace(0, length, SIDE + 1)[:, None], np.arange(length)
    return np.diff((edges - pixels).clip(0, 1), axis=0) * SIDE / length
