"""Section 2 of the ODV paper: a pose is a sparse matrix V that selects points of the 3-D face F."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from odvlab.geometry.camera import Camera
from odvlab.geometry.heads import Head
from odvlab.linalg import Floats


def projection(head: Head, camera: Camera) -> sparse.csr_array:
    """The matrix V that takes a 3-D face F to its image f = VF in one pose (Eq. 2).

    A surface that faces the camera can spread one point over two pixels, so a column may hold several ones.

    Parameters
    ----------
    head : Head
        The shape, with N₃ points.
    camera : Camera
        The pose, with N₂ pixels.

    Returns
    -------
    sparse array of shape (N₂, N₃)
        A 1 where a pixel sees a point. The rows of the background are empty.

    References
    ----------
    Wang, You, Li and Xu, "Orthogonal discriminant vector for face recognition across pose", Pattern
    Recognition, 2012, section 2.

    Examples
    --------
    >>> from odvlab.geometry.heads import Light, mean_head
    >>> head = mean_head()
    >>> (projection(head, Camera(yaw=30)) @ head.shade(Light())).shape
    (4096,)
    """
    sight = camera.look(head)
    points = sight.corners[sight.weights.argmax(axis=0), np.arange(len(sight.pixels))]
    shape = (camera.shape[0] * camera.shape[1], head.albedo.size)
    return sparse.csr_array((np.ones(len(points)), (sight.pixels, points)), shape=shape)


def visibility_counts(operators: Sequence[sparse.csr_array]) -> Floats:
    """Count how many gallery pixels see each point: the diagonal of V̄ = Σ VᵢᵀVᵢ.

    Parameters
    ----------
    operators : sequence of sparse arrays of shape (N₂, N₃)
        The Vᵢ of the gallery's poses.

    Returns
    -------
    ndarray of shape (N₃,)
    """
    return np.sum([operator.sum(axis=0) for operator in operators], axis=0)


def reconstruct(operators: Sequence[sparse.csr_array], images: Floats) -> Floats:
    """Estimate the 3-D face from its images: F̄ = V̄⁺Vᵀf (Eq. 5).

    Parameters
    ----------
    operators : sequence of sparse arrays of shape (N₂, N₃)
        The Vᵢ of the gallery's poses.
    images : ndarray of shape (n, h, w) or (n, N₂)
        One for each operator.

    Returns
    -------
    ndarray of shape (N₃,)
        For each point the mean of the pixels that see it, and 0 if none does.

    References
    ----------
    Wang, You, Li and Xu, "Orthogonal discriminant vector for face recognition across pose", Pattern
    Recognition, 2012, section 2.

    Examples
    --------
    >>> both_see_the_first = sparse.csr_array([[1.0, 0.0], [1.0, 0.0]])
    >>> reconstruct([both_see_the_first], np.array([[0.25, 0.75]])).tolist()
    [0.5, 0.0]
    """
    stacked = sparse.vstack(operators)
    if len(images) != len(operators) or images.size != stacked.shape[0]:
        raise ValueError(
            f"Expected {len(operators)} images of {operators[0].shape[0]} pixels, got shape {images.shape}."
        )
    return _inverse_counts(operators) @ (stacked.T @ images.ravel())


def transfer_matrices(
    novel: sparse.csr_array, operators: Sequence[sparse.csr_array]
) -> list[sparse.csr_array]:
    """The matrices Wᵢ = V₀V̄⁺Vᵢᵀ that make a novel pose's image from the gallery's, as Σ Wᵢfᵢ (Eq. 6).

    Parameters
    ----------
    novel : sparse array of shape (N₂, N₃)
        V₀, the novel pose.
    operators : sequence of sparse arrays of shape (N₂, N₃)
        The Vᵢ of the gallery's poses.

    Returns
    -------
    list of sparse arrays of shape (N₂, N₂)
        One for each gallery pose.

    References
    ----------
    Wang, You, Li and Xu, "Orthogonal discriminant vector for face recognition across pose", Pattern
    Recognition, 2012, section 2.
    """
    averaging = novel @ _inverse_counts(operators)
    return [sparse.csr_array(averaging @ operator.T) for operator in operators]


def distance_from_scalar(transfer: sparse.csr_array) -> float:
    """How far a transfer matrix is from a scalar: min ‖W − λI‖ / ‖W‖, on the rows that W fills.

    Parameters
    ----------
    transfer : sparse array of shape (N₂, N₂)
        One of the `transfer_matrices`.

    Returns
    -------
    float
        In the Frobenius norm. Theorem 1 assumes 0. At 1, no pixel takes anything from the pixel in the same
        place.
    """
    filled = np.count_nonzero(transfer.sum(axis=1))
    if not filled:
        return 0.0
    return float(np.sqrt(max(1 - transfer.trace() ** 2 / (filled * np.sum(transfer.data**2)), 0)))


def pixel_travel(transfer: sparse.csr_array, shape: tuple[int, int]) -> Floats:
    """How far each pixel is from those that a transfer matrix fills it from, on average.

    Parameters
    ----------
    transfer : sparse array of shape (N₂, N₂)
        One of the `transfer_matrices`.
    shape : tuple of int
        The images' (height, width).

    Returns
    -------
    ndarray of shape (height, width)
        Distances in pixels, and NaN where nothing is filled.
    """
    entries = transfer.tocoo()
    offsets = np.subtract(np.unravel_index(entries.row, shape), np.unravel_index(entries.col, shape))
    total = np.bincount(entries.row, entries.data * np.hypot(*offsets), minlength=transfer.shape[0])
    weight = transfer.sum(axis=1)
    return (total / np.where(weight > 0, weight, np.nan)).reshape(shape)


def _inverse_counts(operators: Sequence[sparse.csr_array]) -> sparse.dia_array:
    return sparse.diags_array(1 / np.maximum(visibility_counts(operators), 1))
