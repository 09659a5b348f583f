"""APCA's warp of an eigenspace, and the search for its two powers (Eq. 1-14)."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from odvlab.linalg import EPSILON, Floats, signs
from odvlab.methods.apca.samples import Codes, Samples

_PAIRS_PER_BATCH = 1024


class Powers(NamedTuple):
    """The values of the whitening power p and the filtering power q to search."""

    p: Floats = np.arange(-10, 3) / 10
    q: Floats = np.arange(13) / 4

    @property
    def pairs(self) -> Floats:
        """Every (p, q), with q changing fastest."""
        return np.array(list(product(self.p, self.q)))


class Warp(NamedTuple):
    """A rotation R, (m, m) with an axis in each row, λ and ITV along those axes, (m,), and the powers."""

    rotation: Floats
    variances: Floats
    itv: Floats
    p: float = 0.0
    q: float = 0.0

    @property
    def gains(self) -> Floats:
        """The diagonal of ZΓ: λ^p · ITV^q (Eq. 1 and 3)."""
        return self.variances**self.p * self.itv**self.q

    @property
    def scale(self) -> float:
        """ς, which gives the gains unit norm (Eq. 10)."""
        return float(1 / np.linalg.norm(self.gains))

    @property
    def matrix(self) -> Floats:
        """ZΓR (Eq. 6)."""
        return self.gains[:, None] * self.rotation

    @property
    def reversed(self) -> Floats:
        """ς RᵀZΓR: the normalised warp, rotated back to the eigenspace's own axes (Eq. 8 and 13)."""
        return self.scale * self.rotation.T @ self.matrix


def fuse(warps: Sequence[Warp]) -> Floats:
    """Δ = Σ ς RᵀZΓR, (m, m) (Eq. 14)."""
    return np.sum([warp.reversed for warp in warps], axis=0)


def within_rotation(samples: Samples) -> Floats:
    """R, (m, m): the eigenvectors of the within-person covariance as rows, largest eigenvalue first."""
    axes = np.linalg.eigh(samples.covariance)[1].T[::-1]
    return axes * signs(axes)[:, None]


def measure(samples: Samples, rotation: Floats | None = None) -> Warp:
    """λ and ITV (Eq. 2) along the axes of `rotation`, by default the samples' own. The powers stay 0."""
    rotation = within_rotation(samples) if rotation is None else rotation
    variances = np.einsum("ij,ij->i", rotation @ samples.covariance, rotation)
    if samples.varying(variances) < len(variances):
        raise ValueError(
            "APCA divides by the variation within people, and these training images have none along some "
            "axis. Give more images that differ for each person, or use fewer components."
        )
    weights = 1 / np.bincount(samples.owners)[samples.owners]
    identification = weights @ np.abs(samples.between @ rotation.T)
    variation = weights @ np.abs(samples.within @ rotation.T)
    return Warp(rotation, variances, identification / variation)


def tune(warp: Warp, tuning: Samples, powers: Powers) -> Warp:
    """`warp` with the powers of least OPT on the people in `tuning`.

    OPT is 0 wherever no probe is wrong. Of tied powers, those nearest to the Mahalanobis distance win, counting
    in steps of the default grid, and then the first. Taking the widest margin instead overfits small sets.
    """
    candidates = powers.pairs
    if len(candidates) > 1:
        candidates = candidates[_least(opt_surface(warp, tuning, powers).ravel())]
    p, q = candidates[_least(np.hypot(*((candidates - [-0.5, 0]) / [0.1, 0.25]).T))[0]].tolist()
    return warp._replace(p=p, q=q)


def opt_surface(warp: Warp, tuning: Samples, powers: Powers) -> Floats:
    """OPT (Eq. 5) at every pair of powers, (p, q).

    A squared distance (Eq. 4) is linear in the squared gains. So the squared differences along the axes are
    computed once, for a few probes at a time, and one matrix product gives the distances for all powers.
    """
    p, q = powers.pairs.T
    squared_gains = warp.variances[:, None] ** (2 * p) * warp.itv[:, None] ** (2 * q)
    rotated = tuning.features @ warp.rotation.T
    references, costs = rotated[tuning.references], np.zeros(len(p))
    step = max(1, _PAIRS_PER_BATCH // len(references))
    for first in range(0, len(tuning.probes), step):
        batch = tuning.probes[first : first + step]
        squares = np.square(rotated[batch, None] - references)
        distances = (squares.reshape(-1, len(squared_gains)) @ squared_gains).reshape(len(batch), -1, len(p))
        own = distances[np.arange(len(batch)), tuning.owners[batch]]
        # A reference that the probe copies is no rival, since Eq. 5 would divide by 0.
        distances[squares.sum(axis=2) < EPSILON * warp.variances.sum()] = np.inf
        wrong = np.flatnonzero(distances < own[:, None])
        probe, pair = wrong // distances[0].size, wrong % len(p)
        costs += np.bincount(pair, np.sqrt(own[probe, pair] / distances.ravel()[wrong]), len(p))
    return costs.reshape(len(powers.p), len(powers.q))


def _least(costs: Floats) -> Codes:
    """Where `costs` are least, to within rounding, which must not decide a tie."""
    return np.flatnonzero(costs <= costs.min() * (1 + 1e-10))
