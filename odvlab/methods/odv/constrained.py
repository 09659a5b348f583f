"""The eigenpairs of a diagonal matrix among the vectors that meet a few linear constraints."""

import numpy as np

from odvlab.linalg import Floats, unit_rows

# Constraints closer to dependence than this differ only by rounding.
DEPENDENCE_TOLERANCE = 1e-10
# With more constraints than this, finding the vectors from their eigenvalues saves nothing.
_FEW_CONSTRAINTS = 20
_LARGEST_ERROR = 1e-8


def constrained_eigenpairs(diagonal: Floats, constraints: Floats, count: int) -> tuple[Floats, Floats]:
    """Find the leading eigenpairs of D = diag(`diagonal`) among the vectors orthogonal to `constraints`.

    Parameters
    ----------
    diagonal : ndarray of shape (s,)
        The first m can be 10⁹ times the eigenvalues sought, so they are kept out of every sum that cancels.
    constraints : ndarray of shape (m, s)
    count : int
        The most to return.

    Returns
    -------
    values : ndarray of shape (k,)
        Largest first.
    vectors : ndarray of shape (s, k)
    """
    basis, weights, _ = np.linalg.svd(unit_rows(constraints).T, full_matrices=False)
    rank = int(np.count_nonzero(weights > DEPENDENCE_TOLERANCE))
    # Turned so that its top block is symmetric, the basis gives its complement as [−Uᵀ; I − V Uᵀ].
    p, cosines, qt = np.linalg.svd(basis[:rank, :rank])
    lower = basis[rank:, :rank] @ qt.T
    U, V = lower @ p.T, (lower / (1 + cosines)) @ p.T
    pushed = diagonal[rank:, None] * V
    pushed -= U @ (V.T @ pushed) / 2
    reduced = np.hstack([U * diagonal[:rank], -U, -pushed]) @ np.hstack([U, pushed, U]).T
    reduced[np.diag_indices_from(reduced)] += diagonal[rank:]

    if 0 < rank <= _FEW_CONSTRAINTS:  # Eigenvalues alone cost half a decomposition.
        values = np.linalg.eigvalsh(reduced)[::-1]
        if (found := _vectors_from_values(diagonal, basis[:, :rank], values, count)) is not None:
            return values[:count], found
    values, vectors = np.linalg.eigh(reduced)
    leading = np.ascontiguousarray(vectors[:, ::-1][:, :count])
    top = U.T @ leading
    return values[::-1][:count], np.vstack([-top, leading - V @ top])


def _vectors_from_values(diagonal: Floats, Q: Floats, values: Floats, count: int) -> Floats | None:
    """The eigenvectors (s, k) of the first `count` `values`, or None if rounding could have spoilt one.

    With the orthonormal constraints Q (s, m), the vector of θ is u = (D − θ)⁻¹Qμ. It meets them if μ is the
    null vector of the small matrix Qᵀ(D − θ)⁻¹Q, which one step of inverse iteration finds.
    """
    distances = diagonal[:, None] - values[:count]
    if not distances.all():
        return None
    inverses, m = 1 / distances, Q.shape[1]
    small = (inverses.T @ (Q[:, :, None] * Q[:, None]).reshape(len(Q), -1)).reshape(-1, m, m)
    # Rounding can make one exactly singular.
    small += 1e-15 * np.abs(small).max(axis=(1, 2), keepdims=True) * np.eye(m)
    try:
        mixes = np.linalg.solve(small, np.ones(m)).T
    except np.linalg.LinAlgError:
        return None
    u = Q @ mixes * inverses
    lengths = np.linalg.norm(u, axis=0)
    missed = Q.T @ u
    # What u misses of the constraints, times μ, turns it towards its neighbours by that over the gap to them.
    pull = np.linalg.norm(missed, axis=0) * np.linalg.norm(mixes, axis=0) / lengths**2
    gaps = -np.diff(values, prepend=np.inf, append=-np.inf)
    is_sure = pull < _LARGEST_ERROR * np.minimum(gaps[:-1], gaps[1:])[:count]
    return (u - Q @ missed) / lengths if is_sure.all() else None
