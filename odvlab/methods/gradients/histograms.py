"""From pixels to grids of gradient histograms. Every filter is separable, so it is two matrix products."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from odvlab.linalg import Floats

SIDE = 64
ORIENTATIONS = 12

_BLACK_LEVEL = 0.02  # Of the mean brightness: it keeps the logarithm from amplifying noise in shadows.
_SHADING_RADIUS = 2.0  # Pixels.
_CONTRAST_RADIUS = 6 / 64  # Of the side.
_CONTRAST_FLOOR = 0.4  # Of the mean gradient: it keeps flat regions quiet.
_PIXELS_IN_CACHE = 8 * SIDE**2


class Recipe(NamedTuple):
    """How gradients are counted. The defaults are WarpedODV's, on which its stored models depend."""

    orientations: int = ORIENTATIONS
    # Of the mean gradient: the rim of a covering must not drown its surroundings.
    strongest_edge: float = 4.0
    # The deviation of a cell's Gaussian window, in cells.
    pooling: float = 0.5
    # Whether detail of about a pixel counts double.
    sharpen: bool = False


_USUAL = Recipe()


def to_squares(images: Floats, precision: type = np.float32) -> Floats:
    """Images (n, h, w) on any scale, resized in `precision`, as float32 (n, 64, 64) with a mean near 1."""
    images = images - np.minimum(images.min(axis=(1, 2), keepdims=True), 0)
    images /= images.mean(axis=(1, 2), keepdims=True)
    squares = filtered(_bicubic(images.shape[1]), images.astype(precision), _bicubic(images.shape[2]))
    return np.maximum(squares, 0).astype(np.float32, copy=False)


def without_shading(squares: Floats) -> Floats:
    """`squares` (n, s, s), each divided by its local geometric mean, which leaves only fine detail."""
    logarithm = np.log(squares + _BLACK_LEVEL)
    blur = gaussian(SIDE, SIDE, _SHADING_RADIUS)
    return np.exp(logarithm - filtered(blur, logarithm, blur))


def gradient_grids(squares: Floats, cells: Sequence[int], recipe: Recipe = _USUAL) -> list[Floats]:
    """Root histograms (n, orientations, c, c) of `squares` (n, s, s), for each grid size c in `cells`."""
    side = squares.shape[1]
    pools = [gaussian(count, side, recipe.pooling * side / count) for count in cells]
    grids = [np.empty((len(squares), recipe.orientations, count, count), np.float32) for count in cells]
    at_once = _PIXELS_IN_CACHE // side**2
    for first in range(0, len(squares), at_once):
        some = slice(first, first + at_once)
        votes = _orientation_votes(squares[some], recipe)
        for grid, pool in zip(grids, pools, strict=True):
            np.sqrt(filtered(pool, votes, pool), out=grid[some])
    return grids


def mirror_grid(grid: Floats) -> Floats:
    """The grid (n, orientations, c, c) that the mirrored images would give: an angle θ becomes π − θ."""
    return grid[:, (ORIENTATIONS // 2 - np.arange(ORIENTATIONS)) % ORIENTATIONS, :, ::-1]


def _orientation_votes(squares: Floats, recipe: Recipe) -> Floats:
    """Each pixel's contrast-normalised gradient, shared by its two nearest orientations: (n, orientations, s, s)."""
    side, orientations = squares.shape[1], recipe.orientations
    logarithm = np.log(squares + _BLACK_LEVEL)
    if recipe.sharpen:
        blur = gaussian(side, side, 1.0)
        logarithm += logarithm - filtered(blur, logarithm, blur)
    down, across = np.gradient(logarithm, axis=(1, 2))
    strength = np.sqrt(down * down + across * across)
    np.minimum(strength, recipe.strongest_edge * strength.mean(axis=(1, 2), keepdims=True), out=strength)
    blur = gaussian(side, side, _CONTRAST_RADIUS * side)
    floor = _CONTRAST_FLOOR * strength.mean(axis=(1, 2), keepdims=True) + 1e-9
    strength /= filtered(blur, strength, blur) + floor

    # Orientation 0 is the angle −π, which is also +π.
    angle = np.arctan2(down, across) * (orientations / (2 * np.pi)) + orientations / 2
    votes = np.abs(angle[:, None] - np.arange(orientations, dtype=np.float32)[:, None, None])
    np.minimum(votes[:, 0], orientations - votes[:, 0], out=votes[:, 0])
    np.subtract(1, votes, out=votes).clip(0, 1, out=votes)
    votes *= strength[:, None]
    return votes


def filtered(down: Floats, images: Floats, across: Floats) -> Floats:
    """down · image · acrossᵀ for each image on the last two axes."""
    return down @ (images.reshape(-1, images.shape[-1]) @ across.T).reshape(*images.shape[:-1], -1)


def _offsets(outputs: int, inputs: int) -> Floats:
    """How far each input pixel lies from the centre of each output pixel, (outputs, inputs)."""
    return np.abs((np.arange(outputs)[:, None] + 0.5) * inputs / outputs - 0.5 - np.arange(inputs))


def _averaging(weights: Floats) -> Floats:
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@cache
def gaussian(outputs: int, inputs: int, deviation: float) -> Floats:
    """The matrix (outputs, inputs) that blurs a line of pixels by `deviation` of them, and resamples it."""
    distance = _offsets(outputs, inputs) / deviation
    # The far tail is cut because its denormal numbers are slow.
    return _averaging(np.exp(-0.5 * distance**2) * (distance < 5))


def _bicubic(inputs: int) -> Floats:
    """Keys' kernel, widened against aliasing when it shrinks."""
    x = _offsets(SIDE, inputs) / max(inputs / SIDE, 1)
    return _averaging(
        np.select([x < 1, x < 2], [(1.5 * x - 2.5) * x * x + 1, ((2.5 - x / 2) * x - 4) * x + 2])
    )
