"""Theorem 1 of the ODV paper: a probe as a linear combination of one person's gallery, and what is left."""

from typing import NamedTuple

import numpy as np

from odvlab.linalg import Floats


class LinearFit(NamedTuple):
    """probe = Σ λᵢ galleryᵢ + ε (Eq. 8 and 40), with the shortest ε.

    Attributes
    ----------
    coefficients : ndarray of shape (n,)
        The λᵢ.
    image : ndarray of shape (h, w)
        The combination Σ λᵢ galleryᵢ.
    residue : ndarray of shape (h, w)
        ε, what is left of the probe.
    """

    coefficients: Floats
    image: Floats
    residue: Floats

    @property
    def relative_residue(self) -> float:
        """‖ε‖ / ‖probe‖."""
        return float(np.linalg.norm(self.residue) / np.linalg.norm(self.image + self.residue))


def linear_fit(probe: Floats, gallery: Floats) -> LinearFit:
    """Fit a probe by one person's gallery images, in least squares and uncentred (Eq. 8 and 41).

    `LRC` gives the length of the residue for many probes and people at once.

    Parameters
    ----------
    probe : ndarray of shape (h, w)
        The image to explain.
    gallery : ndarray of shape (n, h, w)
        The images to explain it with.

    Returns
    -------
    LinearFit
        The coefficients, their combination and the residue.

    References
    ----------
    Wang, You, Li and Xu, "Orthogonal discriminant vector for face recognition across pose", Pattern
    Recognition, 2012, section 2.

    Examples
    --------
    >>> gallery = np.random.default_rng(0).random((2, 4, 4))
    >>> linear_fit(gallery[0] + 3 * gallery[1], gallery).coefficients.round(6).tolist()
    [1.0, 3.0]
    """
    if gallery.shape[1:] != probe.shape:
        raise ValueError(f"Expected gallery images of shape {probe.shape}, got {gallery.shape[1:]}.")
    coefficients = np.linalg.lstsq(gallery.reshape(len(gallery), -1).T, probe.ravel())[0]
    image = np.tensordot(coefficients, gallery, axes=1)
    return LinearFit(coefficients, image, probe - image)
