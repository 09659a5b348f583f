"""Within-person deviations and Fisher's discriminant, as functions of features."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from odvlab.linalg import Floats, spectrum
from odvlab.methods.settings import held_out_images, smoothed_error

_LEAST_WITHIN_SHARE = 1e-10


class Discriminant(NamedTuple):
    """Fisher's `directions` (k, r), best first, with the `regularization` used and its held-out `error`."""

    directions: Floats
    regularization: float
    error: float


def person_labels(people: NDArray[Any]) -> NDArray[np.intp]:
    """Each image's person as a number from 0, in sorted order, (n,)."""
    return np.unique(people, return_inverse=True)[1]


def person_means(features: Floats, labels: NDArray[np.intp]) -> Floats:
    """The mean (c, f) of each person's `features` (n, f)."""
    shares = 1 / np.bincount(labels)[labels]
    return csr_array((shares, (labels, np.arange(len(labels))))) @ features


def within_person_deviations(features: Floats, people: NDArray[Any]) -> Floats:
    """Each of `features` (n, f) less the mean of its person."""
    labels = person_labels(people)
    return features - person_means(features, labels)[labels]


def require_within_scatter(shares: Floats, dimensions: int) -> None:
    """Refuse axes whose `shares` of the scatter between people leave none within people to divide by."""
    if shares.max(initial=0.0) > 1 - _LEAST_WITHIN_SHARE:
        raise ValueError(
            f"The within-person scatter is singular in {dimensions} dimensions. "
            "Use fewer principal components, or leave regularization=None."
        )


def fisher_discriminant(
    rows: Floats, coordinates: Floats, people: NDArray[Any], strengths: list[float]
) -> Discriminant:
    """Solve S_b w = γ (S_w + λI) w for principal `coordinates` (n, r), with wᵀ(S_w + λI)w = n.

    λ is the total scatter's mean eigenvalue times whichever of `strengths` has the least leave-one-out
    error. The total scatter is diagonal in principal coordinates, so each strength
    costs one people x people eigenproblem. The images themselves, `rows` (n, d), only decide which are left out.
    """
    labels = person_labels(people)
    counts = np.bincount(labels)
    if len(counts) < 2:
        raise ValueError("A discriminant needs at least two people, but the training set has 1 class.")
    totals = np.einsum("ij,ij->j", coordinates, coordinates)
    means = person_means(coordinates, labels)
    held_out = held_out_images(rows, labels)
    probes, truth = coordinates[held_out], labels[held_out]

    def solve(strength: float) -> Discriminant:
        whitening = 1 / np.sqrt(totals + strength * totals.mean())
        between = spectrum(np.sqrt(counts)[:, None] * means * whitening)
        shares = between.values[: len(counts) - 1]
        require_within_scatter(shares, len(totals))
        directions = between.axes(len(shares)) * whitening / np.sqrt(1 - shares)[:, None]
        features = probes @ directions.T
        # Woodbury's identity gives xᵀ(S_w + λI)⁻¹x from the total scatter and the directions.
        squares = np.square(probes) @ whitening**2 + np.square(features) @ shares
        scores = _leave_one_out_scores(features, squares, means @ directions.T, truth, counts)
        return Discriminant(directions * np.sqrt(len(labels)), strength, smoothed_error(scores, truth))

    return min(map(solve, strengths), key=lambda solution: solution.error)


def _leave_one_out_scores(
    features: Floats, squares: Floats, means: Floats, truth: NDArray[np.intp], counts: NDArray[np.intp]
) -> Floats:
    """Each probe's cosine (probes, people) with the means, had it been left out of S_w and of its own mean.

    Products are in the metric (S_w + λI)⁻¹, in which the probes have the squared lengths `squares`. Leaving
    x out takes a·δδᵀ from S_w, with δ = x − m and a = nᵢ / (nᵢ − 1), so Sherman-Morrison updates them.
    """
    own = np.arange(len(truth)), truth
    a = counts[truth] / (counts[truth] - 1)
    mean_products = means @ means.T
    x_m = features @ means.T
    m_m = np.tile(mean_products.diagonal(), (len(truth), 1))
    delta_m = x_m - mean_products[truth]
    delta_x = squares - x_m[own]
    delta_delta = delta_x - delta_m[own]

    # The probe's own mean moves to m − (a − 1)δ.
    x_m[own] -= (a - 1) * delta_x
    m_m[own] += (a - 1) * ((a - 1) * delta_delta - 2 * delta_m[own])
    delta_m[own] -= (a - 1) * delta_delta

    gain = (a / np.maximum(1 - a * delta_delta, _LEAST_WITHIN_SHARE))[:, None]
    x_m += gain * delta_x[:, None] * delta_m
    m_m += gain * delta_m**2
    x_x = squares[:, None] + gain * delta_x[:, None] ** 2
    return x_m / np.sqrt(np.maximum(m_m * x_x, np.finfo(float).tiny))
