"""From one picture to one face: the same steps for a gallery and for a new photograph."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from odvlab.datasets.alignment import align, cut_box
from odvlab.datasets.pictures import Pixels, Size, crop_middle, resize, to_unit_range
from odvlab.linalg import Floats

#: The values of ``FaceSet.preparation["method"]``, each with its sentence for `FaceSet.note`.
METHODS = {
    "stored": "",
    "resized": "Resized.",
    "middle": "Cut from the middle of each picture, not aligned.",
    "box": "Cut to the face boxes.",
    "given eyes": "Aligned by the eyes.",
    "opencv": "Aligned by the eyes.",
    "finder": "Aligned by the eyes.",
}
BY_EYES = ("given eyes", "opencv", "finder")
#: Where a frontal face has its left and right eye, as shares of the width and height of its box.
EYES_IN_BOX = np.array([[0.69, 0.39], [0.31, 0.39]])

_BOX_MARGIN = 0.25  # A finder needs to see the whole head.


class Sighting(NamedTuple):
    """Where the face in a picture is.

    Attributes
    ----------
    eyes : ndarray of shape (2, 2) or None
        The x and y of the person's own left eye and then of the right, or None if there is no face.
    seen : bool
        False if the eyes were only put at their usual place in a face.
    faces : int or None
        How many faces a finder saw, or None if the face's place was given.
    """

    eyes: Floats | None = None
    seen: bool = False
    faces: int | None = None


#: From a picture to the eyes (2, 2) of its face, those (k, 2, 2) of several with the wanted one first, or None.
EyeFinder = Callable[[Floats], Sighting | ArrayLike | None]


def prepare(
    pixels: Pixels, method: str, size: Size, eyes: Floats, box: Floats, finder: EyeFinder | None
) -> tuple[Pixels | None, Sighting]:
    """Align, cut or resize one picture.

    Parameters
    ----------
    pixels : ndarray of shape (h, w)
        Grey levels of type uint8, or floats in [0, 1].
    method : str
        One of `METHODS`.
    size : tuple of int
        The (height, width) of the result.
    eyes, box : ndarray of shape (4,)
        Where the face is said to be. NaN if it is not.
    finder : callable or None
        Looks for the eyes that are not given: around the box, if there is one.

    Returns
    -------
    face : ndarray of shape `size`, or None
        None if the method needs eyes, and there are none.
    sighting : Sighting
    """
    if method in BY_EYES:
        sighting = _locate(pixels, eyes, box, finder)
        return None if sighting.eyes is None else align(pixels, sighting.eyes, size), sighting
    if method == "box":
        return resize(cut_box(pixels, box), size), Sighting(_usual_eyes(pixels, box))
    return (crop_middle if method == "middle" else resize)(pixels, size), Sighting()


def _locate(pixels: Pixels, eyes: Floats, box: Floats, finder: EyeFinder | None) -> Sighting:
    if not np.isnan(eyes).all():
        return Sighting(eyes.reshape(2, 2), seen=True)
    if np.isnan(box).all():
        return _look(pixels, finder)
    cut_box(pixels, box)  # Refuses a faulty box.
    start = np.maximum(box[:2] - _BOX_MARGIN * box[2:], 0).astype(int)
    end = (box[:2] + (1 + _BOX_MARGIN) * box[2:]).astype(int)
    found = _look(pixels[start[1] : end[1], start[0] : end[0]], finder)
    if found.eyes is None:  # The box still says that there is a face.
        return Sighting(_usual_eyes(pixels, box))
    return found._replace(eyes=found.eyes + start)


def _look(pixels: Pixels, finder: EyeFinder | None) -> Sighting:
    found = finder(to_unit_range(pixels)) if finder else Sighting()
    if isinstance(found, Sighting):
        return found
    if found is None or not np.size(found):
        return Sighting(faces=0)
    eyes = np.asarray(found, dtype=float)
    several = eyes if eyes.ndim == 3 else eyes[None]
    return Sighting(several[0].reshape(2, 2) if several[0].size == 4 else eyes, True, len(several))


def _usual_eyes(pixels: Pixels, box: Floats) -> Floats:
    return np.clip(box[:2] + box[2:] * EYES_IN_BOX - 0.5, 0, np.array(pixels.shape[::-1]) - 1)
