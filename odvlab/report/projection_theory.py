"""The diagram that is Fig. 1 of the ODV paper."""

from odvlab.linalg import Floats
from odvlab.report.pictures import Picture, draw
from odvlab.report.style import PALETTE, Plot, styled


@styled
def plot_procedure(face: Floats, gallery: Floats, rebuilt: Floats, novel: Floats) -> Plot:
    """Draw the way from a 3-D face to a gallery, back to a 3-D face, and on to a new pose.

    Parameters
    ----------
    face : ndarray of shape (rows, columns)
        The brightness of the head's points, unrolled.
    gallery : ndarray of shape (n, h, w)
        Its images (Eq. 3).
    rebuilt : ndarray of shape (rows, columns)
        The face rebuilt from them (Eq. 5), with NaN where no image sees a point.
    novel : ndarray of shape (h, w)
        The image predicted in a new pose (Eq. 6).

    Returns
    -------
    Figure
    """
    figure = Plot(figsize=(10, 3.6))
    stages = {
        0.005: Picture(face, "The 3-D face, unrolled"),
        0.47: Picture(rebuilt, "Rebuilt; white was never seen"),
        0.785: Picture(novel, "Predicted in a new pose"),
    }
    for left, picture in stages.items():
        draw(figure.add_axes((left, 0.25, 0.21, 0.6)), picture)
    height = 0.86 / len(gallery)
    for row, image in enumerate(gallery):
        draw(figure.add_axes((0.28, 0.99 - (row + 1) * height, 0.12, 0.95 * height)), Picture(image))
    arrows = {
        "(a)\nEq. 3": ((0.215, 0.55), (0.285, 0.55)),
        "(b)\nEq. 5": ((0.395, 0.55), (0.465, 0.55)),
        "(c)\nEq. 2": ((0.69, 0.55), (0.78, 0.55)),
        "(d) Eq. 6: straight from the gallery": ((0.34, 0.06), (0.9, 0.06)),
    }
    page = figure.add_axes((0, 0, 1, 1))
    page.set_axis_off()
    for text, (start, end) in arrows.items():
        page.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": PALETTE[0], "lw": 1.6})
        page.text((start[0] + end[0]) / 2, start[1] + 0.03, text, ha="center")
    return figure
