"""The patches of MatchedPatches: virtual views, the descriptor of each patch, and the warp that it learns."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from odvlab.linalg import Floats, unit_rows
from odvlab.methods.gradients.histograms import SIDE, filtered, gaussian, gradient_grids

CELL = 2  # Pixels.
PATCH_CELLS = 6
PLACES = SIDE // CELL - PATCH_CELLS + 1
CENTRES = CELL * (np.arange(PLACES) + PATCH_CELLS / 2) - 0.5

_HEAD_RADIUS = 26  # Pixels.
_EXAMPLES = 48


class PatchWarp(NamedTuple):
    """Turns a patch's histograms x (432,) into its descriptor, the direction of (x − centre) · axes."""

    centre: Floats
    axes: Floats

    def describe(self, squares: Floats, step: int = 1) -> Floats:
        """Unit descriptors (n, places, places, d) of `squares` (n, 64, 64), at every `step`-th place."""
        patches = _patches(squares, step)
        rows = patches.reshape(-1, len(self.centre)) @ self.axes - self.centre @ self.axes
        return unit_rows(rows).reshape(*patches.shape[:3], -1)


def learn_patch_warp(squares: Floats, n_components: int, shrinkage: float) -> PatchWarp:
    """Learn the axes along which patches differ most, against what bending and relighting do to one patch."""
    by_contrast = np.argsort(squares.std(axis=(1, 2), dtype=np.float64))
    sample = squares[by_contrast[np.arange(_EXAMPLES) * len(squares) // _EXAMPLES]]
    sample[::2] = sample[::2, :, ::-1]
    before, after = (
        _patches(each, 2).reshape(-1, 432).astype(float) for each in (sample, _disturbed(sample))
    )
    within = np.cov(after - before, rowvar=False)
    within = np.eye(len(within)) + within / (shrinkage * within.diagonal().mean())
    values, axes = scipy.linalg.eigh(np.cov(before, rowvar=False), within)
    axes = (
        axes[:, ::-1][:, :n_components] / np.maximum(values[::-1][:n_components], 1e-6 * values[-1]) ** 0.25
    )
    return PatchWarp(before.mean(axis=0).astype(np.float32), axes.astype(np.float32))


def source_columns(columns: Floats, turn: Floats | float, mirrored: Floats | bool) -> Floats:
    """The column of the picture that each of `columns` shows, once it is turned on a cylinder and mirrored."""
    middle = (SIDE - 1) / 2
    across = np.where(mirrored, middle - columns, columns - middle) / _HEAD_RADIUS
    on_head = across.clip(-1, 1)
    angle = np.clip(np.arcsin(on_head) - np.radians(turn), -np.pi / 2, np.pi / 2)
    return np.clip(middle + _HEAD_RADIUS * (np.sin(angle) + across - on_head), 0, SIDE - 1)


def virtual_view(squares: Floats, turn: float, mirrored: bool) -> Floats:
    """`squares` (n, 64, 64), turned by `turn` degrees and then perhaps mirrored."""
    columns = np.arange(SIDE, dtype=float)
    weights = np.maximum(1 - np.abs(source_columns(columns, turn, mirrored) - columns[:, None]), 0)
    return squares @ weights.astype(np.float32)


def _patches(squares: Floats, step: int) -> Floats:
    (grid,) = gradient_grids(squares, [SIDE // CELL])
    cells = np.ascontiguousarray(grid.transpose(0, 2, 3, 1))
    windows = sliding_window_view(cells, (PATCH_CELLS, PATCH_CELLS), axis=(1, 2))[:, ::step, ::step]
    return windows.transpose(0, 1, 2, 4, 5, 3).reshape(*windows.shape[:3], -1)


def _disturbed(squares: Floats) -> Floats:
    random = np.random.default_rng(0)

    def field(knots: int) -> Floats:
        smooth = gaussian(SIDE, knots, 0.6)
        values = filtered(smooth, random.normal(size=(len(squares), knots, knots)), smooth)
        return values / values.std()

    image, down, across = np.indices(squares.shape)
    places = [image, down + 0.4 * field(6), across + 0.7 * field(6)]
    bent = ndimage.map_coordinates(squares, places, order=1, mode="nearest")
    return (bent * np.exp(0.3 * field(8))).astype(np.float32)
