"""A bank: the descriptors among which a probe's patches look for their counterparts in one person."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from odvlab.linalg import Floats
from odvlab.methods.gradients.descriptors import PROBE_COLUMNS, PROBE_ROWS, PatchWarp, band, described_views

# (31 rows, candidates, d). Without a search, (16, 8, candidates, d): those at each of the probe's places.
Bank: TypeAlias = NDArray[np.int8]

# A bank holds its descriptors in bytes, as whole numbers up to this.
_SCALE = 127
_GOLDEN_RATIO = (1 + 5**0.5) / 2
# A stranger's best cosine rises by about this much with the logarithm of the number of candidates.
_LUCK = 0.045
_USUAL_CANDIDATES = 240


def make_bank(squares: Floats, views: Floats, warp: PatchWarp, search: bool, size: int | None) -> Bank:
    """The bank of one person's pictures (n, 64, 64), with at most `size` candidates in a row.

    They are an even sample of the row's descriptors, and so are the first few of them.
    """
    described = np.rint(_SCALE * described_views(squares, views, warp)).astype(np.int8)
    length = described.shape[-1]
    if not search:
        return described[PROBE_ROWS, :, :, PROBE_COLUMNS].reshape(*PROBE_ROWS.shape, -1, length)
    # Multiples of the golden ratio spread evenly. Zoomed views are sampled half as densely.
    ranks = np.arange(described.size // length).reshape(described.shape[:-1]) * _GOLDEN_RATIO % 1
    ranks *= np.where(views[:, 1:2] == 1, 1, 2)
    kept = ranks.reshape(len(described), -1, 1).argsort(axis=1)[:, :size]
    return np.take_along_axis(described.reshape(len(described), -1, length), kept, axis=1)


def best_cosines(patches: Floats, rows: Sequence[int], bank: Bank) -> Floats:
    """(rows, places, probes): the best cosine in `bank` for each of `patches` (rows, places, probes, d).

    What luck adds in a larger bank is taken off, or people with many pictures would draw everyone's probes.
    """
    candidates, length = bank.astype(np.float32), bank.shape[-1]
    if bank.ndim == 4:
        best = (candidates @ patches.swapaxes(2, 3)).max(axis=2)
    else:
        best = [
            (line.reshape(-1, length) @ candidates[band(row)].reshape(-1, length).T).max(axis=1)
            for row, line in zip(rows, patches, strict=True)
        ]
    return np.reshape(best, patches.shape[:-1]) / _SCALE - _LUCK * np.log(bank.shape[-2] / _USUAL_CANDIDATES)
