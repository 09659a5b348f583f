"""APCA's warp of an eigenspace, and the search for its two powers (Eq. 1-14)."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from odvlab.linalg import EPSILON, Floats, signs
from odvlab.methods.apca.samples import Codes, Samples

_PAIRS_PER_BATCH = 1024


class Powers(NamedTuple):
    """The powers to search.

    Attributes
    ----------
    p : ndarray
        Whitening powers (Eq. 1), by default from −1 to 0.2 in steps of 0.1.
    q : ndarray
        Filtering powers (Eq. 3), by default from 0 to 3 in steps of 0.25.
    """

    p: Floats = np.arange(-10, 3) / 10
    q: Floats = np.arange(13) / 4

    @property
    def pairs(self) -> Floats:
        """Every (p, q), with q changing fastest."""
        return np.array(list(product(self.p, self.q)))


class Warp(NamedTuple):
    """APCA's map ZΓR of an eigenspace (Eq. 6), with Z = diag(λ^p) and Γ = diag(ITV^q).

    Attributes
    ----------
    rotation : ndarray of shape (m, m)
        R, with an axis in each row.
    variances : ndarray of shape (m,)
        λ, the within-person variance along each axis.
    itv : ndarray of shape (m,)
        How much more each axis changes with the person than with the condition (Eq. 2).
    p, q : float
        The powers.
    """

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
    """Merge warps of one eigenspace into Δ = Σ ς RᵀZΓR (Eq. 14).

    Parameters
    ----------
    warps : sequence of Warp

    Returns
    -------
    ndarray of shape (m, m)
    """
    return np.sum([warp.reversed for warp in warps], axis=0)


def within_rotation(samples: Samples) -> Floats:
    """Find R, the eigenvectors of the within-person covariance.

    Parameters
    ----------
    samples : Samples

    Returns
    -------
    ndarray of shape (m, m)
        An axis in each row, largest eigenvalue first.
    """
    axes = np.linalg.eigh(samples.covariance)[1].T[::-1]
    return axes * signs(axes)[:, None]


def measure(samples: Samples, rotation: Floats | None = None) -> Warp:
    """Measure λ and ITV = mean |s − ϖ_k| / mean |s − μ_j| (Eq. 2) along the axes of a rotation.

    Parameters
    ----------
    samples : Samples
    rotation : ndarray of shape (m, m), optional
        By default the samples' own `within_rotation`.

    Returns
    -------
    Warp
        With both powers at 0.
    """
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
    return Warp(rotation, variances, identification / variation)  # Eq. 2


def tune(warp: Warp, tuning: Samples, powers: Powers) -> Warp:
    """Choose the powers of least OPT (Eq. 5).

    OPT is 0 wherever no probe is wrong. Of tied powers, those nearest to the Mahalanobis distance win, counting
    in steps of the default grid, and then the first. Taking the widest margin instead overfits small sets.

    Parameters
    ----------
    warp : Warp
    tuning : Samples
        The people on whom OPT is computed.
    powers : Powers

    Returns
    -------
    Warp
        `warp` with the chosen p and q.
    """
    candidates = powers.pairs
    if len(candidates) > 1:
        candidates = candidates[_least(opt_surface(warp, tuning, powers).ravel())]
    p, q = candidates[_least(np.hypot(*((candidates - [-0.5, 0]) / [0.1, 0.25]).T))[0]].tolist()
    return warp._replace(p=p, q=q)


def opt_surface(warp: Warp, tuning: Samples, powers: Powers) -> Floats:
    """Compute OPT = Σ d(probe, own reference) / d(probe, rival's), over the closer rivals (Eq. 5).

    A squared distance (Eq. 4) is linear in the squared gains. So the squared differences along the axes are
    computed once, for a few probes at a time, and one matrix product gives the distances for all powers.

    Parameters
    ----------
    warp : Warp
    tuning : Samples
    powers : Powers

    Returns
    -------
    ndarray of shape (len(powers.p), len(powers.q))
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
