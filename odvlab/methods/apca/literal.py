"""The merged-APCA paper as printed: the oracle of the tests, and the baseline of the benchmark.

`s[j, k]` is the feature vector (m,) of person j in condition k, on a full grid. Condition 0 is the reference.
"""

from collections.abc import Iterable

import numpy as np

from odvlab.linalg import Floats


def rotation(s: Floats) -> tuple[Floats, Floats]:
    """R, with an axis in each row, and λ: the SVD of the within-class covariance."""
    M, K, _ = s.shape
    deviations = [s[j, k] - s[j].mean(axis=0) for j in range(M) for k in range(K)]
    covariance = sum(np.outer(deviation, deviation) for deviation in deviations) / (M * (K - 1))
    _, eigenvalues, R = np.linalg.svd(covariance)
    return R, eigenvalues


def itv(s: Floats) -> Floats:
    """Eq. 2, for rotated features."""
    M, K, _ = s.shape
    varpi, mu = s.sum(axis=0) / M, s.sum(axis=1) / K
    identification = sum(sum(abs(s[j, k] - varpi[k]) for k in range(K)) / K for j in range(M)) / M
    variation = sum(sum(abs(s[j, k] - mu[j]) for k in range(K)) / K for j in range(M)) / M
    return np.asarray(identification / variation)


def z_gamma(eigenvalues: Floats, ITV: Floats, p: float, q: float) -> Floats:
    """Eq. 1 times Eq. 3."""
    return np.diag(eigenvalues**p) @ np.diag(ITV**q)


def opt(s: Floats, ZGamma: Floats) -> float:
    """Eq. 4-5, for rotated features."""
    M, K, _ = s.shape
    total = 0.0
    for j in range(M):
        for k in range(K):
            d = np.linalg.norm((s[j, k] - s[:, 0]) @ ZGamma.T, axis=1)
            total += (d[j] / d[d < d[j]]).sum()
    return total


def search(s: Floats, eigenvalues: Floats, ITV: Floats, ps: Iterable[float], qs: Floats) -> Floats:
    """OPT at each p and q, one after the other."""
    return np.array([[opt(s, z_gamma(eigenvalues, ITV, p, q)) for q in qs] for p in ps])


def delta(members: Iterable[tuple[Floats, Floats]]) -> Floats:
    """Eq. 14 for each member's (R, ZΓ), with the scale of Eq. 10 that the paper describes but omits there."""
    terms = [np.linalg.inv(R) @ (ZGamma / np.sqrt(np.sum(ZGamma**2))) @ R for R, ZGamma in members]
    return np.sum(terms, axis=0)
