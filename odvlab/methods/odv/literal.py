"""The ODV paper as printed: the oracle of the tests, the baseline of the benchmarks, and the version to read.

As in the paper, images are columns: X (N, n₁) holds one person's and Y (N, n₂) everyone else's.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from odvlab.linalg import Floats, numerical_rank, orthonormal_basis


def algorithm_1(X: Floats, Y: Floats, k: int | None = None) -> Floats:
    """Find a person's ODVs as the paper does: max ‖Yᵀv‖ subject to Xᵀv = 0 (Eq. 25), with v = Yμ and ‖μ‖ = 1.

    Eq. 36 raises the images' condition number to the fourth power, so on smooth images the last ODVs are
    inaccurate or missing. `ODV` keeps their digits.

    Parameters
    ----------
    X : ndarray of shape (N, n₁)
        One person's images, as columns.
    Y : ndarray of shape (N, n₂)
        Everyone else's.
    k : int, optional
        The most ODVs to return. By default all that are found.

    Returns
    -------
    ndarray of shape (N, k)
        Unit columns, the most discriminative first.

    References
    ----------
    Wang, You, Li and Xu, "Orthogonal discriminant vector for face recognition across pose", Pattern
    Recognition, 2012.

    Examples
    --------
    >>> X, Y = np.array([[1.0], [0], [0]]), np.array([[1.0, 1], [2, 0], [0, 1]])
    >>> np.abs(algorithm_1(X, Y)).round(2).T
    array([[0.  , 0.89, 0.45]])
    """
    # Step 2 (Eq. 26): an orthonormal basis U of the solutions of XᵀYμ = 0.
    _, singular_values, right = np.linalg.svd(X.T @ Y)
    U = right[numerical_rank(singular_values, len(X)) :].T
    # Step 3 (Eq. 36): the eigenvectors of M with non-zero eigenvalues, largest first.
    gram = Y.T @ Y
    M1 = gram @ U
    eigenvalues, alpha = np.linalg.eigh(M1.T @ M1)
    nonzero = eigenvalues > _rounding_level(eigenvalues, np.trace(gram))
    alpha = alpha[:, nonzero][:, ::-1][:, :k]
    # Step 4 (Eq. 32).
    V = Y @ (U @ alpha)
    return V / np.linalg.norm(V, axis=0)


def vector_oracle(X: Floats, Y: Floats, k: int | None = None) -> Floats:
    """Solve Eq. 25 under ‖v‖ = 1: the leading left singular vectors of Y with span(X) projected out.

    Parameters
    ----------
    X : ndarray of shape (N, n₁)
        One person's images, as columns.
    Y : ndarray of shape (N, n₂)
        Everyone else's.
    k : int, optional
        The most ODVs to return. By default all that are found.

    Returns
    -------
    ndarray of shape (N, k)
        Unit columns, the most discriminative first.

    References
    ----------
    Wang, You, Li and Xu, "Orthogonal discriminant vector for face recognition across pose", Pattern
    Recognition, 2012.

    Examples
    --------
    >>> X, Y = np.array([[1.0], [0], [0]]), np.array([[1.0, 1], [2, 0], [0, 1]])
    >>> np.abs(vector_oracle(X, Y)).round(2).T
    array([[0., 1., 0.],
           [0., 0., 1.]])
    """
    own = orthonormal_basis(X.T)
    left, singular_values, _ = np.linalg.svd(Y - own.T @ (own @ Y), full_matrices=False)
    rank = numerical_rank(np.append(singular_values, np.linalg.norm(Y)), max(Y.shape)) - 1
    return left[:, :rank][:, :k]


def literal_vectors(
    images: Floats,
    people: NDArray[Any],
    k: int | None = None,
    constraint: str = "vector",
    only: Iterable[Any] | None = None,
) -> list[Floats]:
    """The training stage: solve Eq. 25 for one person after another.

    Parameters
    ----------
    images : ndarray of shape (n, h, w) or (n, N)
    people : ndarray of shape (n,)
    k : int, optional
        The most ODVs to return. By default all that are found.
    constraint : {"vector", "coefficients"}, default="vector"
        "coefficients" is `algorithm_1`, and "vector" is `vector_oracle`.
    only : iterable, optional
        The people to solve for. By default everyone, in sorted order.

    Returns
    -------
    list of ndarray of shape (N, k)
    """
    solve = {"coefficients": algorithm_1, "vector": vector_oracle}[constraint]
    rows = images.reshape(len(images), -1)
    chosen = np.unique(people) if only is None else only
    return [solve(rows[people == person].T, rows[people != person].T, k) for person in chosen]


def literal_scores(probes: Floats, vectors: list[Floats]) -> Floats:
    """The testing stage: the mean of Eq. 33, 1 − |cos(x, v)|, over each person's ODVs v.

    Parameters
    ----------
    probes : ndarray of shape (probes, h, w) or (probes, N)
    vectors : list of ndarray of shape (N, k)
        Each person's ODVs, as unit columns.

    Returns
    -------
    ndarray of shape (probes, people)
    """
    rows = probes.reshape(len(probes), -1)
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.column_stack([(1 - np.abs(rows @ V) / lengths).mean(axis=1) for V in vectors])


def _rounding_level(eigenvalues: Floats, trace: float) -> float:
    """Where M's eigenvalues stop meaning anything. The second term serves when all of them are zero."""
    epsilon = np.finfo(float).eps
    return float(10 * epsilon * eigenvalues.max(initial=0) + (1000 * epsilon * trace) ** 2)
