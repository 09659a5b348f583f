"""The ODV paper's Eq. 8 as pictures: a probe, its best fit by a gallery, and what is left."""

from odvlab.geometry.residues import linear_fit
from odvlab.linalg import Floats
from odvlab.report.pictures import Picture, signed

_RESIDUE_LIMIT = 0.35


def fit_pictures(probe: Floats, gallery: Floats, most: int = 5) -> list[Picture]:
    """Fit a probe by a gallery (Eq. 8), and give the terms as a row for `plot_pictures`.

    Parameters
    ----------
    probe : ndarray of shape (h, w)
    gallery : ndarray of shape (n, h, w)
    most : int
        How many of the gallery's images to show. The fit uses them all.

    Returns
    -------
    list of Picture
        The gallery's images with their coefficients, the fit, the probe, and the residue, which is always
        drawn on the same scale.
    """
    fit = linear_fit(probe, gallery)
    terms = zip(gallery[:most], fit.coefficients, strict=False)
    return [
        *(Picture(image, f"λ = {coefficient:z.2f}") for image, coefficient in terms),
        Picture(fit.image, "Best fit"),
        Picture(probe, "Probe"),
        signed(fit.residue, f"Residue: {fit.relative_residue:.1%}", _RESIDUE_LIMIT),
    ]
