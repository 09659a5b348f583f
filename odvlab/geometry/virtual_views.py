"""Virtual views: a photograph is laid on the mean 3-D head, which is then seen from elsewhere."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from odvlab.geometry.camera import Camera
from odvlab.geometry.heads import mean_head
from odvlab.linalg import Floats

# A real outline lies within about this share of the picture's width of the mean head's.
_OUTLINE_DOUBT = 0.05


def virtual_views(images: Floats, source: Camera, target: Camera) -> Floats:
    """Show faces as another camera would see them, if each had the shape of the mean head.

    This is Eq. 6 of the ODV paper for one gallery image, f₀ = V₀V̄⁺Vᵀf, with interpolation in place of whole
    pixels. Each pixel of the new view looks up its point of the head in the photograph. A point at or behind
    the photograph's outline takes the closest pixel safely inside it. The rest of the new view is plain
    background, the median of what surrounds the head in all the photographs, so nothing of the old pose stays.

    Parameters
    ----------
    images : ndarray of shape (n, h, w)
        Photographs, all in one pose and cropped alike.
    source : Camera
        That pose and crop. Its `shape` must be (h, w).
    target : Camera
        The pose and crop to show.

    Returns
    -------
    ndarray of shape (n, *target.shape)

    References
    ----------
    Wang, You, Li and Xu, "Orthogonal discriminant vector for face recognition across pose", Pattern
    Recognition, 2012, section 2.

    Examples
    --------
    >>> from odvlab.geometry.heads import Light, make_head
    >>> frontal, turned = (Camera(yaw).photograph(make_head(0), Light()) for yaw in (0, 30))
    >>> (virtual,) = virtual_views(frontal[None], Camera(0), Camera(30))
    >>> bool(abs(virtual - turned).mean() < abs(frontal - turned).mean())
    True
    """
    images = np.asarray(images, dtype=float)
    if images.shape[1:] != tuple(source.shape):
        raise ValueError(f"The source camera takes images (n, *{source.shape}), got shape {images.shape}.")
    head = mean_head()
    face = np.zeros(source.shape, dtype=bool)
    face.flat[source.look(head).pixels] = True
    doubt = max(1, round(_OUTLINE_DOUBT * source.shape[1]))
    inside = ndimage.binary_erosion(face, iterations=doubt, border_value=True)
    outside = ~ndimage.binary_dilation(face, iterations=doubt)
    if not inside.any():
        raise ValueError(f"The source camera sees too little of the head: {source}.")

    sight = target.look(head)
    points = (sight.weights * head.points.reshape(3, -1)[:, sight.corners]).sum(axis=1)
    columns, rows, _ = source.locate(head, points)
    # One picture alone might show more collar than backdrop.
    views = np.full((len(images), *target.shape), np.median(images[:, outside] if outside.any() else images))
    for view, texture in zip(views, _extended(images, inside), strict=True):
        view.flat[sight.pixels] = ndimage.map_coordinates(texture, [rows, columns], order=1, mode="nearest")
    return views


def _extended(images: Floats, kept: NDArray[np.bool_]) -> Floats:
    """`images` (n, h, w) with each pixel outside `kept` (h, w) replaced by the closest one inside."""
    rows, columns = ndimage.distance_transform_edt(~kept, return_distances=False, return_indices=True)
    return images[:, rows, columns]
