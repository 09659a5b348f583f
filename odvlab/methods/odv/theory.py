"""Section 3.2 of the ODV paper: when two sets of images have ODVs, by ranks and by the generalised SVD.

As in the paper, images are columns: X (N, n₁) holds the first class and Y (N, n₂) the second.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from odvlab.linalg import Floats, numerical_rank, orthonormal_basis, spectrum, unit_rows

# A squared cosine this close to 0 or 1 differs from it only by rounding.
_ROUNDING = 1e-9


class Ranks(NamedTuple):
    """The ranks that decide how many ODVs a person has.

    Attributes
    ----------
    x, y, joint, cross : int
        The ranks of X, Y, [X Y] and XᵀY.
    """

    x: int
    y: int
    joint: int
    cross: int

    @property
    def existing(self) -> int:
        """How many independent ODVs X has in the span of all images (Eq. 14)."""
        return self.joint - self.x

    @property
    def found(self) -> int:
        """How many of them have the form Yμ, and so are found by Algorithm 1."""
        return self.y - self.cross


def ranks_by_person(images: Floats, people: NDArray[Any]) -> dict[Any, Ranks]:
    """Find the ranks with each person's images as X and all others as Y, from one decomposition.

    Parameters
    ----------
    images : ndarray of shape (n, h, w) or (n, N)
    people : ndarray of shape (n,)

    Returns
    -------
    dict
        The `Ranks` of each person.
    """
    gallery = spectrum(images.reshape(len(images), -1))
    left, coordinates = gallery.left(), gallery.coordinates()
    joint, size = len(gallery.values), max(gallery.rows.shape)
    ranks = {}
    for person in np.unique(people).tolist():
        own = people == person
        # A direction that lies wholly in this person's rows of `left` is one that Y lacks.
        private = np.count_nonzero(np.linalg.svdvals(left[own]) ** 2 > 1 - 1000 * _ROUNDING)
        products = np.linalg.svdvals(coordinates[own] @ coordinates[~own].T)
        # The gallery's own scale decides what is rounding, or else XᵀY ≈ 0 would have full rank.
        cross = numerical_rank(np.append(products, gallery.values[0]), size) - 1
        ranks[person] = Ranks(len(spectrum(gallery.rows[own]).values), joint - int(private), joint, cross)
    return ranks


class GSVD(NamedTuple):
    """Eq. 11-18 with Z = I: X = Q K W (L₁Σ₁)ᵀ and Y = Q K W (L₂Σ₂)ᵀ.

    Attributes
    ----------
    Q : ndarray of shape (N, t)
        An orthonormal basis of all images: the columns of the paper's Q that count.
    K : ndarray of shape (t,)
        The diagonal of K: the non-zero singular values of [X Y].
    W : ndarray of shape (t, t)
        Orthogonal.
    first, second : ndarray of shapes (n₁, t) and (n₂, t)
        L₁Σ₁ and L₂Σ₂. Their columns are orthogonal, with lengths aᵢ and bᵢ.
    """

    Q: Floats
    K: Floats
    W: Floats
    first: Floats
    second: Floats

    def odvs(self, of_class: int, *, corrected: bool) -> Floats:
        """The ODVs of class 1 (Eq. 24) or 2 (Eq. 19).

        Parameters
        ----------
        of_class : {1, 2}
        corrected : bool
            Use K⁻¹, which makes them orthogonal to the class, in place of the printed Kᵀ.

        Returns
        -------
        ndarray of shape (N, k)
        """
        own = {1: self.first, 2: self.second}[of_class]
        identity_block = (own**2).sum(axis=0) < _ROUNDING
        return (self.Q * self.K ** (-1 if corrected else 1)) @ self.W[:, identity_block]


def gsvd(X: Floats, Y: Floats) -> GSVD:
    """The generalised SVD of two classes, with aᵢ falling from 1 to 0 as in Eq. 13.

    Parameters
    ----------
    X : ndarray of shape (N, n₁)
        One person's images, as columns.
    Y : ndarray of shape (N, n₂)
        Everyone else's.

    Returns
    -------
    GSVD

    References
    ----------
    Wang, You, Li and Xu, "Orthogonal discriminant vector for face recognition across pose", Pattern
    Recognition, 2012.

    Examples
    --------
    >>> X, Y = np.array([[1.0], [0], [0]]), np.array([[1.0, 1], [2, 0], [0, 1]])
    >>> vectors = gsvd(X, Y).odvs(1, corrected=True)
    >>> vectors.shape, np.allclose(X.T @ vectors, 0)
    ((3, 2), True)
    """
    both = np.hstack([X, Y])
    Q, K, right = np.linalg.svd(both, full_matrices=False)
    t = numerical_rank(K, max(both.shape))
    first, second = np.split(right[:t].T, [X.shape[1]])
    W = np.linalg.svd(first)[2].T
    return GSVD(Q[:, :t], K[:t], W, first @ W, second @ W)


def cosines_to_span(images: Floats, vectors: Floats) -> Floats:
    """Find each image's largest cosine with any mix of some vectors.

    Parameters
    ----------
    images : ndarray of shape (N, n)
    vectors : ndarray of shape (N, k)

    Returns
    -------
    ndarray of shape (n,)
    """
    return np.linalg.norm(unit_rows(images.T) @ orthonormal_basis(vectors.T).T, axis=1)
