"""Alignment without landmarks, learned from the training images alone.

The images are moved by known random amounts and relit, and a ridge regression learns to read the motion from
their gradients. Undoing the motion that it reads in a new image brings that image towards the common position.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from odvlab.linalg import Floats, unit_rows
from odvlab.methods.gradients.histograms import SIDE, filtered, gaussian, gradient_grids

_MOTIONS = 6
_MOTION_SPREAD = 0.1
_LIGHT_SPREAD = 0.7
_EXAMPLES = 1200
_STEPS = 3
_RIDGE = 3.0
_CELLS = 8
# The middle of the picture decides, and not hair, clothes or background.
_WINDOW = np.hanning(_CELLS + 4)[2:-2].astype(np.float32)


class Aligner(NamedTuple):
    """Reads a motion (6,) from a thumbnail's features x (f,) as (x − mean) · weights."""

    mean: Floats
    weights: Floats

    def corrections(self, squares: Floats) -> Floats:
        """The motions (n, 6) that align `squares` (n, 64, 64)."""
        motions = np.zeros((len(squares), _MOTIONS))
        for _ in range(_STEPS):
            motions -= (_thumbnail_features(squares, motions) - self.mean) @ self.weights
        return motions


def learn_aligner(squares: Floats) -> Aligner:
    """Learn from an even sample of `squares` (n, 64, 64) and its mirror images."""
    # Sorting makes the sample independent of the order of the images.
    by_contrast = np.argsort(squares.std(axis=(1, 2), dtype=np.float64))
    sample = squares[by_contrast[np.arange(_EXAMPLES // 2) * len(squares) // (_EXAMPLES // 2)]]
    random = np.random.default_rng(0)
    motions = random.normal(scale=_MOTION_SPREAD, size=(_EXAMPLES, _MOTIONS))
    smooth = gaussian(SIDE, 6, 0.6)
    light = filtered(smooth, random.normal(size=(_EXAMPLES, 6, 6)).astype(np.float32), smooth)
    examples = np.concatenate([sample, sample[:, :, ::-1]]) * np.exp(_LIGHT_SPREAD / light.std() * light)

    features = _thumbnail_features(examples, motions)
    mean = features.mean(axis=0)
    features -= mean
    scatter = features.T @ features
    ridge = _RIDGE * scatter.diagonal().mean() * np.eye(len(mean))
    return Aligner(mean, np.linalg.solve(scatter + ridge, features.T @ motions))


def moved(squares: Floats, motions: Floats, side: int = SIDE) -> Floats:
    """(n, side, side): each of `squares` read on a grid displaced by its motion, with its edges extended."""
    grid, fields = _displacements(side)
    places = (grid + (motions @ fields).reshape(-1, *grid.shape)).clip(0, SIDE - 1).swapaxes(0, 1)
    places[0] += SIDE * np.arange(len(squares))[:, None, None]  # One tall picture takes only one call.
    return ndimage.map_coordinates(squares.reshape(-1, SIDE), places, np.float32, order=1, mode="nearest")


@cache
def _displacements(side: int) -> tuple[Floats, Floats]:
    """A regular grid (2, side, side) and how each motion displaces it, (6, 2 · side²), both in pixels."""
    line = (2 * np.arange(side) + 1) / side - 1
    y, x = np.meshgrid(line, line, indexing="ij")
    zero, bulge = 0 * x, 1 - x * x
    fields = [
        (zero + 1, zero),  # Down.
        (zero, zero + 1),  # Across.
        (x, -y),  # Roll.
        (0.7 * y, 0.7 * x),  # Zoom.
        (zero, 1.2 * bulge - 0.6),  # Yaw: the middle of a turning head moves against its outline.
        (0.6 * bulge * (1 - y * y) - 0.24, zero),  # Pitch.
    ]
    return (np.array([y, x]) + 1) * SIDE / 2 - 0.5, np.reshape(fields, (_MOTIONS, -1)) * SIDE / 2


def _thumbnail_features(squares: Floats, motions: Floats) -> Floats:
    (grid,) = gradient_grids(moved(squares, motions, SIDE // 2), [_CELLS])
    return unit_rows((grid * np.outer(_WINDOW, _WINDOW)).reshape(len(grid), -1))
