"""Pictures of a set of faces."""

import numpy as np
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike

from odvlab.datasets.faceset import FaceSet
from odvlab.report.style import PALETTE, Plot, panels, styled, wrapped

_TILE_INCHES = 0.8
_LABEL_LENGTH = 13


@styled
def contact_sheet(faces: FaceSet, which: ArrayLike | None = None, count: int = 40, columns: int = 10) -> Plot:
    """A sample of the faces, each under its person's name. A frame marks one aligned without its eyes.

    Parameters
    ----------
    faces : FaceSet
    which : array of positions, or a mask, optional
        The images to choose from. By default all.
    count : int
        The most to show. They are spread over the set.
    columns : int

    Examples
    --------
    >>> import odvlab
    >>> len(contact_sheet(odvlab.load_faces("orl"), count=20).axes)
    20
    """
    chosen = np.arange(len(faces))[slice(None) if which is None else np.asarray(which)]
    if not len(chosen):
        raise ValueError("No images were chosen for the contact sheet.")
    if len(chosen) > count:
        # The golden ratio never falls into step with the number of images a person has.
        chosen = chosen[np.sort(np.argsort(np.arange(len(chosen)) * (5**0.5 - 1) / 2 % 1)[:count])]
    pictures = faces.pictures[chosen]
    columns, shape = min(columns, len(chosen)), pictures.shape[1] / pictures.shape[2]
    size = (_TILE_INCHES, _TILE_INCHES * shape + 0.2)
    figure, axes = panels(-(-len(chosen) // columns), columns, size)
    low, high = min(pictures.min(), 0), pictures.max()
    found = np.asarray(faces.meta.get("eyes_found", np.ones(len(faces))), bool)
    for axis in axes.flat:
        axis.set_axis_off()
    for axis, picture, position in zip(axes.flat, pictures, chosen, strict=False):
        axis.imshow(picture, vmin=low, vmax=high)
        axis.set_title(wrapped(faces.people[position], _LABEL_LENGTH, lines=1), fontsize=7, pad=2)
        if not found[position]:
            axis.add_patch(Rectangle((0, 0), 1, 1, transform=axis.transAxes, fill=False, ec=PALETTE[3], lw=5))
    return figure
