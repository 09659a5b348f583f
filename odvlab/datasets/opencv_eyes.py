"""Finding eyes with OpenCV's Haar cascades, which the `eyes` extra installs."""

import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from odvlab.datasets.pictures import resize
from odvlab.datasets.preparation import EYES_IN_BOX, EyeFinder, Sighting
from odvlab.linalg import Floats

_SEARCH_SIDES = (320, 640, 1280, 2560)  # The longer side of the picture, at each closer look.
_SMALLEST_FACE = 32
_FACE_SIDE = 160
_PACKAGES = "opencv-python opencv-python-headless opencv-contrib-python opencv-contrib-python-headless"


def eye_finder(eyes: object) -> tuple[EyeFinder | None, str]:
    """Check the option `eyes`.

    Parameters
    ----------
    eyes : bool, "opencv" or callable

    Returns
    -------
    finder : callable or None
    method : str
        What `FaceSet.preparation` calls an alignment with it.
    """
    if isinstance(eyes, bool):
        return None, "given eyes"
    if callable(eyes):
        return eyes, "finder"
    if eyes == "opencv":
        return opencv_eyes, "opencv"
    raise ValueError(f'eyes must be True, False, "opencv" or a function, not {eyes!r}.')


def opencv_eyes(picture: Floats) -> Sighting:
    """Find the eyes of the largest frontal face in a picture, and count the faces.

    Parameters
    ----------
    picture : ndarray of shape (h, w)
        Floats in [0, 1].

    Returns
    -------
    Sighting
        Eyes that cannot be seen, as behind sunglasses, are put at their usual place in the face. The count
        is of the faces that are at least a third as wide as the largest.
    """
    boxes = _faces(picture)
    if not len(boxes):
        return Sighting(faces=0)
    left, top, side, _ = max(boxes, key=lambda box: (box[2], *box))
    face = _as_bytes(picture[top : top + side, left : left + side], _FACE_SIDE, _FACE_SIDE)
    eyes = np.reshape(_cascade("eye").detectMultiScale(face, 1.1, 3, maxSize=(64, 64)), (-1, 4))
    centres = (eyes[:, :2] + eyes[:, 2:] / 2) / _FACE_SIDE
    distances = np.linalg.norm(centres[:, None] - EYES_IN_BOX, axis=2)
    seen = bool((distances < 0.1).any(axis=0).all())
    shares = centres[distances.argmin(axis=0)] if seen else EYES_IN_BOX
    # A second box on the same head is no second face.
    apart = np.abs(boxes[:, :2] + boxes[:, 2:] / 2 - [left, top] - side / 2).max(axis=1) > side / 2
    return Sighting(
        shares * side + [left, top] - 0.5, seen, 1 + int((apart & (3 * boxes[:, 2] >= side)).sum())
    )


def _faces(picture: Floats) -> Any:
    """The boxes (k, 4) of faces. It looks closer until a face a third as wide as the largest would show."""
    boxes = np.empty((0, 4), int)
    for side in _SEARCH_SIDES:
        zoom = side / max(picture.shape)
        small = _as_bytes(picture, *(max(1, round(length * zoom)) for length in picture.shape))
        # A closer look tries more places, so it asks for more evidence, and only of what was too small before.
        first = side == _SEARCH_SIDES[0]
        found = _cascade("frontalface_alt2").detectMultiScale(
            small, 1.1, 3 if first else 5, minSize=(_SMALLEST_FACE,) * 2, maxSize=(0 if first else 96,) * 2
        )
        for box in np.round(np.reshape(found, (-1, 4)) / zoom).astype(int):
            if (np.abs(boxes[:, :2] - box[:2]).max(axis=1) > box[2] / 2).all():
                boxes = np.vstack([boxes, box])
        if zoom >= 1 or boxes[:, 2].max(initial=0) * zoom >= 3 * _SMALLEST_FACE:
            break
    return boxes


def _as_bytes(picture: Floats, height: int, width: int) -> Any:
    return (resize(picture, (height, width)) * 255).round().astype(np.uint8)


@cache
def _cascade(name: str) -> Any:
    try:
        import cv2

        path = Path(cv2.data.haarcascades, f"haarcascade_{name}.xml")  # type: ignore[attr-defined, unused-ignore]
        path.stat()
        return cv2.CascadeClassifier(str(path))
    except (ImportError, AttributeError, OSError) as error:
        # All four packages write the same folder, so any other must go first.
        raise ValueError(
            f"Finding eyes needs OpenCV 4 with its Haar cascades ({error}). To install it, run:\n"
            f'    "{sys.executable}" -m pip uninstall -y {_PACKAGES}\n'
            f'    "{sys.executable}" -m pip install "opencv-contrib-python-headless>=4.10,<5"'
        ) from error
