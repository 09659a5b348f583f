"""The eigenpairs of a diagonal matrix among the vectors that meet a few linear constraints."""

from collections.abc import Sequence

import numpy as np

from odvlab.linalg import Floats, unit_rows

# Constraints closer to dependence than this differ only by rounding.
DEPENDENCE_TOLERANCE = 1e-10
# With more constraints than this, finding the vectors from their eigenvalues saves nothing.
_FEW_CONSTRAINTS = 20
_LARGEST_ERROR = 1e-8


class Constrained:
    """The matrix D = diag(`diagonal`) on the vectors that are orthogonal to `constraints`.

    Parameters
    ----------
    diagonal : ndarray of shape (s,)
        Not negative. The first m can be 10⁹ times the eigenvalues sought, so they are kept out of every sum
        that cancels.
    constraints : ndarray of shape (m, s)

    Attributes
    ----------
    Q : ndarray of shape (s, rank)
        An orthonormal basis of the constraints.
    reduced : ndarray of shape (s − rank, s − rank)
        D in an orthonormal basis of the other vectors, [−Uᵀ; I − V Uᵀ].
    """

    def __init__(self, diagonal: Floats, constraints: Floats) -> None:
        basis, weights, _ = np.linalg.svd(unit_rows(constraints).T, full_matrices=False)
        rank = int(np.count_nonzero(weights > DEPENDENCE_TOLERANCE))
        # Turned so that its top block is symmetric, Q gives U and V.
        p, cosines, qt = np.linalg.svd(basis[:rank, :rank])
        lower = basis[rank:, :rank] @ qt.T
        U, V = lower @ p.T, (lower / (1 + cosines)) @ p.T
        pushed = diagonal[rank:, None] * V
        pushed -= U @ (V.T @ pushed) / 2
        self.reduced = np.hstack([U * diagonal[:rank], -U, -pushed]) @ np.hstack([U, pushed, U]).T
        self.reduced[np.diag_indices_from(self.reduced)] += diagonal[rank:]
        self.diagonal, self.Q, self.U, self.V = diagonal, basis[:, :rank], U, V

    def decomposed(self, count: int) -> tuple[Floats, Floats]:
        """The leading `count` eigenvalues (k,) and eigenvectors (s, k), by a full decomposition."""
        values, vectors = np.linalg.eigh(self.reduced)
        leading = np.ascontiguousarray(vectors[:, ::-1][:, :count])
        top = self.U.T @ leading
        return values[::-1][:count], np.vstack([-top, leading - self.V @ top])


def leading_eigenpairs(problems: Sequence[Constrained], count: int) -> list[tuple[Floats, Floats]]:
    """Solve a few problems of about one size, from their eigenvalues alone where that is safe and quicker.

    Parameters
    ----------
    problems : sequence of Constrained
    count : int
        The most pairs to return for each.

    Returns
    -------
    list of tuple of ndarrays of shapes (k,) and (s, k)
        The eigenvalues, largest first, and the eigenvectors.
    """
    if not all(0 < each.Q.shape[1] <= _FEW_CONSTRAINTS for each in problems):
        return [each.decomposed(count) for each in problems]
    # numpy lets other threads run during a stack of these, but not during a single one.
    side = max(len(each.reduced) for each in problems)
    stack = np.zeros((len(problems), side, side))
    for padded, each in zip(stack, problems, strict=True):
        padded[: len(each.reduced), : len(each.reduced)] = each.reduced
    pairs = []
    for each, ascending in zip(problems, np.linalg.eigvalsh(stack), strict=True):
        values = ascending[::-1][: len(each.reduced)]
        vectors = _vectors_from_values(each.diagonal, each.Q, values, count)
        pairs.append(each.decomposed(count) if vectors is None else (values[:count], vectors))
    return pairs


def _vectors_from_values(diagonal: Floats, Q: Floats, values: Floats, count: int) -> Floats | None:
    """The eigenvectors (s, k) of the first `count` `values`, or None if rounding could have spoilt one.

    With the orthonormal constraints Q (s, m), the vector of θ is u = (D − θ)⁻¹Qμ. It meets them if μ is the
    null vector of the small matrix Qᵀ(D − θ)⁻¹Q, which one step of inverse iteration finds.
    """
    distances = diagonal[:, None] - values[:count]
    if not distances.all():
        return None
    inverses, m = np.reciprocal(distances, out=distances), Q.shape[1]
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
