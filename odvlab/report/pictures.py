"""Rows of captioned pictures: faces, signed images such as residues, and maps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from odvlab.linalg import Floats
from odvlab.report.style import Plot, panels, styled


class Picture(NamedTuple):
    """An image (h, w) and its caption, with the values and colours that its scale runs between.

    Attributes
    ----------
    image : ndarray of shape (h, w)
    title : str
    limits : (float, float)
        The values that get the first and the last colour.
    colours : str
        The name of a matplotlib colour map.
    """

    image: Floats
    title: str = ""
    limits: tuple[float, float] = (0, 1)
    colours: str = "gray"


def signed(image: Floats, title: str = "", limit: float | None = None) -> Picture:
    """Blue below zero and red above, by default saturating the strongest 0.5% of the pixels."""
    limit = limit or float(np.quantile(np.abs(image), 0.995)) or 1.0
    return Picture(image, title, (-limit, limit), "RdBu_r")


def draw(axis: Axes, picture: Picture) -> None:
    """Put a picture on an axis, without ticks or frame."""
    axis.imshow(picture.image, cmap=picture.colours, vmin=picture.limits[0], vmax=picture.limits[1])
    axis.set_title(picture.title, fontsize=8.5, pad=3)
    axis.set(xticks=[], yticks=[], frame_on=False)


@styled
def plot_pictures(
    rows: Sequence[Sequence[Picture]], labels: Sequence[str] = (), inches: float = 1.15
) -> Plot:
    """A grid of pictures `inches` wide, with one of `labels` beside each row."""
    height, width = rows[0][0].image.shape
    captions = np.mean([max(len(picture.title.splitlines()) for picture in row) for row in rows])
    figure, axes = panels(len(rows), max(map(len, rows)), (inches, inches * height / width + 0.17 * captions))
    for row, row_axes in zip(rows, axes, strict=True):
        for picture, axis in zip(row, row_axes, strict=False):
            draw(axis, picture)
        for axis in row_axes[len(row) :]:
            axis.remove()
    for label, axis in zip(labels, axes[:, 0], strict=False):
        axis.set_ylabel(label)
    return figure
