"""The patches of MatchedPatches: their places, the virtual views, and the warp that describes them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from odvlab.linalg import Floats, unit_rows
from odvlab.methods.gradients.histograms import SIDE, Recipe, filtered, gaussian, gradient_grids

# A turn tilts edges and moves them, so they are counted coarsely. Fine detail survives it best.
_RECIPE = Recipe(orientations=6, strongest_edge=1.5, pooling=0.7, sharpen=True)
_CELL = 2  # Pixels.
_PATCH_CELLS = 6
_MARGIN = 2  # Cells by which a patch may overhang the picture.
_PLACES = SIDE // _CELL + 2 * _MARGIN - _PATCH_CELLS + 1
_REACH = 3  # Places up or down.
_HEAD_RADIUS = 27  # Pixels.

PATCH_SIDE = _CELL * _PATCH_CELLS
PATCH_LENGTH = _RECIPE.orientations * _PATCH_CELLS**2
# The pixel at the centre of each place, along either axis.
CENTRES = _CELL * (np.arange(_PLACES) - _MARGIN) + (PATCH_SIDE - 1) / 2
# A probe is read at 16 rows of 8 places, staggered like bricks.
PROBE_ROWS = np.arange(0, _PLACES, 2)[:, None].repeat(8, axis=1)
PROBE_COLUMNS = 4 * np.arange(8) + PROBE_ROWS % 4

_EXAMPLES = 48
_BENDING = (0.4, 0.7)  # Pixels down and across.
_RELIGHTING = 0.3
_MATCHED_SHARE = 0.6
_REPEAT_COSINE = 0.4


class PatchWarp(NamedTuple):
    """Turns a patch's histograms x (216,) into its descriptor, the direction of (x − centre) · axes."""

    centre: Floats
    axes: Floats

    def apply(self, patches: Floats) -> Floats:
        """The unit descriptors (..., d) of `patches` (..., 216)."""
        rows = patches.reshape(-1, PATCH_LENGTH) @ self.axes - self.centre @ self.axes
        return unit_rows(rows).reshape(*patches.shape[:-1], -1)


def every_patch(square: Floats) -> Floats:
    """The histograms (31, 31, 216) at every place of `square` (64, 64)."""
    return _windows(square).reshape(_PLACES, _PLACES, -1)


def probe_patches(square: Floats) -> Floats:
    """The histograms (16, 8, 216) at the places where a probe is read."""
    return _windows(square)[PROBE_ROWS, PROBE_COLUMNS].reshape(*PROBE_ROWS.shape, -1)


def _windows(square: Floats) -> Floats:
    (grid,) = gradient_grids(square[None], [SIDE // _CELL], _RECIPE)
    inside = np.arange(-_MARGIN, SIDE // _CELL + _MARGIN).clip(0, SIDE // _CELL - 1)
    cells = np.ascontiguousarray(grid[0].transpose(1, 2, 0)[inside][:, inside])
    return sliding_window_view(cells, (_PATCH_CELLS, _PATCH_CELLS, _RECIPE.orientations))


def band(row: int) -> slice:
    """The rows of places in which a patch at `row` looks for its counterpart."""
    return slice(max(row - _REACH, 0), row + _REACH + 1)


def rarity(descriptors: Floats) -> Floats:
    """(16, 8): a weight for each of a probe's `descriptors` (16, 8, d), small if the probe repeats it."""
    rows = descriptors.reshape(-1, descriptors.shape[-1])
    repeats = np.maximum(rows @ rows.T - _REPEAT_COSINE, 0).sum(axis=1) / (1 - _REPEAT_COSINE)
    return np.maximum(repeats, 1).reshape(descriptors.shape[:-1]) ** -2


# Virtual views.


def sources(rows: Floats, columns: Floats, views: Floats) -> tuple[Floats, Floats]:
    """The row and column of a picture that a view shows at `rows` and `columns`.

    `views` (..., 3) holds the turn on a cylinder in degrees, then the zoom, then 1 for a mirror image.
    """
    turn, zoom, mirrored = np.moveaxis(views, -1, 0)
    middle = (SIDE - 1) / 2
    across = np.where(mirrored, middle - columns, columns - middle) / (zoom * _HEAD_RADIUS)
    on_head = across.clip(-1, 1)
    angle = np.clip(np.arcsin(on_head) - np.radians(turn), -np.pi / 2, np.pi / 2)
    columns = middle + _HEAD_RADIUS * (np.sin(angle) + across - on_head)
    return (middle + (rows - middle) / zoom).clip(0, SIDE - 1), columns.clip(0, SIDE - 1)


def described_views(squares: Floats, views: Floats, warp: PatchWarp) -> Floats:
    """The descriptors (31, n, views, 31, d) of `squares` (n, 64, 64), by row, picture, view and column."""
    line = np.arange(SIDE, dtype=float)
    weights = np.maximum(1 - np.abs(np.array(sources(line, line, views[:, None]))[..., None] - line), 0)
    down, across = weights.astype(np.float32)
    seen = down @ squares[:, None] @ across.swapaxes(1, 2)
    described = np.array([[warp.apply(every_patch(view)) for view in picture] for picture in seen])
    return np.moveaxis(described, 2, 0)


# Learning the warp.


def learn_patch_warp(people: Sequence[Floats], n_components: int, shrinkage: float) -> PatchWarp:
    """Learn the axes along which patches differ most, measured by how one patch differs between pictures.

    `people` holds each person's pictures (n, 64, 64). Pairs of patches that show the same thing come first
    from bending and relighting a picture. The warp that those give then matches each picture with another of
    the same person, or with its own mirror image, and the better half of those matches are the real pairs.
    """
    pairs = [(own[index], own[index - 1]) for own in people for index in range(len(own))]
    pictures, partners = np.array(
        [pairs[each * len(pairs) // _EXAMPLES] for each in range(_EXAMPLES)]
    ).swapaxes(0, 1)
    pictures[::2], partners[1::2] = pictures[::2, :, ::-1], partners[1::2, :, ::-1]
    patches = np.array([every_patch(picture)[::2, ::2] for picture in pictures])
    centre = patches.mean(axis=(0, 1, 2), dtype=np.float64).astype(np.float32)
    total = _scatter(patches - centre)

    def warp_against(within: Floats) -> PatchWarp:
        values, axes = scipy.linalg.eigh(total, np.eye(PATCH_LENGTH) + within / shrinkage)
        # The fourth root goes half way to whitening the patches themselves.
        axes /= np.maximum(values, 1e-6 * values[-1]) ** 0.25
        return PatchWarp(centre, axes[:, ::-1][:, :n_components].astype(np.float32))

    simulated = _scatter(patches - [every_patch(picture)[::2, ::2] for picture in _disturbed(pictures)])
    matched = _scatter(_matched_differences(patches, partners, warp_against(simulated)))
    return warp_against((1 - _MATCHED_SHARE) * simulated + _MATCHED_SHARE * matched)


def _scatter(patches: Floats) -> Floats:
    """The scatter (216, 216) of `patches` (..., 216) about 0, with a mean eigenvalue of 1."""
    rows = patches.reshape(-1, PATCH_LENGTH).astype(float)
    scatter = rows.T @ rows + 1e-6 * np.eye(PATCH_LENGTH)
    return scatter / scatter.diagonal().mean()


def _disturbed(squares: Floats) -> Floats:
    random = np.random.default_rng(0)

    def field(knots: int) -> Floats:
        smooth = gaussian(SIDE, knots, 0.6)
        values = filtered(smooth, random.normal(size=(len(squares), knots, knots)), smooth)
        return values / values.std()

    image, down, across = np.indices(squares.shape)
    places = [image, down + _BENDING[0] * field(6), across + _BENDING[1] * field(6)]
    bent = ndimage.map_coordinates(squares, places, order=1, mode="nearest")
    return (bent * np.exp(_RELIGHTING * field(8))).astype(np.float32)


def _matched_differences(patches: Floats, partners: Floats, warp: PatchWarp) -> Floats:
    differences, cosines = [], []
    for own, partner in zip(patches, partners, strict=True):
        candidates = every_patch(partner)
        described = warp.apply(candidates)
        for row, line in zip(PROBE_ROWS[:, 0], own, strict=True):
            alike = warp.apply(line) @ np.concatenate(described[band(row)]).T
            differences.append(line - np.concatenate(candidates[band(row)])[alike.argmax(axis=1)])
            cosines.append(alike.max(axis=1))
    return np.vstack(differences)[np.ravel(cosines) >= np.median(cosines)]
