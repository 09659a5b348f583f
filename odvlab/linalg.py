"""The spectrum of a set of images, the rank rule and the sign rule."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating]

EPSILON = float(np.finfo(np.float64).eps)


def numerical_rank(values: Floats, size: int) -> int:
    """Count the singular values, or eigenvalues of a Gram matrix, that rounding alone cannot explain.

    Parameters
    ----------
    values : ndarray of shape (r,)
    size : int
        The larger side of the matrix that they came from.

    Returns
    -------
    int
    """
    return int(np.count_nonzero(values > size * EPSILON * values.max(initial=0.0)))


def signs(rows: Floats) -> Floats:
    """Find the factor ±1 that makes the largest entry of each row positive.

    BLAS builds disagree on the signs of eigenvectors, so whatever is shown or stored follows this rule.

    Parameters
    ----------
    rows : ndarray of shape (k, d)

    Returns
    -------
    ndarray of shape (k,)
    """
    return np.where(rows.max(axis=1) >= -rows.min(axis=1), 1.0, -1.0)


def unit_rows(rows: Floats) -> Floats:
    """Scale each row to length 1. A row of zeros stays as it is.

    Parameters
    ----------
    rows : ndarray of shape (n, d)

    Returns
    -------
    ndarray of shape (n, d)
    """
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows / np.where(lengths > 0, lengths, 1)[:, None]


def positive_eigenpairs(symmetric: Floats, count: int | None = None) -> tuple[Floats, Floats]:
    """Find the eigenpairs of a semi-definite matrix whose eigenvalues are not zero.

    Parameters
    ----------
    symmetric : ndarray of shape (n, n)
    count : int, optional
        The most to return, which is much faster when it is a small part of n.

    Returns
    -------
    values : ndarray of shape (r,)
        Largest first.
    vectors : ndarray of shape (n, r)
    """
    leading = krylov_eigenpairs(lambda rows: rows @ symmetric, symmetric[:0], count) if count else None
    values, vectors = np.linalg.eigh(symmetric) if leading is None else leading
    rank = min(numerical_rank(values, len(symmetric)), count or len(values))
    return values[::-1][:rank].copy(), np.ascontiguousarray(vectors[:, ::-1][:, :rank])


def krylov_eigenpairs(
    multiply: Callable[[Floats], Floats], constraints: Floats, count: int, width: int = 8
) -> tuple[Floats, Floats] | None:
    """Find the top eigenpairs of a symmetric matrix, to rounding error, by block Lanczos with a fixed start.

    Parameters
    ----------
    multiply : callable
        Takes `width` rows to those rows times the matrix, (n, n).
    constraints : ndarray of shape (m, n)
        Orthonormal rows, to which the eigenvectors must be orthogonal.
    count : int
    width : int, default=8
        The rows in a block.

    Returns
    -------
    tuple of ndarrays of shapes (count,) and (n, count), or None
        The eigenvalues, ascending, and the eigenvectors. None if a full decomposition is the better way: the
        basis would pass two thirds of the matrix's side, the matrix's rank is exhausted, or an eigenvalue
        repeats more often than one block can reveal.
    """
    size = constraints.shape[1]
    most, next_check = 2 * (size - len(constraints)) // 3, int(2.2 * count) + 14 * width
    if next_check > most:
        return None
    basis, projected = np.empty((most, size)), np.zeros((most, most))
    start = np.random.default_rng(0).standard_normal((width, size))
    block = np.linalg.qr((start - start @ constraints.T @ constraints).T)[0].T
    for end in range(width, most + 1, width):
        basis[end - width : end] = block
        remainder = multiply(block)
        for first in (max(end - 2 * width, 0), 0):  # The recurrence, then whatever rounding let back in.
            overlaps = remainder @ basis[first:end].T
            projected[end - width : end, first:end] += overlaps
            remainder -= overlaps @ basis[first:end]
            remainder -= remainder @ constraints.T @ constraints
        columns, link = np.linalg.qr(remainder.T)
        if np.abs(link.diagonal()).min() <= 1e-10 * projected.diagonal().max():
            return None
        block = columns.T
        if end >= next_check:
            values, vectors = np.linalg.eigh(projected[:end, :end])
            values, vectors = values[-count:], vectors[:, -count:]
            tolerance = 1e-13 * values[-1]
            if np.linalg.norm(link @ vectors[-width:], axis=0).max() <= tolerance:
                repeats = values[width - 1 :] - values[: 1 - width] <= 1e4 * tolerance
                return None if repeats.any() else (values, basis[:end].T @ vectors)
            next_check = int(1.25 * end)
    return None


@dataclass(frozen=True)
class Spectrum:
    """The thin decomposition rows = left · diag(√values) · axes, with each factor made on demand.

    Attributes
    ----------
    rows : ndarray of shape (n, d)
    values : ndarray of shape (r,)
        The squared singular values that are not zero, largest first.
    eigenvectors : ndarray of shape (min(n, d), r)
        Those of the smaller Gram matrix.
    factors : tuple of ndarrays of shapes (n, r) and (r, d), or None
        Both left and axes, where an SVD gave them because one would not follow accurately from the other.
    """

    rows: Floats
    values: Floats
    eigenvectors: Floats
    factors: tuple[Floats, Floats] | None = None

    @property
    def is_dual(self) -> bool:
        """Whether the images x images matrix is the smaller Gram matrix, and not the pixels x pixels one."""
        return self.rows.shape[0] <= self.rows.shape[1]

    def left(self, count: int | None = None) -> Floats:
        """The leading orthonormal eigenvectors of rows · rowsᵀ, (n, count)."""
        if self.factors:
            return self.factors[0][:, :count]
        leading = self.eigenvectors[:, :count]
        return leading if self.is_dual else self.rows @ (leading / np.sqrt(self.values[:count]))

    def axes(self, count: int | None = None) -> Floats:
        """The leading orthonormal eigenvectors of rowsᵀ · rows, (count, d)."""
        if self.factors:
            return self.factors[1][:count]
        leading = self.eigenvectors[:, :count]
        return (leading / np.sqrt(self.values[:count])).T @ self.rows if self.is_dual else leading.T

    def coordinates(self, count: int | None = None) -> Floats:
        """The rows along the leading axes, (n, count)."""
        if self.factors or not self.is_dual:
            return self.rows @ self.axes(count).T
        return self.eigenvectors[:, :count] * np.sqrt(self.values[:count])

    def project(self, others: Floats) -> Floats:
        """Any rows (m, d) along all the axes, (m, r), without forming those axes."""
        if self.factors or not self.is_dual:
            return others @ self.axes().T
        return others @ self.rows.T @ self.eigenvectors / np.sqrt(self.values)

    def combined_axes(self, weights: Floats) -> Floats:
        """`weights` (k, count) · `axes(count)`, without forming those axes."""
        count = weights.shape[1]
        if self.factors or not self.is_dual:
            return weights @ self.axes(count)
        return (weights / np.sqrt(self.values[:count])) @ self.eigenvectors[:, :count].T @ self.rows


def spectrum(rows: Floats, count: int | None = None) -> Spectrum:
    """Decompose `rows`, uncentred, through the smaller of its two Gram matrices.

    That squares the condition number: singular values below about 10⁻⁶ of the largest count as zero.

    Parameters
    ----------
    rows : ndarray of shape (n, d)
    count : int, optional
        The most terms to keep. By default all that are not zero.

    Returns
    -------
    Spectrum

    Examples
    --------
    >>> spectrum(np.array([[3.0, 0, 0], [0, 2, 0], [0, 0, 0]])).values
    array([9., 4.])
    """
    gram = rows @ rows.T if rows.shape[0] <= rows.shape[1] else rows.T @ rows
    return Spectrum(rows, *positive_eigenpairs(gram, count))


def accurate_spectrum(rows: Floats) -> Spectrum:
    """Decompose `rows` as `spectrum` does, but by the slower SVD if the Gram matrix loses too many digits.

    Parameters
    ----------
    rows : ndarray of shape (n, d)

    Returns
    -------
    Spectrum

    Examples
    --------
    >>> rows = np.array([[1.0, 0], [1, 1e-9]])
    >>> len(spectrum(rows).values), len(accurate_spectrum(rows).values)
    (1, 2)
    """
    quick = spectrum(rows)
    # The dual axes are found by dividing by the least eigenvalue, so it needs more of its digits.
    least = 1e-8 if quick.is_dual else 1e-10
    if quick.values[-1] > least * quick.values[0] and _drops_only_zeros(quick):
        return quick
    right, singular_values, left = np.linalg.svd(rows.T, full_matrices=False)
    rank = numerical_rank(singular_values, max(rows.shape))
    left, right = left[:rank].T, right[:, :rank]
    return Spectrum(rows, singular_values[:rank] ** 2, left if quick.is_dual else right, (left, right.T))


def _drops_only_zeros(found: Spectrum) -> bool:
    """Whether the rank that `found` lacks is that of exact copies, which a Gram matrix cannot tell from near ones."""
    kept, wide = found.eigenvectors, found.rows if found.is_dual else found.rows.T
    side, rank = kept.shape
    if rank == side:
        return True
    # Random directions outside the kept ones meet whatever the rows have there.
    dropped: Floats = np.random.default_rng(0).standard_normal((4, side))
    for _ in range(2):
        dropped = unit_rows(dropped - dropped @ kept @ kept.T)
    remainder = np.linalg.norm(dropped @ wide, axis=1).max() * np.sqrt(side - rank)
    return bool(remainder <= wide.shape[1] * EPSILON * np.sqrt(found.values[0]))


def orthonormal_basis(rows: Floats) -> Floats:
    """Find an orthonormal basis of the span of a few rows, by SVD, so duplicates are safe.

    Parameters
    ----------
    rows : ndarray of shape (n, d)

    Returns
    -------
    ndarray of shape (rank, d)
    """
    left, values, _ = np.linalg.svd(unit_rows(rows).T, full_matrices=False)
    return left[:, : numerical_rank(values, max(rows.shape))].T
