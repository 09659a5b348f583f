"""Aligning a face by its eyes, or cutting it to its box.

Eyes are [[left x, left y], [right x, right y]] in pixels of the upright picture, whose top-left pixel is
centred on (0, 0). Left and right are the person's own, so the left eye has the larger x. A box is
[x, y, width, height], where x and y are those of its top-left pixel.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from odvlab.datasets.faults import Fault
from odvlab.datasets.pictures import Pixels, Size, resize, to_unit_range
from odvlab.linalg import Floats

EYE_COLUMNS = ["left_eye_x", "left_eye_y", "right_eye_x", "right_eye_y"]
ALIGNED_SIZE = (80, 80)
BOX_COLUMNS = ["box_x", "box_y", "box_width", "box_height"]
BOX_SIZE = (64, 64)

_SMALLEST_BOX = 12
_EYE_DISTANCE = 0.4  # of the shorter side
_EYE_LINE = 0.35  # of the height, from the top


def target_eyes(size: Size) -> Floats:
    """Where the eyes are in an aligned picture.

    Parameters
    ----------
    size : tuple of int
        Its (height, width).

    Returns
    -------
    ndarray of shape (2, 2)
        The x and y of the person's own left eye, and then of the right.
    """
    height, width = size
    reach, level = _EYE_DISTANCE * min(size) / 2, _EYE_LINE * height
    return np.array([[width / 2 + reach, level], [width / 2 - reach, level]]) - 0.5


def align(pixels: Pixels, eyes: Any, size: Size) -> Floats:
    """Turn, scale and crop a picture so that its eyes fall on `target_eyes`. Edges extend outwards.

    Parameters
    ----------
    pixels : ndarray of shape (h, w)
        Grey levels of type uint8, or floats in [0, 1].
    eyes : array-like of shape (2, 2)
        The x and y of the person's own left eye, which has the larger x, and then of the right.
    size : tuple of int
        The (height, width) of the result.

    Returns
    -------
    ndarray of shape `size`
        Floats in [0, 1].

    Raises
    ------
    ValueError
        If the eyes are swapped, equal or outside the picture.

    Examples
    --------
    >>> align(np.zeros((200, 300)), [[170, 80], [120, 82]], (40, 32)).shape
    (40, 32)
    """
    eyes, target = _checked(eyes, pixels.shape), target_eyes(size)
    # As complex numbers x + iy, a turn and a change of scale are one product.
    (left, right), (target_left, target_right) = eyes @ [1, 1j], target @ [1, 1j]
    step = (left - right) / (target_left - target_right)
    rows, columns = np.indices(size)
    places = right + step * (columns + 1j * rows - target_right)
    # Sampling a large picture at a few places would alias, so shrink it first.
    height, width = pixels.shape
    small = max(1, round(height / abs(step))), max(1, round(width / abs(step)))
    source = resize(pixels, small) if abs(step) > 1 else to_unit_range(pixels)
    y = (places.imag + 0.5) * source.shape[0] / height - 0.5
    x = (places.real + 0.5) * source.shape[1] / width - 0.5
    return ndimage.map_coordinates(source, [y, x], output=np.float64, order=1, mode="nearest")


def cut_box(pixels: Pixels, box: ArrayLike) -> Pixels:
    """Cut a box out of a picture. Where it overhangs, the picture's edges extend outwards.

    Parameters
    ----------
    pixels : ndarray of shape (h, w)
        Grey levels.
    box : array-like of shape (4,)
        The x and y of its top-left pixel, its width and its height. They are rounded to whole pixels.

    Returns
    -------
    ndarray of shape (height, width)

    Raises
    ------
    ValueError
        If the box is too small for a face, or half of it lies outside the picture.

    Examples
    --------
    >>> cut_box(np.zeros((200, 300)), [120, 40, 60, 80]).shape
    (80, 60)
    """
    numbers = np.asarray(box, dtype=float)
    if numbers.shape != (4,) or not np.isfinite(numbers).all():
        raise Fault("A face box needs four numbers: left x, top y, width and height. Give all four.")
    corner, sides = numbers.round().reshape(2, 2)
    if sides.min() < _SMALLEST_BOX:
        raise Fault(
            f"The face box is under {_SMALLEST_BOX} pixels wide or high. Give it in pixels, not fractions."
        )
    inside = np.minimum(corner + sides, pixels.shape[::-1]) - np.maximum(corner, 0)
    if (inside <= sides / 2).any():
        raise Fault("Half of the face box is outside the picture. Give its left x, top y, width and height.")
    x, y = (np.arange(start, start + side, dtype=int) for start, side in zip(corner, sides, strict=True))
    return pixels.take(y, axis=0, mode="clip").take(x, axis=1, mode="clip")


def _checked(given: Any, shape: tuple[int, ...]) -> Floats:
    if np.size(given) != 4 or not np.isfinite(given).all():
        raise Fault("Eyes need four numbers: left x and y, right x and y. Give all four or none.")
    eyes = np.reshape(given, (2, 2)).astype(float)
    if np.linalg.norm(eyes[0] - eyes[1]) < 2:
        raise Fault("The eyes are equal, or under 2 pixels apart. Give two places in pixels, not fractions.")
    if (eyes < -0.5).any() or (eyes > shape[::-1]).any():
        raise Fault("An eye is outside the picture. Give x, then y, in pixels of the upright picture.")
    across, down = eyes[0] - eyes[1]
    if abs(down) > 2 * abs(across):
        raise Fault("One eye is above the other. Give x, then y, in pixels of the upright picture.")
    if across < 0:
        raise Fault("The eyes are swapped. The left eye is the person's own, on the right of the picture.")
    return eyes
