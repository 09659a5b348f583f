"""The steps of WarpedODV that work on any features: the warp, the subspaces and the cohort."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from odvlab.linalg import EPSILON, Floats, spectrum, unit_rows
from odvlab.methods.discriminant import person_means

_RIDGE = 0.5
# A small cohort is filled out with this many imagined people, who score as strangers typically do.
_IMAGINED_PEOPLE = 8
_STRANGER_DEVIATION = 0.05


class Warp(NamedTuple):
    """Within-class whitening, as x ↦ (I − dampingᵀ · damping)(x − centre), with no d x d matrix.

    `typical` is the mean squared length of the warped training images.
    """

    centre: Floats
    damping: Floats
    typical: float = 0.0

    def apply(self, features: Floats) -> Floats:
        """`features` (..., d), warped."""
        rows = features.reshape(-1, len(self.centre)) - self.centre
        rows -= np.linalg.multi_dot([rows, self.damping.T, self.damping])
        return rows.reshape(features.shape)

    def familiarity(self, warped: Floats) -> Floats:
        """(n,): 1, or less for rows of `warped` (n, d) that lie far from any face, as a covered part does."""
        return self.typical / np.maximum(np.einsum("nd,nd->n", warped, warped), self.typical)


class Subspaces(NamedTuple):
    """Everyone's `directions` (1 + k, people, d), and the length (people,) that `chance` has in each one's span.

    A wider span catches more of anyone. Unless that is taken off, people with many images draw the probes of
    people with few.
    """

    directions: Floats
    chance: Floats

    @classmethod
    def of(cls, directions: Floats) -> "Subspaces":
        """The subspaces that `person_directions` gave."""
        return cls(directions, np.sqrt(np.square(directions[1:]).mean(axis=2).sum(axis=0)))

    def similarity(self, warped: Floats, subspace_weight: float) -> Floats:
        """(probes, people): a blend of the cosine to the mean and the length inside the span."""
        products = unit_rows(warped) @ self.directions.reshape(-1, warped.shape[1]).T
        products = products.reshape(len(warped), len(self.directions), -1)
        inside = np.sqrt(np.einsum("pkc,pkc->pc", products[:, 1:], products[:, 1:]))
        return (1 - subspace_weight) * products[:, 0] + subspace_weight * (inside - self.chance)


def learn_warp(copies: Floats, labels: NDArray[np.intp], shrinkage: float) -> Warp:
    """The warp (I + S / r)^−½, where S is the within-person scatter and r = shrinkage · its mean eigenvalue.

    `copies` is (n, copies of each image, d), and `labels` (n,) numbers the people from 0.
    """
    means = person_means(copies.mean(axis=1), labels).astype(copies.dtype)
    within = spectrum((copies - means[labels, None]).reshape(-1, means.shape[1]))
    gains = (1 + within.values * means.shape[1] / (shrinkage * within.values.sum())) ** -0.5
    # One featureless person joins the mean, or a lone training person would be centred away.
    centre = (means.sum(axis=0) + means.mean()) / (len(means) + 1)
    warp = Warp(centre, np.sqrt(1 - gains)[:, None] * within.axes())
    # The warped images' energy is that within people, plus that of their means.
    between = np.square(warp.apply(means)).sum(axis=1)[labels].mean()
    typical = between + (gains**2 * within.values).sum() / len(within.rows)
    return warp._replace(typical=float(typical) + EPSILON)


def person_directions(copies: Floats, labels: NDArray[np.intp], n_vectors: int) -> Floats:
    """(1 + k, people, d): each person's mean direction, then their span's leading axes, padded with zeros.

    An axis with eigenvalue λ has length √(λ / (λ + ½)), so the squared products of z with the axes of a gallery
    G add up to zᵀGᵀ(GGᵀ + ½I)⁻¹Gz: the energy of z in the ridge-regularised span.
    """
    galleries = [
        unit_rows(copies[labels == person].reshape(-1, copies.shape[2])) for person in np.unique(labels)
    ]
    count = min(n_vectors, max(map(len, galleries)))
    directions = np.zeros((1 + count, len(galleries), copies.shape[2]), dtype=copies.dtype)
    directions[0] = unit_rows(np.array([gallery.sum(axis=0) for gallery in galleries]))
    for column, gallery in enumerate(galleries):
        span = spectrum(gallery)
        values = span.values[:count, None]
        directions[1 : 1 + len(values), column] = np.sqrt(values / (values + _RIDGE)) * span.axes(count)
    return directions


def standardised(similarities: Floats, cohort: Floats) -> Floats:
    """`similarities` (probes, people) in standard deviations above each probe's `cohort` (probes, c)."""
    imagined = _STRANGER_DEVIATION * np.resize([-1, 1], (len(cohort), _IMAGINED_PEOPLE))
    everyone = np.hstack([cohort, imagined])
    return (similarities - everyone.mean(axis=1, keepdims=True)) / everyone.std(axis=1, keepdims=True)
