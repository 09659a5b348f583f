"""Checks that make sense for pictures alone. Rows of other features may hold any finite numbers."""

from collections.abc import Callable, Sequence

import numpy as np

from odvlab.linalg import Floats
from odvlab.methods.validation import Shape, refuse
from odvlab.pixels import flattened_shape

# A smaller picture could bear a mark by chance.
_FEWEST_PIXELS_FOR_MARKS = 20


def _is_equalised(picture: Floats) -> bool:
    levels, counts = np.unique(picture, return_counts=True)
    return np.allclose(levels, levels[-1] * np.cumsum(counts) / picture.size, rtol=1e-6, atol=0)


def _has_blank_middle(picture: Floats) -> bool:
    middle = tuple(slice(side // 3, side - side // 3) for side in picture.shape)
    return picture.ndim == 2 and np.ptp(picture[middle]) == 0


# What each preprocessing step leaves on every picture. If all training pictures bear a mark and a probe does
# not, the probe has skipped a step.
_MARKS: dict[str, Callable[[Floats], bool]] = {
    "negative values": lambda picture: bool(picture.min() < -0.1 * picture.max()),
    "an equalised histogram": _is_equalised,
    "a blank middle": _has_blank_middle,
    "unit length": lambda picture: bool(abs(np.linalg.norm(picture) - 1) < 1e-6),
}


def describe(rows: Floats, shape: Shape) -> tuple[float | None, list[str]]:
    """The largest magnitude of training pictures `rows` (n, d), and the marks that all of them bear.

    Features have neither, and give (None, []). `shape` is that of one image as it was given.
    """
    if len(shape) == 1 and flattened_shape(rows) is None:
        return None, []
    check_not_blank(rows)
    return float(max(rows.max(), -rows.min())), shared_marks(rows.reshape(-1, *shape))


def shared_marks(images: Floats) -> list[str]:
    """The marks of preprocessing that all `images`, (n, h, w) or (n, d), bear."""
    if images[0].size < _FEWEST_PIXELS_FOR_MARKS:
        return []
    return [mark for mark, is_on in _MARKS.items() if all(map(is_on, images))]


def check_marks(rows: Floats, shape: Shape, marks: Sequence[str], scale_matters: bool, first: int) -> None:
    """Refuse pictures that were not preprocessed as the training pictures were."""
    for mark in marks:
        if mark == "negative values":  # Any negative value will do: raw pictures have none.
            lacking = rows.min(axis=1) >= 0
        elif mark == "unit length" and not scale_matters:
            continue
        else:
            lacking = ~np.array([_MARKS[mark](row.reshape(shape)) for row in rows])
        remedy = (
            f"Every training picture had {mark}, and these do not. If the method ends a pipeline, call "
            "odvlab.FacePipeline(pipeline.steps): pipeline[-1] skips the earlier steps."
        )
        refuse(lacking, first, "Not preprocessed as in fit:", remedy)


def check_not_blank(rows: Floats, first: int = 0) -> None:
    """Refuse pictures `rows` (n, d) of one colour. `first` numbers them in the error."""
    blank = rows.min(axis=1) == rows.max(axis=1)
    refuse(blank, first, "Blank (all pixels equal):", "Remove them: there is no face to match.")


def check_scale(rows: Floats, integers: bool, training_peak: float, first: int = 0) -> None:
    """Refuse 0-255 pictures for a model trained on 0-1, and the reverse, but not merely bright or dark ones.

    Pictures stored as `integers` are not on the scale 0-1, however dark they are.
    """
    peaks = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    white = 255 if training_peak > 16 else 1
    limit = 1 if integers and training_peak <= 1 else max(4 * training_peak, 1.5 * white)
    other_scale = (peaks > limit) | ((peaks <= 1) & (white == 255 and not integers))
    remedy = f"The training images reach {training_peak:.4g}: give all images one range, such as 0-1."
    refuse(other_scale, first, "Another pixel scale than in fit:", remedy)
